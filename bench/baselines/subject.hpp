// A baseline's queue as the Subject of shared_workloads.hpp.
#pragma once

#include <cstddef>
#include <thread>
#include <vector>

namespace reconq::bench {

template <class Queue>
class ThreadPool {
 public:
  ThreadPool(std::size_t keys, std::size_t workers, auto visit) : queue_(keys) {
    for (std::size_t worker = 0; worker < workers; ++worker) {
      workers_.emplace_back([this, visit] {
        while (const auto claim = queue_.get()) {
          visit(claim->key());
          claim->done();
        }
      });
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  void add(const auto& key) { queue_.add(key); }

  /// A closed queue still hands out its keys, so stopping settles it. No add may follow.
  void settle() { stop(); }

  void stop() {
    queue_.close();
    workers_.clear();
  }

 private:
  Queue queue_;
  std::vector<std::jthread> workers_;
};

template <template <class> class Queue>
struct Baseline {
  template <class Key>
  static Queue<Key> make_queue(std::size_t keys) {
    return Queue<Key>(keys);
  }

  template <class Key>
  static ThreadPool<Queue<Key>> make_pool(std::size_t keys, std::size_t workers, auto visit) {
    return {keys, workers, visit};
  }
};

}  // namespace reconq::bench
