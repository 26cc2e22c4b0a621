// Wakes consumers when keys are ready, and the housekeeper when it has work, without paying for a
// wake-up in every call. Lock-free, apart from the futex wake. All accesses are seq_cst, for the
// handshake that Bell describes.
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
    watched,  ///< A Sweeper round is planned, and no key has changed since the last.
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

  /// Call when a high-priority add finds its key running. The key may be in a batch that is waiting
  /// for more keys, which must then stop waiting.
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

  /// Clears the event loop's descriptor until the next key is ready. The caller must then look for
  /// keys.
  void watch() noexcept {
    static_cast<void>(loop->clear_signal());
    consumers.watch();
    if (activity() != Activity::none) plan_round_of_loop();
  }

  /// Signals the event loop for work other than a key. Also wakes a thread that is doing the loop's
  /// work.
  void signal_loop() noexcept {
    loop->signal();
    consumers.notify_sleepers();
  }

  /// The housekeeper promises to check the timer inboxes at this tick without being woken. It must
  /// register with the bell first, and afterwards check for timers posted under its previous
  /// promise.
  void set_next_look(Tick tick) noexcept { next_look_.store(tick, std::memory_order_seq_cst); }

  [[nodiscard]] Activity activity() const noexcept {
    return activity_.load(std::memory_order_seq_cst);
  }

  /// Lowers the activity by one level. Returns whether it was `changed`.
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
  /// When the dispatch rate or an outage next lets a key start.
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

  /// Schedules a Sweeper round on the event loop, unless the queue is too small to be worth a
  /// wake-up.
  void plan_round_of_loop() noexcept {
    if (bell.loop() != nullptr && !index_.is_small()) bell.ring(seam::now() + tuning::kSweepPeriod);
  }

  const Index& index_;
  alignas(kCacheLine) Atomic<Tick> next_look_{kNever};
  // Every call reads this, and it changes a few times a second.
  alignas(kCacheLine) Atomic<Activity> activity_{Activity::none};
};

}  // namespace reconq::detail
