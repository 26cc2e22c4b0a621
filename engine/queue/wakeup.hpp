// Wakes the consumers for keys, and the housekeeper for its work, but not once for each call.
// Lock-free, apart from the futex wake. Everything here is seq_cst: see Bell.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <thread>

#include <reconq/queue_options.hpp>

#include "base/bell.hpp"
#include "base/tuning.hpp"
#include "index/index.hpp"

namespace reconq::detail {

class Wakeup {
 public:
  enum class Activity : std::uint8_t {
    none,     ///< No memory is left to give back, and the housekeeper has no round planned.
    watched,  ///< A round is planned, and nothing has changed since the last.
    changed,
  };

  Wakeup(const QueueOptions& options, const Index& index)
      : loop(options.driver == Driver::caller ? std::make_unique<LoopFd>() : nullptr),
        consumers(most_woken(), loop.get()),
        bell(consumers, options.clock == nullptr ? loop.get() : nullptr),
        index_(index) {}

  /// Call after a change of any key's state.
  [[gnu::always_inline]] void note_change() noexcept {
    if (activity() != Activity::changed) [[unlikely]] {
      note_first_change();
    }
  }

  /// Call after an add of high priority has found its key running, perhaps in a batch that lingers.
  void note_urgent_add() noexcept {
    if (!has_lingering_batches) return;
    urgent_adds.fetch_add(1, std::memory_order_seq_cst);
    if (loop != nullptr) return signal_loop();
    consumers.notify_all();
  }

  /// Call after posting a timer.
  void note_timer(Tick deadline, const TickScale& scale) noexcept {
    if (deadline >= next_look_.load(std::memory_order_seq_cst)) return;
    bell.ring(bell.loop() == nullptr ? 0 : scale.start_of(deadline));
  }

  /// Makes the loop's descriptor quiet until the next key. The caller must then look for keys.
  void watch() noexcept {
    static_cast<void>(loop->clear_signal());
    consumers.watch();
    if (activity() != Activity::none) plan_round_of_loop();
  }

  /// For work of the loop's that is not a key. It also wakes a thread that stands in for the loop.
  void signal_loop() noexcept {
    loop->signal();
    consumers.notify_sleepers();
  }

  /// The housekeeper promises to look for posted timers at this tick, unasked. It says so after it
  /// has registered with the bell, and then looks whether any was posted under the last promise.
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

  /// Null unless the driver is the caller.
  const std::unique_ptr<LoopFd> loop;
  /// Waking more consumers at once than there are cores only takes the cores from those at work.
  alignas(kCacheLine) EventCount consumers;
  alignas(kCacheLine) Bell bell;
  /// Some key is ready, but a get cannot find it: there was no memory for an entry.
  RepairFlag missing_entries{bell};
  /// Some key's timer is not in the wheel, nor on its way there.
  RepairFlag missing_timers{bell};
  /// When a key may start that the dispatch rate or an outage holds back.
  Alarm next_token{bell};
  /// When a batch stops waiting for more keys, unless its get has a timeout for that.
  Alarm linger_end{bell};
  Alarm next_timeout{bell};
  /// Set before the queue is shared.
  bool has_lingering_batches = false;
  Atomic<std::uint32_t> urgent_adds{0};

 private:
  /// At least two, so that one frozen consumer keeps no other asleep.
  static std::uint32_t most_woken() noexcept {
    static const std::uint32_t kCores = std::thread::hardware_concurrency();
    return tuning::pick(std::max(kCores, 2U), 2U);
  }

  [[gnu::cold, gnu::noinline]] void note_first_change() noexcept {
    if (activity_.exchange(Activity::changed, std::memory_order_seq_cst) != Activity::none) return;
    if (bell.loop() == nullptr) return bell.ring();
    plan_round_of_loop();
  }

  /// The little that a small queue could give back is not worth waking a loop.
  void plan_round_of_loop() noexcept {
    if (bell.loop() != nullptr && !index_.is_small()) bell.ring(seam::now() + tuning::kSweepPeriod);
  }

  const Index& index_;
  alignas(kCacheLine) Atomic<Tick> next_look_{kNever};
  // Every call reads this, and it changes a few times a second.
  alignas(kCacheLine) Atomic<Activity> activity_{Activity::none};
};

}  // namespace reconq::detail
