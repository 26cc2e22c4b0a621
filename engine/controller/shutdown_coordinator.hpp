// A controller's shutdown. Any number of threads may ask for it at once, in either mode.
//
// Each caller applies its own mode and timeout, then waits for the queue to settle: to have no key
// ready or running. The first to see that, or the timeout, writes the report for all of them. The
// only user code that runs under the mutex is the copying of stuck keys.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include <reconq/detail/controller_core.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {

class ShutdownCoordinator {
 public:
  /// `hand_over` calls hand_over_undone_keys(). It is used only if the user has Hooks::on_dropped.
  ShutdownCoordinator(Engine& engine, Reconciler& reconciler,
                      std::function<std::size_t()> hand_over)
      : engine_(engine), reconciler_(reconciler), hand_over_(std::move(hand_over)) {
    engine.set_holds_delays(reconciler.has_on_dropped());
  }

  /// Workers take no more keys once this fires.
  [[nodiscard]] std::stop_token workers_stop() const noexcept { return workers_stop_.get_token(); }
  /// Every run should end once this fires.
  [[nodiscard]] std::stop_token runs_stop() const noexcept { return runs_stop_.get_token(); }

  /// Pauses the queue, unless shutdown has begun.
  void pause() noexcept;
  /// After this call, draining a paused queue drops its ready keys. By default they run.
  void let_pauses_stand() noexcept;

  /// Closes the queue, and drops the ready keys unless `run_ready_keys` is set.
  void begin(Shutdown mode, Nanos deadline, bool run_ready_keys) noexcept;
  /// Drops the ready keys if shutdown has begun, for a drain that turns out to have no workers.
  void give_up_drain() noexcept;
  /// Whether shutdown has begun and has no report yet.
  [[nodiscard]] bool is_in_progress() noexcept;
  [[nodiscard]] bool has_report() noexcept;
  [[nodiscard]] Nanos deadline() const noexcept {
    return deadline_.load(std::memory_order_seq_cst);
  }
  /// Waits, and returns the report.
  ShutdownCounts finish();
  /// Like finish(), for a caller that cannot wait, such as a reconciler. A background thread, or
  /// else the caller's event loop, enforces the timeout.
  ShutdownCounts finish_elsewhere();

  /// For the destructor: stops everything, with no report and no wait for runs.
  void abort() noexcept;
  /// Call once no reconciler is running. Passes undone keys to Hooks::on_dropped, unless that has
  /// been done.
  void join() noexcept;

 private:
  void drop_owed_runs() noexcept;
  void bring_forward(Nanos deadline) noexcept;
  void hand_over_once() noexcept;
  void write_report(bool settled);

  Engine& engine_;
  Reconciler& reconciler_;
  std::stop_source workers_stop_;
  std::stop_source runs_stop_;
  Atomic<Nanos> deadline_{kForever};  // The earliest of any caller's.

  std::mutex hand_over_mutex_;  // Lock it before mutex_, which the hook may need.
  std::function<std::size_t()> hand_over_;

  std::mutex mutex_;  // Guards the fields below.
  bool pauses_stand_ = false;
  bool closing_ = false;
  bool dropped_ = false;
  ShutdownCounts report_;
  std::thread deputy_;
};

}  // namespace reconq::detail
