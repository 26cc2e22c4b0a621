#include "metrics/series.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <string>
#include <utility>

#include "metrics/utf8.hpp"

namespace reconq::detail {
namespace {

// The first two sets of bounds are controller-runtime's. Go computes the queue's by repeated
// multiplication, and so must we: the rounding errors show in the `le` labels, which queries match
// as text.
constexpr auto kQueueBounds = [] {
  std::array<double, 12> bounds{1e-8};
  for (std::size_t i = 1; i < bounds.size(); ++i) bounds[i] = bounds[i - 1] * 10;
  return bounds;
}();
constexpr std::array kReconcileBounds{0.005, 0.01, 0.025, 0.05, 0.1,  0.15, 0.2,  0.25, 0.3,  0.35,
                                      0.4,   0.45, 0.5,   0.6,  0.7,  0.8,  0.9,  1.0,  1.25, 1.5,
                                      1.75,  2.0,  2.5,   3.0,  3.5,  4.0,  4.5,  5.0,  6.0,  7.0,
                                      8.0,   9.0,  10.0,  15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0};
constexpr std::array kLatenessBounds{1e-5, 1e-4,  2.5e-4, 5e-4, 0.001, 0.0025, 0.005,
                                     0.01, 0.025, 0.05,   0.1,  1.0,   10.0};
constexpr auto kCallBounds = [] {
  std::array<double, CallHistogram::kBounds> bounds{};
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    bounds[i] = std::chrono::duration<double>(CallHistogram::bound(i)).count();
  }
  return bounds;
}();
static_assert(std::ranges::includes(kTimeBounds, kQueueBounds) &&
              std::ranges::includes(kTimeBounds, kReconcileBounds) &&
              std::ranges::includes(kTimeBounds, kLatenessBounds));

Buckets buckets_of(const TimeHistogram& histogram) noexcept {
  return {kTimeBounds, histogram.counts, histogram.seconds};
}

Labels with(Labels labels, const char* name, std::string value) {
  labels.push_back({name, std::move(value)});
  return labels;
}

void add_times(Families& out, const Labels& labels, const TimeReading& times) {
  out.histogram({"workqueue_queue_duration_seconds", "From a key being ready to its run."}, labels,
                buckets_of(times.waits), kQueueBounds);
  out.histogram({"workqueue_work_duration_seconds", "From the start of a run to its end."}, labels,
                buckets_of(times.runs), kQueueBounds);
  out.gauge({"workqueue_unfinished_work_seconds", "The summed ages of the runs in flight."}, labels,
            times.unfinished_seconds);
  out.gauge({"workqueue_longest_running_processor_seconds", "The age of the oldest run in flight."},
            labels, times.longest_seconds);
  out.histogram({"reconq_timer_lateness_seconds", "From a delay's tick to its firing."}, labels,
                buckets_of(times.lateness), kLatenessBounds);
}

void add_queue(Families& out, const Labels& labels, const QueueReading& queue) {
  const Stats& stats = queue.stats;
  out.gauge({"workqueue_depth", "Keys that are ready."}, labels, stats.ready);
  out.counter({"workqueue_adds_total", "Times that a key became ready."}, labels, queue.readied);
  out.counter({"workqueue_retries_total", "Failures that were counted for a backoff."}, labels,
              stats.retries);
  out.gauge({"reconq_delayed_keys", "Keys with a pending delay, backoff or debounce."}, labels,
            stats.delayed);
  out.gauge({"reconq_live_keys", "Keys that are ready, delayed, running or have failures."}, labels,
            stats.tracked_keys);
  out.counter({"reconq_merged_adds_total", "Adds that merged into a run or delay already owed."},
              labels, stats.merged);
  out.counter({"reconq_refused_adds_total", "Adds to a queue that was full or shut down."}, labels,
              stats.refused);
  out.gauge({"reconq_oldest_ready_seconds", "How long the oldest ready key has been ready."},
            labels, std::chrono::duration<double>(stats.oldest_ready).count());
  out.gauge({"reconq_in_outage", "1 while the queue is in an outage, and otherwise 0."}, labels,
            stats.in_outage ? 1.0 : 0.0);
  out.counter({"reconq_unavailable_runs_total", "Runs that found their backend unavailable."},
              labels, stats.unavailable);
  out.gauge({"reconq_held_bytes", "Memory in the queue's slabs."}, labels, queue.bytes);
  if (queue.times) add_times(out, labels, *queue.times);
}

void add_controller(Families& out, const Labels& labels, const QueueReading& queue,
                    const ControllerReading& controller) {
  const RunResults& results = controller.results;
  const std::uint64_t errors = results.retry + results.unavailable + results.give_up;
  for (const auto& [result, count] : {std::pair{"success", results.done},
                                      {"error", errors},
                                      {"requeue", 0},
                                      {"requeue_after", results.after}}) {
    out.counter({"controller_runtime_reconcile_total", "Runs that ended, by their result."},
                with(labels, "result", result), count);
  }
  out.counter({"controller_runtime_reconcile_errors_total", "Runs that failed."}, labels, errors);
  out.counter(
      {"controller_runtime_terminal_reconcile_errors_total", "Runs that gave their key up."},
      labels, results.give_up);
  out.counter(
      {"controller_runtime_reconcile_panics_total", "Exceptions from reconcilers or hooks."},
      labels, queue.stats.exceptions);
  out.counter({"controller_runtime_reconcile_timeouts_total", "Runs that outlasted the timeout."},
              labels, queue.stats.timeouts);
  out.gauge({"controller_runtime_max_concurrent_reconciles", "The most runs in flight."}, labels,
            controller.most_runs);
  out.gauge({"controller_runtime_active_workers", "Runs in flight."}, labels, queue.stats.running);
  out.gauge({"reconq_running_workers", "Workers on duty, busy or idle."}, labels,
            controller.running_workers);
  if (queue.times) {
    out.histogram({"controller_runtime_reconcile_time_seconds", "The length of a run."}, labels,
                  buckets_of(queue.times->runs), kReconcileBounds);
  }
}

void add_calls(Families& out, const std::string& name, const CallReading& calls) {
  const Labels of_type{{"call_type", as_utf8(calls.type)}, {"name", name}};
  out.gauge({"scheduler_pending_async_api_calls", "Calls that wait to execute."}, of_type,
            calls.pending);
  out.counter({"reconq_overwritten_calls_total", "Waiting calls that a later call replaced."},
              of_type, calls.overwritten);
  out.counter({"reconq_skipped_calls_total", "Calls whose outcome was skipped."}, of_type,
              calls.skipped);
  for (const auto& [result, times] :
       {std::pair{"success", &calls.successes}, {"error", &calls.errors}}) {
    const Labels labels = with(of_type, "result", result);
    out.counter({"scheduler_async_api_call_execution_total", "Attempts that ended."}, labels,
                std::accumulate(times->counts.begin(), times->counts.end(), std::uint64_t{0}));
    out.histogram(
        {"scheduler_async_api_call_execution_duration_seconds", "The length of an attempt."},
        labels, {kCallBounds, times->counts, times->sum.count()}, kCallBounds);
  }
}

void add_informer(Families& out, const Labels& labels, const InformerStats& stats, bool synced) {
  out.gauge({"reconq_informer_synced", "1 once the first list is in the store."}, labels,
            synced ? 1.0 : 0.0);
  out.gauge({"reconq_informer_objects", "Objects in the store."}, labels, stats.objects);
  out.gauge({"reconq_informer_backlog", "Events that wait for a handler or a full queue."}, labels,
            stats.backlog);
  out.counter({"reconq_informer_lists_total", "Snapshots that replaced the store."}, labels,
              stats.snapshots);
  for (const auto& [type, count] : {std::pair{"add", stats.added},
                                    {"update", stats.updated},
                                    {"unchanged", stats.unchanged},
                                    {"delete", stats.deleted}}) {
    out.counter({"reconq_informer_events_total", "Changes to the store, by their type."},
                with(labels, "type", type), count);
  }
  for (const auto& [origin, count] : {std::pair{"source", stats.source_errors},
                                      {"version", stats.version_errors},
                                      {"index", stats.index_errors},
                                      {"handler", stats.handler_errors},
                                      {"refused_add", stats.refused_adds}}) {
    out.counter({"reconq_informer_errors_total", "Errors, by their origin."},
                with(labels, "origin", origin), count);
  }
}

}  // namespace

void add_series(Families& out, const Subject& subject) {
  if (subject.informer) {
    return add_informer(out, {{"name", subject.name}}, subject.informer(), subject.synced());
  }
  if (subject.leads) {
    out.gauge({"leader_election_master_status", "1 while this replica leads, and otherwise 0."},
              {{"name", subject.name}}, subject.leads() ? 1.0 : 0.0);
    return;
  }
  const QueueReading queue = subject.queue();
  const Labels labels = subject.controller ? with({}, "controller", subject.name) : Labels();
  add_queue(out, with(labels, "name", subject.name), queue);
  if (subject.controller) add_controller(out, labels, queue, subject.controller());
  if (!subject.calls) return;
  for (const CallReading& calls : subject.calls()) add_calls(out, subject.name, calls);
}

void add_series(Families& out, const RequestTotals::Counts& requests) {
  for (const auto& [labels, count] : requests) {
    const auto& [code, host, method] = labels;
    out.counter({"rest_client_requests_total", "Requests to an API server."},
                {{"code", code}, {"host", host}, {"method", method}}, count);
  }
}

}  // namespace reconq::detail
