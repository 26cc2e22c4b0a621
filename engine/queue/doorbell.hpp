// How calls tell housekeeping that it has work, without waking it for each one. Lock-free, apart
// from the futex wake.
//
// The housekeeper registers with `bell`, sets the alarm, and only then looks for work. All of that
// is seq_cst, as are the writes that make work and the reads here: either it sees the work, or the
// caller sees the alarm and rings.
#pragma once

#include <cstdint>

#include "base/event_count.hpp"
#include "base/seam.hpp"
#include "base/ticks.hpp"

namespace reconq::detail {

/// Work that a call could not do, and that somebody else makes up for.
class RepairFlag {
 public:
  void raise() noexcept { word_.fetch_or(kRaised, std::memory_order_seq_cst); }
  [[nodiscard]] bool raised() const noexcept {
    return (word_.load(std::memory_order_seq_cst) & kRaised) != 0;
  }
  /// If true, the caller owes that work.
  bool take() noexcept {
    return raised() && (word_.fetch_and(~kRaised, std::memory_order_seq_cst) & kRaised) != 0;
  }

  /// As take, but the work stays pending until end().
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

  Atomic<std::uint32_t> word_{0};
};

/// A time at which the housekeeper has something to do. It takes the alarm before it looks for that
/// work, and whoever makes such work sets the alarm afterwards.
class Alarm {
 public:
  explicit Alarm(EventCount& bell) noexcept : bell_(bell) {}

  [[nodiscard]] Nanos due() const noexcept { return due_.load(std::memory_order_seq_cst); }

  /// The earlier time wins.
  void set(Nanos time) noexcept {
    for (Nanos seen = due(); time < seen;) {
      if (due_.compare_exchange_weak(seen, time, std::memory_order_seq_cst,
                                     std::memory_order_seq_cst)) {
        return bell_.notify();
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
  EventCount& bell_;
  Atomic<Nanos> due_{kForever};
};

class Doorbell {
 public:
  enum class Activity : std::uint8_t {
    none,     ///< Everything is tidy, and the housekeeper has no round planned.
    watched,  ///< A round is planned, and nothing has changed since the last.
    changed,
  };

  EventCount bell;
  RepairFlag unlisted_keys;
  RepairFlag unposted_timers;
  RepairFlag skipped_compaction;
  Alarm next_token{bell};
  Alarm next_timeout{bell};

  /// Call after a change of any key's state.
  void note_change() noexcept {
    if (needs_note()) [[unlikely]] {
      note_first_change();
    }
  }
  [[nodiscard]] bool needs_note() const noexcept { return activity() != Activity::changed; }

  /// Call after posting a timer.
  void note_timer(Tick deadline) noexcept {
    if (deadline < alarm_.load(std::memory_order_seq_cst)) bell.notify();
  }

  /// The housekeeper promises to look for posted timers at this tick, unasked.
  void set_alarm(Tick tick) noexcept { alarm_.store(tick, std::memory_order_seq_cst); }

  [[nodiscard]] Activity activity() const noexcept {
    return activity_.load(std::memory_order_seq_cst);
  }

  /// Steps down one level. Returns whether anything had changed.
  bool calm_down() noexcept {
    Activity seen = Activity::watched;
    if (activity_.compare_exchange_strong(seen, Activity::none, std::memory_order_seq_cst,
                                          std::memory_order_seq_cst) ||
        seen == Activity::none) {
      return false;
    }
    activity_.store(Activity::watched, std::memory_order_seq_cst);
    return true;
  }

 private:
  [[gnu::cold, gnu::noinline]] void note_first_change() noexcept {
    if (activity_.exchange(Activity::changed, std::memory_order_seq_cst) == Activity::none) {
      bell.notify();
    }
  }

  Atomic<Tick> alarm_{kNever};
  // Every call reads this, and it changes a few times a second.
  alignas(kCacheLine) Atomic<Activity> activity_{Activity::none};
};

}  // namespace reconq::detail
