// Runs the timers, the alarms, the repairs and the sweeper: on a thread of its own, in the caller's
// poll, or in a ManualClock's advance. A controller that has not started has none of those, so its
// run_ready and the gets on its queue stand in. A mutex makes them all take turns; no add or end of
// a claim takes it.
//
// The thread sleeps until its next deadline or the bell, so an idle queue uses no CPU.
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

  /// For Driver::caller: works until the steady clock reaches `end`, sets the loop's timer, and
  /// returns when that is due.
  Nanos poll(Nanos end) noexcept;

  /// For a get that has registered as a sleeper. If no thread or clock does the housekeeping, does
  /// a bounded amount of its work, and returns when to come again.
  Nanos stand_in() noexcept {
    if (state_.wakeup.bell.loop() != nullptr) return poll(0);
    return state_.wakeup.bell.has_housekeeper() ? kForever : stand_in_by(std::unique_lock(mutex_));
  }
  /// For any get, if there is no housekeeper. It never waits for another thread.
  void stand_in_if_due() noexcept;

  /// `handler` is called with the time when Wakeup::next_timeout is due. It must not throw. This
  /// waits for a call of the one before.
  void on_timeout(std::function<void(Nanos)> handler) noexcept;

 private:
  void catch_up() noexcept override;
  void run() noexcept;
  Nanos stand_in_by(std::unique_lock<std::mutex> lock) noexcept;
  /// Outside the mutex, since it may run the user's code.
  void ring_alarms() noexcept;

  /// Unless that could make the work that is due next late.
  void prepare_memory(Nanos next_due) noexcept;

  // Under the mutex.
  /// A bounded amount of work on the timers and the repairs. Returns whether more is left.
  bool turn(Nanos now, bool in_order, std::size_t most = tuning::kTimersPerTurn) noexcept;
  void repair(Nanos now) noexcept;
  void plan_round(Nanos now) noexcept;
  void plan_manual_round(Nanos now) noexcept;
  [[nodiscard]] Nanos next_work() const noexcept;
  /// Of all that somebody waits for, which leaves out the rounds.
  [[nodiscard]] Nanos next_due() const noexcept;
  /// Of the alarms for consumers, and of the repairs.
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

  std::mutex mutex_;  // Owns the fields below.
  Timers timers_;
  Sweeper sweeper_;
  Nanos next_round_ = kForever;
  Nanos next_repair_ = 0;
  Nanos last_thorough_round_;
  Nanos last_advance_;
};

}  // namespace reconq::detail
