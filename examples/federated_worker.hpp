// A worker in the style of kubefed's: its reconciler returns a status, and each status has a delay
// of its own.
//
//   all_ok                  no next run; the backoff is kept
//   needs_recheck           after retry_delay, 10 s; the backoff starts afresh
//   not_synced              after cluster_sync_delay, 20 s; the backoff starts afresh
//   error, or an exception  after 5, 10, 20, 40, 60, 60... s
//
// enqueue runs a key now, in place of any pending delay. The delayed enqueues keep the earlier of
// two deadlines. All start the backoff afresh, but for enqueue_for_error, which counts a failure.
// After an enqueue during a run that fails, the key runs again at once, and that failure counts as
// the first. A backoff that outlasts a success expires once the key has been quiet for twice
// max_backoff.
//
// Unlike kubefed's: that time counts from the end of the last run, and not from the last failure; a
// setting of zero throws, and does not mean its default; enqueues never block; and the metrics
// count both needs_recheck and not_synced as requeue_after.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/controller.hpp>

namespace example {

enum class Status : std::uint8_t {
  all_ok,         ///< No further run.
  needs_recheck,  ///< Runs again after the retry delay.
  error,          ///< Runs again after the backoff. So does an exception.
  not_synced,     ///< Runs again after the cluster sync delay.
};

/// Every duration must be positive.
struct WorkerOptions {
  reconq::Duration retry_delay = std::chrono::seconds(10);
  reconq::Duration cluster_sync_delay = std::chrono::seconds(20);
  reconq::Duration initial_backoff = std::chrono::seconds(5);
  /// A key's backoff expires once the key has been quiet for twice this long.
  reconq::Duration max_backoff = std::chrono::minutes(1);
  std::size_t workers = 1;
  reconq::ManualClock* clock = nullptr;
};

class FederatedWorker {
 public:
  explicit FederatedWorker(std::function<Status(std::string_view key)> reconcile,
                           const WorkerOptions& options = {})
      : reconcile_(std::move(reconcile)),
        controller_(
            [this](std::string_view key, reconq::Context&) { return result_of(reconcile_(key)); },
            controller_options(options)) {
    if (!reconcile_) throw std::invalid_argument("reconcile is empty");
    set_delays(options.retry_delay, options.cluster_sync_delay);
  }

  /// Runs the key now, in place of any pending delay, and resets its backoff.
  reconq::Added enqueue(std::string_view key) {
    return controller_.add(key, {.deadline = reconq::Deadline::replace, .reset_backoff = true});
  }

  /// These three reset the backoff too. Of two delays, the one that ends first stands.
  reconq::Added enqueue_with_delay(std::string_view key, reconq::Duration delay) {
    if (delay <= reconq::Duration()) return enqueue(key);
    return controller_.add_after(key, delay, {.reset_backoff = true});
  }
  reconq::Added enqueue_for_retry(std::string_view key) {
    return enqueue_with_delay(key, read(retry_delay_));
  }
  reconq::Added enqueue_for_cluster_sync(std::string_view key) {
    return enqueue_with_delay(key, read(cluster_sync_delay_));
  }

  /// Counts a failure, as Status::error does.
  reconq::Added enqueue_for_error(std::string_view key) {
    return controller_.add_rate_limited(key);
  }

  /// Delays that are already pending keep their deadlines.
  void set_delays(reconq::Duration retry_delay, reconq::Duration cluster_sync_delay) {
    require_positive(retry_delay, "retry_delay");
    require_positive(cluster_sync_delay, "cluster_sync_delay");
    // Relaxed, here and in read(): each delay is used alone, and publishes nothing else.
    retry_delay_.store(retry_delay, std::memory_order_relaxed);
    cluster_sync_delay_.store(cluster_sync_delay, std::memory_order_relaxed);
  }

  /// To start it, shut it down, or give it to a reconq::Manager.
  [[nodiscard]] reconq::Controller<std::string>& controller() { return controller_; }

 private:
  static reconq::Duration read(const std::atomic<reconq::Duration>& delay) {
    return delay.load(std::memory_order_relaxed);
  }

  static void require_positive(reconq::Duration value, const std::string& name) {
    if (value <= reconq::Duration()) throw std::invalid_argument(name + " must be positive");
  }

  static reconq::ControllerOptions controller_options(const WorkerOptions& options) {
    require_positive(options.initial_backoff, "initial_backoff");
    if (options.max_backoff < options.initial_backoff) {
      throw std::invalid_argument("max_backoff must be at least initial_backoff");
    }
    const auto backoff = reconq::Backoff::exponential(options.initial_backoff, options.max_backoff);
    return {.name = "federated",
            .workers = options.workers,
            .queue = {.backoff = backoff,
                      .clock = options.clock,
                      // In floating point, which cannot overflow.
                      .forget_after = 2.0 * options.max_backoff.nanoseconds()}};
  }

  [[nodiscard]] reconq::Result result_of(Status status) const {
    switch (status) {
      case Status::all_ok:
        // A key that fails again soon goes on from its last backoff.
        return reconq::Result::done().keeping_failures();
      case Status::needs_recheck:
        return reconq::Result::after(read(retry_delay_));
      case Status::not_synced:
        return reconq::Result::after(read(cluster_sync_delay_));
      case Status::error:
        break;
    }
    return reconq::Result::retry();
  }

  std::function<Status(std::string_view)> reconcile_;
  std::atomic<reconq::Duration> retry_delay_;
  std::atomic<reconq::Duration> cluster_sync_delay_;
  reconq::Controller<std::string> controller_;  // Last, so that its workers stop first.
};

}  // namespace example
