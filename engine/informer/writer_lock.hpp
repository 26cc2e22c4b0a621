// The lock that orders the changes of an informer or a MemorySource. Direct handlers run under it,
// and no reader of the store takes it. Any thread may call it.
//
// Waiters stand in a line, and only the first is ever woken. A running thread may take the lock
// ahead of them, which saves a context switch for each change. So that nobody starves, the lock is
// handed to the first waiter once that has woken in vain or has been overtaken many times.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

namespace reconq::detail::cache {

class WriterLock {
 public:
  /// Throws std::logic_error if this thread holds the lock, or if its holder waits for this thread.
  void lock() { acquire(false, {}); }
  /// As lock, but it overtakes nobody, and is not overtaken once it is first in line. False if
  /// `stop` fires first.
  bool lock_in_order(const std::stop_token& stop = {}) { return acquire(true, stop); }
  void unlock() noexcept;

  /// Waits for the thread that holds it now. False if `deadline` comes first.
  bool wait_for_holder(std::chrono::steady_clock::time_point deadline);

  /// Exact for this thread, and for one that has begun a Wait.
  [[nodiscard]] bool held_by(std::thread::id thread) const noexcept {
    // Relaxed: this thread wrote the value itself, or the mutex of the waits orders it.
    return owner_.load(std::memory_order_relaxed) == thread;
  }
  [[nodiscard]] bool held_here() const noexcept { return held_by(std::this_thread::get_id()); }

 private:
  struct Waiter;

  bool acquire(bool in_order, const std::stop_token& stop);
  bool wait_in_line(bool in_order, const std::stop_token& stop);
  void leave_line(Waiter& waiter) noexcept;
  void take() noexcept;

  std::mutex mutex_;  // Owns every field but owner_, and the waiters.
  bool held_ = false;
  Waiter* first_ = nullptr;
  Waiter** end_ = &first_;
  std::uint64_t releases_ = 0;
  std::condition_variable released_;
  std::atomic<std::thread::id> owner_{};
};

}  // namespace reconq::detail::cache
