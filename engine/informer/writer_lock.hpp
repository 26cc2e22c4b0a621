// The lock that orders an informer's changes, and under which its direct handlers run. No reader
// of the store takes it. It is granted in order of arrival, so that a busy source and a long resync
// cannot starve each other.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "timer/ticks.hpp"

namespace reconq::detail::cache {

class WriterLock {
 public:
  /// Throws std::logic_error where it would deadlock on itself.
  void lock() {
    if (held_here()) {
      throw std::logic_error(
          "reconq: Informer: a direct handler or an index function cannot change its informer");
    }
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = issued_++;
    turn_.wait(lock, [&] { return serving_ == ticket; });
    owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }

  void unlock() noexcept {
    owner_.store({}, std::memory_order_relaxed);
    const std::lock_guard lock(mutex_);
    ++serving_;
    turn_.notify_all();
  }

  /// Waits for those that hold it or wait for it now. False if `deadline` comes first.
  bool wait_for_holders(Nanos deadline) {
    const std::chrono::steady_clock::time_point until{std::chrono::nanoseconds(deadline)};
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = issued_;
    return turn_.wait_until(lock, until, [&] { return serving_ >= ticket; });
  }

  [[nodiscard]] bool held_here() const noexcept {
    return owner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  std::mutex mutex_;  // Owns the tickets.
  std::condition_variable turn_;
  std::uint64_t issued_ = 0;
  std::uint64_t serving_ = 0;
  // Relaxed: a thread asks only whether it wrote the value itself.
  std::atomic<std::thread::id> owner_{};
};

}  // namespace reconq::detail::cache
