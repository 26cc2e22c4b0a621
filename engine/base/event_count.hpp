// Lets threads sleep until a condition that is kept elsewhere may have changed.
//
// A waiter makes a Wait, checks its condition, then calls sleep(). A notifier changes the
// condition, then calls notify. If the change and the check are both seq_cst, then either the check
// sees the change or the notify sees the waiter. notify is lock-free apart from the futex wake, and
// is one load when nobody needs waking. At most 32,767 threads may wait.
//
// With `most_woken`, a notify wakes nobody while that many woken waiters have yet to run. Each
// waiter must then, once its Wait has ended, either deal with all that is waiting or notify again.
#pragma once

#include <algorithm>
#include <cstdint>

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

    // A thread that leaves takes itself off the woken ones if there are any, woken or not. So
    // `woken` never exceeds the threads sure to look at the condition again, and no sleeper is
    // mistaken for one of them.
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
  explicit EventCount(std::uint32_t most_woken) noexcept : most_woken_(most_woken) {}

  /// Wakes up to `count` waiters that no earlier notify has woken.
  void notify(std::size_t count = 1) noexcept {
    // seq_cst: pairs with the increment in Wait().
    const std::uint64_t seen = word_.load(std::memory_order_seq_cst);
    if ((seen & (kWaiterMask | kUndelivered)) != 0) wake(seen, count, most_woken_);
  }

  [[nodiscard]] bool has_waiters() const noexcept {
    // seq_cst: as in notify().
    return (word_.load(std::memory_order_seq_cst) & (kWaiterMask | kUndelivered)) != 0;
  }

  void notify_all() noexcept {
    // seq_cst: as in notify(). Woken waiters count too: a newcomer may take their futex wake.
    const std::uint64_t seen = word_.load(std::memory_order_seq_cst);
    if ((seen & (kWaiterMask | kWokenMask)) != 0) wake(seen, kWaiterMask, UINT32_MAX);
  }

 private:
  // From the low end: 15 bits of waiters, a flag, 16 of woken waiters, and 32 of epoch for the
  // futex.
  static constexpr std::uint64_t kWaiter = 1;
  // Somebody is counted as woken, and the futex may not have been told. The next notify tells it
  // too, so that a notifier that freezes keeps nobody asleep.
  static constexpr std::uint64_t kUndelivered = kWaiter << 15U;
  static constexpr std::uint64_t kWoken = kWaiter << 16U;
  static constexpr std::uint64_t kEpoch = kWaiter << 32U;
  static constexpr std::uint64_t kWaiterMask = kUndelivered - kWaiter;
  static constexpr std::uint64_t kWokenMask = kEpoch - kWoken;

  static std::uint32_t epoch_of(std::uint64_t word) noexcept {
    return static_cast<std::uint32_t>(word >> 32U);
  }

  [[gnu::noinline]] void wake(std::uint64_t seen, std::size_t count,
                              std::uint64_t most_woken) noexcept {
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

    // A later epoch's flag is for its own notifier to clear. Relaxed: this publishes nothing.
    const std::uint32_t epoch = epoch_of(next);
    while ((next & kUndelivered) != 0 && epoch_of(next) == epoch &&
           !word_.compare_exchange_weak(next, next & ~kUndelivered, std::memory_order_relaxed,
                                        std::memory_order_relaxed)) {
    }
  }

  Atomic<std::uint64_t> word_{0};
  std::uint32_t most_woken_ = UINT32_MAX;
};

}  // namespace reconq::detail
