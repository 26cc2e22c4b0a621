// The lock that orders the changes of an informer or a MemorySource. Direct handlers run under it,
// and no reader of the store takes it. Any thread may call it.
//
// Waiters stand in a line, and only the first is ever woken. A running thread may take the lock
// ahead of them, which saves a context switch for each change. So that nobody starves, the lock is
// handed to the first waiter once that has woken to find the lock taken, or has been overtaken many
// times. A waiter that wakes to find another thread busy with the lock lets it keep the lock for
// another 100 µs.
//
// While nobody waits, a lock and an unlock are one swap each. A thread that has to wait first marks
// the lock as watched, which sends every other call through the mutex.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

namespace reconq::detail::cache {

class WriterLock {
 public:
  /// Throws std::logic_error if this thread holds the lock, or if its holder waits for this thread.
  void lock() { acquire(false, {}); }
  /// Like lock(), but it overtakes nobody, and is not overtaken once it is first in line. False if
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
  [[nodiscard]] static bool any_held_here() noexcept;

 private:
  struct Waiter;
  class Watch;

  enum class State : std::uint8_t { free, held, watched };

  bool acquire(bool in_order, const std::stop_token& stop);
  bool take_at_once(bool in_order);
  bool wait_to_take(bool in_order, const std::stop_token& stop);
  void leave_line(Waiter& waiter) noexcept;
  bool swap(State from, State to) noexcept;

  std::atomic<State> state_{State::free};
  std::atomic<std::thread::id> owner_{};

  std::mutex mutex_;  // Owns the rest, and the waiters.
  std::size_t watches_ = 0;
  bool held_ = false;  // Whether the lock is held, while the state is `watched`.
  Waiter* first_ = nullptr;
  Waiter** end_ = &first_;
  std::uint64_t releases_ = 0;
  std::condition_variable released_;
};

}  // namespace reconq::detail::cache
