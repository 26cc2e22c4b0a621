// A controller's shutdown. Any number of threads may ask for it at once, in either mode.
//
// Each caller applies its own mode, then waits for the queue to settle. The first to see that, or
// to reach its own timeout, writes the report for all of them. User code (stop callbacks) never
// runs under the mutex, except the copying of stuck keys.
#pragma once

#include <cstddef>
#include <mutex>
#include <stop_token>
#include <thread>

#include <reconq/detail/controller_core.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {

class Closer {
 public:
  Closer(Engine& engine, Reconciler& reconciler) : engine_(engine), reconciler_(reconciler) {}

  /// Workers take no more keys once this fires.
  [[nodiscard]] std::stop_token workers_stop() const noexcept { return workers_stop_.get_token(); }
  /// The token that reconcilers see.
  [[nodiscard]] std::stop_token runs_stop() const noexcept { return runs_stop_.get_token(); }

  /// With no workers there is nobody to drain the queue, so its keys are dropped.
  ShutdownCounts shutdown(Shutdown mode, Nanos deadline, bool has_workers);

  /// For the destructor: stops everything, with no report and no wait for runs.
  void abort() noexcept;
  /// Call once no reconciler is left.
  void join() noexcept;

 private:
  void drop_owed_runs() noexcept;
  /// Once the report is complete: ends the other waits, and fires the stop tokens.
  void release_all() noexcept;
  ShutdownCounts finish(Nanos deadline);
  ShutdownCounts finish_elsewhere(Nanos deadline);

  Engine& engine_;
  Reconciler& reconciler_;
  std::stop_source workers_stop_;
  std::stop_source runs_stop_;
  Atomic<bool> over_{false};  // Ends the other callers' waits.

  std::mutex mutex_;  // Owns the fields below.
  bool dropped_ = false;
  ShutdownCounts report_;
  std::thread deputy_;
};

}  // namespace reconq::detail
