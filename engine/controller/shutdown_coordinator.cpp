#include "controller/shutdown_coordinator.hpp"

#include <utility>

namespace reconq::detail {

void ShutdownCoordinator::begin(Shutdown mode, Nanos deadline, bool run_ready_keys) noexcept {
  // Stop the workers first, since closing the queue makes debouncing keys ready.
  if (!run_ready_keys) workers_stop_.request_stop();
  engine_.shutdown();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    if (!run_ready_keys || (pauses_stand_ && engine_.scheduler.paused())) drop_owed_runs();
    engine_.resume();
  }
  if (mode == Shutdown::finish_running) runs_stop_.request_stop();
  bring_forward(deadline);
}

void ShutdownCoordinator::give_up_drain() noexcept {
  const std::lock_guard lock(mutex_);
  if (closing_) drop_owed_runs();
}

void ShutdownCoordinator::pause() noexcept {
  {
    const std::lock_guard lock(mutex_);
    if (!closing_) {
      engine_.scheduler.pause();
    } else if (pauses_stand_) {
      drop_owed_runs();
    }
  }
  engine_.threads.wait_for_calls();
}

void ShutdownCoordinator::let_pauses_stand() noexcept {
  const std::lock_guard lock(mutex_);
  pauses_stand_ = true;
}

void ShutdownCoordinator::bring_forward(Nanos deadline) noexcept {
  // seq_cst: pairs with the load in Quiescence::wait.
  Nanos seen = deadline_.load(std::memory_order_seq_cst);
  while (deadline < seen &&
         !deadline_.compare_exchange_weak(seen, deadline, std::memory_order_seq_cst,
                                          std::memory_order_seq_cst)) {
  }
  engine_.quiescence.interrupt();
}

void ShutdownCoordinator::drop_owed_runs() noexcept {
  if (report_.complete || std::exchange(dropped_, true)) return;
  workers_stop_.request_stop();
  if (engine_.holds_delays()) return engine_.withhold_ready_keys();
  report_.dropped_ready += engine_.drop_owed_runs();
}

void ShutdownCoordinator::hand_over_once() noexcept {
  const std::lock_guard turn(hand_over_mutex_);
  if (!engine_.holds_delays()) return;
  {
    const std::lock_guard lock(mutex_);
    drop_owed_runs();
  }
  const std::size_t dropped = hand_over_();
  const std::lock_guard lock(mutex_);
  report_.dropped_ready += dropped;
}

bool ShutdownCoordinator::has_report() noexcept {
  if (engine_.phase() == Phase::open) return false;
  const std::lock_guard lock(mutex_);
  return report_.complete;
}

bool ShutdownCoordinator::is_in_progress() noexcept {
  if (engine_.phase() == Phase::open) return false;
  const std::lock_guard lock(mutex_);
  return closing_ && !report_.complete;
}

ShutdownCounts ShutdownCoordinator::finish() {
  const bool settled = engine_.quiescence.wait(Quiet::settled, deadline_);
  hand_over_once();
  // Fire the stop tokens after the report, or a run that waits on one would not be reported as
  // stuck.
  try {
    write_report(settled);
  } catch (...) {
    runs_stop_.request_stop();
    throw;
  }
  bring_forward(0);
  runs_stop_.request_stop();
  const std::lock_guard lock(mutex_);
  return report_;
}

void ShutdownCoordinator::write_report(bool settled) {
  const std::lock_guard lock(mutex_);
  if (report_.complete) return;
  reconciler_.clear_stuck();
  if (settled) {
    workers_stop_.request_stop();
  } else {
    drop_owed_runs();
    engine_.for_each_key([this](ThreadContext& /*thread*/, const Index::Lookup& key) {
      if (!key.state.running()) return;
      reconciler_.on_stuck(
          {.id = {}, .key = engine_.index.records.key_of(key.record), .failures = 0});
    });
    // A run that has just ended may not have counted its refused retry.
    engine_.threads.wait_for_calls();
  }
  report_.dropped_delayed = engine_.threads.totals()[Event::dropped_delay];
  report_.complete = true;
}

ShutdownCounts ShutdownCoordinator::finish_elsewhere() {
  const std::lock_guard lock(mutex_);
  if (report_.complete) return report_;
  if (!deputy_.joinable() && !engine_.wakeup.loop) {
    deputy_ = std::thread([this] {
      try {
        finish();
      } catch (...) {  // NOLINT(bugprone-empty-catch): the next caller writes the report.
      }
    });
  }
  return {.dropped_ready = report_.dropped_ready,
          .dropped_delayed = engine_.threads.totals()[Event::dropped_delay]};
}

void ShutdownCoordinator::abort() noexcept {
  begin(Shutdown::finish_running, kForever, false);
  {
    const std::lock_guard lock(mutex_);
    report_.complete = true;
  }
  bring_forward(0);
}

void ShutdownCoordinator::join() noexcept {
  if (deputy_.joinable()) deputy_.join();
  hand_over_once();
}

}  // namespace reconq::detail
