// Where the sharded queue's workers sleep. While none does, a producer only reads one word.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace reconq::bench {

class alignas(128) Parking {
 public:
  /// Returns true when there may be work, and false once closed with none. `has_work` must read
  /// with seq_cst what producers write with seq_cst before wake_one: then either it sees the work,
  /// or the producer sees the sleeper.
  bool wait(const auto& has_work) {
    std::unique_lock lock(mutex_);
    sleepers_.fetch_add(1, std::memory_order_seq_cst);
    if (const bool found = has_work(); found || closed_) {
      sleepers_.fetch_sub(1, std::memory_order_seq_cst);
      return found;
    }
    wakeup_.wait(lock, [this] { return tickets_ > 0; });
    --tickets_;
    return true;
  }

  /// The sleeper is struck off here, so adds that come before it runs make no system call.
  void wake_one() {
    if (sleepers_.load(std::memory_order_seq_cst) == 0) return;
    {
      const std::scoped_lock lock(mutex_);
      if (sleepers_.load(std::memory_order_seq_cst) == 0) return;
      sleepers_.fetch_sub(1, std::memory_order_seq_cst);
      ++tickets_;
    }
    wakeup_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    tickets_ += sleepers_.exchange(0, std::memory_order_seq_cst);
    wakeup_.notify_all();
  }

 private:
  std::atomic<std::size_t> sleepers_ = 0;  // Written under the mutex.
  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::size_t tickets_ = 0;
  bool closed_ = false;
};

}  // namespace reconq::bench
