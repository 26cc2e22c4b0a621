// Wakes the consumers for keys, and the housekeeper for its work, but not once for each call.
// Lock-free, apart from the futex wake. Everything here is seq_cst: see Bell.
#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>

#include "base/bell.hpp"
#include "base/tuning.hpp"

namespace reconq::detail {

class Wakeup {
 public:
  enum class Activity : std::uint8_t {
    none,     ///< No memory is left to give back, and the housekeeper has no round planned.
    watched,  ///< A round is planned, and nothing has changed since the last.
    changed,
  };

  /// Call after a change of any key's state.
  [[gnu::always_inline]] void note_change() noexcept {
    if (activity() != Activity::changed) [[unlikely]] {
      note_first_change();
    }
  }

  /// Call after posting a timer.
  void note_timer(Tick deadline) noexcept {
    if (deadline < next_look_.load(std::memory_order_seq_cst)) bell.ring();
  }

  /// The housekeeper promises to look for posted timers at this tick, unasked. It says so after it
  /// has registered with the bell, and before it looks.
  void set_next_look(Tick tick) noexcept { next_look_.store(tick, std::memory_order_seq_cst); }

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

  /// Waking more consumers at once than there are cores only takes the cores from those at work.
  alignas(kCacheLine) EventCount consumers{most_woken()};
  alignas(kCacheLine) Bell bell{consumers};
  /// Some key is ready, but a get cannot find it: there was no memory for an entry.
  RepairFlag missing_entries{bell};
  /// Some key's timer is not in the wheel, nor on its way there.
  RepairFlag missing_timers{bell};
  Alarm next_token{bell};
  Alarm next_timeout{bell};

 private:
  /// At least two, so that one frozen consumer keeps no other asleep.
  static std::uint32_t most_woken() noexcept {
    static const std::uint32_t kCores = std::thread::hardware_concurrency();
    return tuning::pick(std::max(kCores, 2U), 2U);
  }

  [[gnu::cold, gnu::noinline]] void note_first_change() noexcept {
    if (activity_.exchange(Activity::changed, std::memory_order_seq_cst) == Activity::none) {
      bell.ring();
    }
  }

  alignas(kCacheLine) Atomic<Tick> next_look_{kNever};
  // Every call reads this, and it changes a few times a second.
  alignas(kCacheLine) Atomic<Activity> activity_{Activity::none};
};

}  // namespace reconq::detail
