// Does the queue's background work: timers, alarms, repairs after failed allocations, and the
// Sweeper's rounds, which free memory. It runs on its own thread, in the caller's poll(), or in
// ManualClock::advance(). A controller that has not started has none of those, so its run_ready()
// and the gets on its queue do the work instead ("stand in"). A mutex serializes them all; adds and
// the ends of claims never take it.
//
// The thread sleeps until its next deadline or until a call rings the Bell, so an idle queue uses
// no CPU.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>

#include <reconq/queue_options.hpp>

#include "base/clock.hpp"
#include "queue/queue_state.hpp"
#include "queue/quiescence.hpp"
#include "queue/ready_ages.hpp"
#include "queue/sweeper.hpp"
#include "queue/timers.hpp"

namespace reconq::detail {

class Housekeeper final : private ManualTime::Follower {
 public:
  Housekeeper(QueueState& state, Quiescence& quiescence, ReadyAges& ready_ages,
              const QueueOptions& options);
  ~Housekeeper() override { stop(); }

  /// Starts the thread, unless it has one, or the caller or a ManualClock drives it. Calls must not
  /// overlap.
  void start();

  /// After this, nothing here touches the queue.
  void stop() noexcept;

  /// Whether the caller is the thread that start() started.
  [[nodiscard]] bool is_this_thread() const noexcept { return running_here_ == this; }

  /// Whether it has given back all the memory that it can, until the next change.
  [[nodiscard]] bool is_at_rest() noexcept;

  /// Fires all that is due, and spends a bounded time on giving memory back.
  void run_due() noexcept;

  /// For Driver::caller. Works until the steady clock reaches `end`, sets the event loop's timer,
  /// and returns the time at which that timer is due.
  Nanos poll(Nanos end) noexcept;

  /// Called by a get that has registered to sleep. If no thread or clock does the housekeeping,
  /// does a bounded amount of it, and returns the time at which to call again.
  Nanos stand_in() noexcept {
    if (state_.wakeup.bell.loop() != nullptr) return poll(0);
    return state_.wakeup.bell.has_housekeeper() ? kForever : stand_in_by(std::unique_lock(mutex_));
  }
  /// Any get calls this when there is no housekeeper. It does the work that is due, and never waits
  /// for another thread.
  void stand_in_if_due() noexcept;

  /// Sets the handler that is called with the current time when Wakeup::next_timeout is due. It
  /// must not throw. If the previous handler is running, this waits for it to return.
  void on_timeout(std::function<void(Nanos)> handler) noexcept;

 private:
  void catch_up() noexcept override;
  void run() noexcept;
  Nanos stand_in_by(std::unique_lock<std::mutex> lock) noexcept;
  /// Handles the alarms that are due. Call it without the mutex, since it may run user code.
  void ring_alarms() noexcept;

  /// Prefaults the slabs' spare region, unless that could delay the work due at `next_due`.
  void prepare_memory(Nanos next_due) noexcept;

  // The caller of these must hold the mutex.
  /// Does a bounded amount of timer and repair work. Returns whether more is left.
  bool turn(Nanos now, bool in_order, std::size_t most = tuning::kTimersPerTurn) noexcept;
  void repair(Nanos now) noexcept;
  void plan_round(Nanos now) noexcept;
  void plan_manual_round(Nanos now) noexcept;
  [[nodiscard]] Nanos next_work() const noexcept;
  /// The earliest work that somebody is waiting for. The Sweeper's rounds do not count.
  [[nodiscard]] Nanos next_due() const noexcept;
  /// The earliest time at which a repair, or an alarm that wakes consumers, is due.
  [[nodiscard]] Nanos next_duty() const noexcept;

  static inline constinit thread_local const Housekeeper* running_here_ = nullptr;

  QueueState& state_;
  Quiescence& quiescence_;
  ReadyAges& ready_ages_;
  std::function<void(ThreadRole, std::size_t)> on_thread_start_;
  ManualTime* followed_;  // Null once stopped, or on the steady clock.
  Atomic<bool> stopping_{false};
  Atomic<Nanos> stand_in_at_{0};  // seq_cst: see Bell.
  std::thread thread_;

  std::recursive_mutex handler_mutex_;
  std::function<void(Nanos)> on_timeout_;

  std::mutex mutex_;  // Guards the fields below.
  Timers timers_;
  Sweeper sweeper_;
  Nanos next_round_ = kForever;
  Nanos next_repair_ = 0;
  Nanos last_thorough_round_;
  Nanos last_advance_;
};

}  // namespace reconq::detail
