// Runs the timers, the alarms, the repairs and the tidying: on a thread of its own, in a
// ManualClock's advance, or in a Controller's run_ready. A mutex makes them take turns; no add, get
// or end of a claim takes it.
//
// The thread sleeps until its next deadline or the doorbell, so an idle queue uses no CPU.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>

#include <reconq/queue_options.hpp>

#include "base/clock.hpp"
#include "queue/queue_state.hpp"
#include "queue/quiescence.hpp"
#include "queue/tidier.hpp"
#include "queue/timers.hpp"

namespace reconq::detail {

class Housekeeper final : private ManualTime::Follower {
 public:
  Housekeeper(QueueState& state, Scheduler& scheduler, Quiescence& quiescence,
              const QueueOptions& options);
  ~Housekeeper() override { stop(); }

  /// Starts the thread, unless it has one or follows a ManualClock. Calls must not overlap.
  void start();

  /// After this, nothing here touches the queue.
  void stop() noexcept;

  /// Whether the caller is the thread that start() started.
  [[nodiscard]] bool is_this_thread() const noexcept { return running_here_ == this; }

  /// Does all the work that is due, on this thread.
  void run_due() noexcept;

  /// `handler` is called with the time when Doorbell::next_timeout is due. It must not throw. This
  /// waits for a call of the one before.
  void on_timeout(std::function<void(Nanos)> handler) noexcept;

 private:
  void catch_up() noexcept override;
  void run() noexcept;
  /// A bounded amount of work.
  Timers::Turn turn(Nanos now, bool in_order) noexcept;
  /// Outside the mutex, since it may run the user's code.
  void ring_alarms() noexcept;
  void repair(Nanos now) noexcept;
  void plan_round(Nanos now) noexcept;
  void plan_manual_round(Nanos now) noexcept;
  [[nodiscard]] Nanos next_work() const noexcept;

  static inline constinit thread_local const Housekeeper* running_here_ = nullptr;

  QueueState& state_;
  Quiescence& quiescence_;
  std::function<void(ThreadRole, std::size_t)> on_thread_start_;
  ManualTime* followed_;  // Null once stopped, or on the steady clock.
  Atomic<bool> stopping_{false};
  std::thread thread_;

  std::recursive_mutex handler_mutex_;
  std::function<void(Nanos)> on_timeout_;

  std::mutex mutex_;  // Owns the fields below.
  Timers timers_;
  Tidier tidier_;
  Nanos next_round_ = kForever;
  Nanos next_repair_ = 0;
  Nanos last_thorough_round_;
};

}  // namespace reconq::detail
