// How a call tells housekeeping that it has work. Lock-free, apart from the futex wake.
//
// The housekeeper registers as a waiter, and only then looks for work. A caller publishes its work,
// and then rings. All of those accesses are seq_cst, so either the housekeeper sees the work, or
// the ring wakes it.
#pragma once

#include <cstdint>

#include "base/event_count.hpp"
#include "base/seam.hpp"
#include "base/ticks.hpp"

namespace reconq::detail {

class Bell {
 public:
  /// `loop` is null unless the caller's event loop does the housekeeping.
  Bell(EventCount& consumers, LoopFd* loop) noexcept
      : consumers_(consumers), loop_(loop), has_housekeeper_(loop != nullptr) {}

  [[nodiscard]] LoopFd* loop() const noexcept { return loop_; }

  /// Reports work that is due at `time`. A housekeeper thread wakes now, to plan its sleep. An
  /// event loop wakes only at `time`.
  void ring(Nanos time = 0) noexcept {
    if (loop_ != nullptr) {
      // A get that waits does the loop's housekeeping meanwhile.
      if (loop_->wake_by(time)) consumers_.notify_sleepers();
      return;
    }
    if (has_housekeeper()) return housekeeper.notify();
    unanswered_.store(true, std::memory_order_seq_cst);
    consumers_.notify();
  }

  /// Until a thread, a loop or a ManualClock does the housekeeping, consumers do it, and a ring
  /// wakes one.
  [[nodiscard]] bool has_housekeeper() const noexcept {
    return has_housekeeper_.load(std::memory_order_seq_cst);
  }
  void set_has_housekeeper(bool has) noexcept {
    has_housekeeper_.store(has, std::memory_order_seq_cst);
    ring();
  }
  /// Tells a consumer that does the housekeeping whether the bell has rung since the last answer().
  [[nodiscard]] bool unanswered() const noexcept {
    return unanswered_.load(std::memory_order_seq_cst);
  }
  void answer() noexcept { unanswered_.store(false, std::memory_order_seq_cst); }

  EventCount housekeeper;

 private:
  EventCount& consumers_;
  LoopFd* const loop_;
  Atomic<bool> has_housekeeper_;
  Atomic<bool> unanswered_{false};
};

/// A time at which the housekeeper has something to do. The housekeeper calls take() before it
/// looks for that work, and other threads call set() after they create such work.
class Alarm {
 public:
  explicit Alarm(Bell& bell) noexcept : bell_(bell) {}

  [[nodiscard]] Nanos due() const noexcept { return due_.load(std::memory_order_seq_cst); }

  /// The earlier time wins.
  void set(Nanos time) noexcept {
    for (Nanos seen = due(); time < seen;) {
      if (due_.compare_exchange_weak(seen, time, std::memory_order_seq_cst,
                                     std::memory_order_seq_cst)) {
        return bell_.ring(time);
      }
    }
  }

  /// If true, the alarm was due and is now clear.
  bool take(Nanos now) noexcept {
    if (const Nanos time = due(); time > now || time == kForever) return false;
    due_.exchange(kForever, std::memory_order_seq_cst);
    return true;
  }

 private:
  Bell& bell_;
  Atomic<Nanos> due_{kForever};
};

/// Records that a call skipped some work for lack of memory, so that another thread does it later.
class RepairFlag {
 public:
  explicit RepairFlag(Bell& bell) noexcept : bell_(bell) {}

  [[gnu::cold]] void raise() noexcept {
    if ((word_.fetch_or(kRaised, std::memory_order_seq_cst) & kRaised) == 0) bell_.ring();
  }
  [[nodiscard]] bool raised() const noexcept {
    return (word_.load(std::memory_order_seq_cst) & kRaised) != 0;
  }

  /// Lowers the flag, and returns whether it was raised. If so, the caller must do the repair,
  /// which stays pending() until end().
  bool begin() noexcept {
    std::uint32_t seen = word_.load(std::memory_order_seq_cst);
    while ((seen & kRaised) != 0) {  // Repeats when another repair began or ended.
      if (word_.compare_exchange_weak(seen, seen - kRaised + kRepairer, std::memory_order_seq_cst,
                                      std::memory_order_seq_cst)) {
        return true;
      }
    }
    return false;
  }
  void end() noexcept { word_.fetch_sub(kRepairer, std::memory_order_seq_cst); }
  [[nodiscard]] bool pending() const noexcept { return word_.load(std::memory_order_seq_cst) != 0; }

 private:
  static constexpr std::uint32_t kRaised = 1;
  static constexpr std::uint32_t kRepairer = 2;

  Bell& bell_;
  Atomic<std::uint32_t> word_{0};
};

}  // namespace reconq::detail
