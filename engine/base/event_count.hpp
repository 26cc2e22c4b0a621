// Lets threads sleep until a condition that is kept elsewhere may have changed.
//
// A waiter makes a Wait, checks its condition, then calls sleep(). A notifier changes the
// condition, then calls notify. If the change and the check are both seq_cst, then either the check
// sees the change or the notify sees the waiter. notify is lock-free apart from the futex wake, and
// is one load when nobody needs waking. At most 32,767 threads may wait.
//
// With `most_woken`, a notify wakes nobody while that many woken waiters have yet to run. Each
// waiter must then, once its Wait has ended, either deal with all that is waiting or notify again.
//
// An event loop waits through its descriptor: it clears the descriptor, calls watch(), and then
// checks its condition. The next notify signals the descriptor before it ends the watch, so a
// notifier that stalls cannot lose a wake-up. A late notifier can cause one spurious signal.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/loop_fd.hpp"
#include "base/seam.hpp"

namespace reconq::detail {

class EventCount {
 public:
  class Wait {
   public:
    explicit Wait(EventCount& events) noexcept
        : word_(events.word_),
          // seq_cst: pairs with the load in notify().
          epoch_(epoch_of(word_.fetch_add(kWaiter, std::memory_order_seq_cst))) {}
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

    // A departing waiter decrements the count of woken waiters if it is positive, even if this
    // waiter was not woken. So the count never exceeds the threads that are sure to check the
    // condition again, and never includes a sleeper.
    ~Wait() {
      // Relaxed read: the CAS checks it. seq_cst: the look that follows sees what notify announced.
      std::uint64_t seen = word_.load(std::memory_order_relaxed);
      while (!word_.compare_exchange_weak(seen,
                                          seen - ((seen & kWokenMask) != 0 ? kWoken : kWaiter),
                                          std::memory_order_seq_cst, std::memory_order_relaxed)) {
      }
    }

    /// May return early. The caller must look at its condition again, after this Wait ends.
    void sleep(Nanos deadline) const noexcept { seam::futex_wait(word_, epoch_, deadline); }

   private:
    Atomic<std::uint64_t>& word_;
    std::uint32_t epoch_;
  };

  EventCount() = default;
  /// `loop` may be null.
  EventCount(std::uint32_t most_woken, const LoopFd* loop) noexcept
      : word_(loop == nullptr ? 0 : kWatched), most_woken_(most_woken), loop_(loop) {}

  void watch() noexcept {
    // Advancing the epoch keeps an earlier notify from ending this watch. seq_cst: pairs with the
    // load in notify().
    std::uint64_t seen = word_.load(std::memory_order_relaxed);
    while (!word_.compare_exchange_weak(seen, (seen + kEpoch) | kWatched, std::memory_order_seq_cst,
                                        std::memory_order_relaxed)) {
    }
  }
  [[nodiscard]] bool is_watched() const noexcept {
    // seq_cst: pairs with watch().
    return (word_.load(std::memory_order_seq_cst) & kWatched) != 0;
  }

  /// Wakes up to `count` waiters that no earlier notify has woken.
  void notify(std::size_t count = 1) noexcept {
    // seq_cst: pairs with the increment in Wait().
    const std::uint64_t seen = word_.load(std::memory_order_seq_cst);
    if ((seen & (kWaiterMask | kUndelivered | kWatched)) != 0) wake(seen, count, most_woken_);
  }

  [[nodiscard]] bool has_waiters() const noexcept {
    // seq_cst: pairs with the increment in Wait().
    return (word_.load(std::memory_order_seq_cst) & (kWaiterMask | kUndelivered | kWatched)) != 0;
  }

  void notify_all() noexcept {
    // seq_cst: pairs with Wait(). Waiters already counted as woken are included, since a newer
    // waiter may have taken their futex wake.
    const std::uint64_t seen = word_.load(std::memory_order_seq_cst);
    if ((seen & (kWaiterMask | kWokenMask | kWatched)) != 0) wake(seen, kWaiterMask, UINT32_MAX);
  }
  /// Like notify_all(), but does not signal the event loop.
  void notify_sleepers() noexcept {
    const std::uint64_t seen = word_.load(std::memory_order_seq_cst);
    if ((seen & (kWaiterMask | kWokenMask)) != 0) wake_sleepers(seen, kWaiterMask, UINT32_MAX);
  }

 private:
  // The word holds, from its low end: 15 bits that count waiters, kUndelivered, 15 bits that count
  // woken waiters, kWatched, and the 32-bit epoch on which the futex waits.
  static constexpr std::uint64_t kWaiter = 1;
  // Set when a waiter is counted as woken but the futex wake may not have happened yet. The next
  // notify repeats the wake, so that a stalled notifier keeps nobody asleep.
  static constexpr std::uint64_t kUndelivered = kWaiter << 15U;
  static constexpr std::uint64_t kWoken = kWaiter << 16U;
  static constexpr std::uint64_t kWatched = kWaiter << 31U;
  static constexpr std::uint64_t kEpoch = kWaiter << 32U;
  static constexpr std::uint64_t kWaiterMask = kUndelivered - kWaiter;
  static constexpr std::uint64_t kWokenMask = kWatched - kWoken;

  static std::uint32_t epoch_of(std::uint64_t word) noexcept {
    return static_cast<std::uint32_t>(word >> 32U);
  }

  [[gnu::noinline]] void wake(std::uint64_t seen, std::size_t count,
                              std::uint64_t most_woken) noexcept {
    if ((seen & kWatched) != 0 && count != 0) {
      loop_->signal();
      clear_in_epoch(seen, kWatched);
    }
    wake_sleepers(seen, count, most_woken);
  }

  void wake_sleepers(std::uint64_t seen, std::size_t count, std::uint64_t most_woken) noexcept {
    std::uint64_t moved = 0;
    std::uint64_t next = 0;
    do {  // seq_cst: pairs with the CAS in ~Wait().
      const std::uint64_t room = most_woken - std::min(most_woken, (seen & kWokenMask) / kWoken);
      if (room == 0 && (seen & kUndelivered) == 0) return;
      moved = std::min({seen & kWaiterMask, std::uint64_t{count}, room});
      next = moved == 0 ? seen : (seen + kEpoch + moved * (kWoken - kWaiter)) | kUndelivered;
    } while (!word_.compare_exchange_weak(seen, next, std::memory_order_seq_cst,
                                          std::memory_order_seq_cst));

    const std::uint64_t owed = (seen & kUndelivered) != 0 ? (next & kWokenMask) / kWoken : moved;
    if (count >= kWaiterMask) {
      seam::futex_wake(word_, UINT32_MAX);
    } else if (owed != 0) {
      seam::futex_wake(word_, static_cast<std::uint32_t>(owed));
    }
    clear_in_epoch(next, kUndelivered);
  }

  /// Clears `flag` unless the epoch has advanced, in which case a later notifier clears it.
  /// Relaxed: this publishes nothing.
  void clear_in_epoch(std::uint64_t seen, std::uint64_t flag) noexcept {
    const std::uint32_t epoch = epoch_of(seen);
    while ((seen & flag) != 0 && epoch_of(seen) == epoch &&
           !word_.compare_exchange_weak(seen, seen & ~flag, std::memory_order_relaxed,
                                        std::memory_order_relaxed)) {
    }
  }

  Atomic<std::uint64_t> word_{0};
  std::uint32_t most_woken_ = UINT32_MAX;
  const LoopFd* loop_ = nullptr;
};

}  // namespace reconq::detail
