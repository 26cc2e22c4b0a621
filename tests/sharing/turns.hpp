// Real threads that run one at a time, in the order that their owner asks for. So the interleaving
// does not depend on how many cores there are.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace reconq::sharing {

class Turns {
 public:
  explicit Turns(std::size_t threads) : owner_(threads), turn_(threads), called_(threads + 1) {
    for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this, i] { serve(i); });
  }
  ~Turns() {
    for (std::size_t i = 0; i < owner_; ++i) run(i, nullptr);
  }

  /// Runs `job` on that thread, and waits for it. An empty job ends the thread.
  void run(std::size_t thread, std::function<void()> job) {
    job_ = std::move(job);
    give(thread);
    await(owner_);
  }

 private:
  void serve(std::size_t self) {
    for (await(self); job_; await(self)) {
      job_();
      give(owner_);
    }
    give(owner_);
  }

  void give(std::size_t thread) {
    {
      const std::lock_guard lock(mutex_);
      turn_ = thread;
    }
    called_[thread].notify_one();
  }

  void await(std::size_t self) {
    std::unique_lock lock(mutex_);
    called_[self].wait(lock, [&] { return turn_ == self; });
  }

  const std::size_t owner_;  // Numbered after the threads.
  std::mutex mutex_;
  std::size_t turn_;
  std::vector<std::condition_variable> called_;
  std::function<void()> job_;  // For the thread whose turn it is.
  std::vector<std::jthread> threads_;
};

}  // namespace reconq::sharing
