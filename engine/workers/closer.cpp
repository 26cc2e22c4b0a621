#include "workers/closer.hpp"

#include "workers/runner.hpp"

namespace reconq::detail {

ShutdownCounts Closer::shutdown(Shutdown mode, Nanos deadline, bool has_workers) {
  const bool from_reconciler = Runner::inside(engine_);
  engine_.shutdown();
  if (mode == Shutdown::finish_running || !has_workers) {
    const std::lock_guard lock(mutex_);
    drop_owed_runs();
  }
  if (mode == Shutdown::finish_running) runs_stop_.request_stop();
  return from_reconciler ? finish_elsewhere(deadline) : finish(deadline);
}

void Closer::drop_owed_runs() noexcept {
  if (dropped_) return;
  dropped_ = true;
  workers_stop_.request_stop();
  report_.dropped_ready = engine_.drop_owed_runs();
}

ShutdownCounts Closer::finish(Nanos deadline) {
  const bool settled = engine_.quiescence().wait(Quiet::settled, deadline, &over_);

  std::unique_lock lock(mutex_);
  if (!report_.complete) {
    if (settled) {
      dropped_ = true;
      workers_stop_.request_stop();
    } else {
      drop_owed_runs();
      // Before the stop tokens fire, or a run that waits on one would go unnamed.
      reconciler_.clear_stuck();
      engine_.for_each_running(
          [this](const Lease& lease) { reconciler_.on_stuck(StoredLease(lease)); });
      engine_.wait_for_calls();
    }
    report_.dropped_delayed = engine_.totals()[Event::dropped_delay];
    report_.complete = true;
  }
  const ShutdownCounts report = report_;
  lock.unlock();

  release_all();
  return report;
}

// A reconciler cannot wait for its own run, yet somebody has to act at the timeout.
ShutdownCounts Closer::finish_elsewhere(Nanos deadline) {
  const std::lock_guard lock(mutex_);
  if (report_.complete) return report_;
  if (!deputy_.joinable()) {
    deputy_ = std::thread([this, deadline] {
      try {
        finish(deadline);
      } catch (...) {
        // Copying a stuck key failed. The next caller writes the report.
        runs_stop_.request_stop();
      }
    });
  }
  return {.dropped_ready = report_.dropped_ready,
          .dropped_delayed = engine_.totals()[Event::dropped_delay]};
}

void Closer::abort() noexcept {
  workers_stop_.request_stop();
  engine_.shutdown();
  {
    const std::lock_guard lock(mutex_);
    report_.complete = true;
  }
  release_all();
}

void Closer::release_all() noexcept {
  // seq_cst: pairs with the load in Quiescence::wait.
  over_.store(true, std::memory_order_seq_cst);
  engine_.quiescence().interrupt();
  runs_stop_.request_stop();
}

void Closer::join() noexcept {
  if (deputy_.joinable()) deputy_.join();
}

}  // namespace reconq::detail
