#include "driver/summary.hpp"

#include <cmath>

#include "driver/json_object.hpp"
#include "driver/namespace_summary.hpp"
#include "driver/units.hpp"
#include "reader/text.hpp"

namespace reconq::replay {
namespace {

std::uint64_t per_second(std::uint64_t count, std::chrono::duration<double> time) {
  if (time.count() <= 0) return 0;
  return static_cast<std::uint64_t>(std::round(static_cast<double>(count) / time.count()));
}

std::string wait_line(const Waits& waits) {
  if (waits.count == 0) return "none";
  const auto show = [](std::uint64_t nanoseconds) {
    return readable(std::chrono::duration<double, std::nano>(nanoseconds));
  };
  return "p50 " + show(waits.p50_ns) + ", p90 " + show(waits.p90_ns) + ", p99 " +
         show(waits.p99_ns) + ", p99.9 " + show(waits.p999_ns) + ", max " + show(waits.max_ns);
}

double mean_size(const Batches& batches, const Counts& counts) {
  if (batches.count == 0) return 0;
  return static_cast<double>(counts.begun + counts.unknown) / static_cast<double>(batches.count);
}

std::string batches_line(const Batches& batches, const Counts& counts) {
  return grouped(batches.count) + " (mean size " + fixed(mean_size(batches, counts), 1) +
         ", largest " + grouped(batches.largest) + ", limit " + grouped(batches.max_size) + ")";
}

std::string batches_json(const Batches& batches, const Counts& counts) {
  JsonObject json;
  json.whole("count", batches.count);
  json.member("mean_size", fixed(mean_size(batches, counts), 3));
  json.whole("largest", batches.largest);
  json.whole("max_size", batches.max_size);
  return json.text();
}

}  // namespace

std::string as_text(const Summary& summary) {
  const Counts& counts = summary.audit.counts;
  std::string text;
  const auto row = [&](std::string label, const std::string& value) {
    label.resize(13, ' ');
    text += label + value + '\n';
  };
  row("events", grouped(counts.events) + (summary.interrupted ? " (interrupted)" : ""));
  row("keys", grouped(counts.keys));
  row("reconciles", grouped(counts.begun));
  if (summary.batches) row("batches", batches_line(*summary.batches, counts));
  row("retries", grouped(counts.failed));
  row("lost", grouped(summary.audit.lost));
  row("overlapped", grouped(counts.overlapped));
  row("workers", grouped(summary.workers));
  row("time", readable(summary.elapsed) + " (input ended after " + readable(summary.feeding) + ")");
  row("throughput", grouped(per_second(counts.events, summary.elapsed)) + " events/s, " +
                        grouped(per_second(counts.begun, summary.elapsed)) + " reconciles/s");
  row("wait", wait_line(summary.audit.waits));
  if (summary.rate_lag) row("behind rate", "at most " + readable(*summary.rate_lag));
  row("peak memory", mebibytes(summary.peak_memory_bytes) + " (" +
                         mebibytes(summary.audit.ledger_bytes) + " of it for checking the queue)");
  // With no namespaces, the table would only repeat the waits above.
  if (summary.audit.namespaces.count != 0) {
    text.append("\n").append(
        namespace_table(summary.audit.namespaces, summary.tenant_by_namespace));
  } else if (summary.tenant_by_namespace) {
    row("tenants", "none: no key has a namespace");
  }
  return text;
}

std::string as_json(const Summary& summary) {
  const Counts& counts = summary.audit.counts;
  const Waits& waits = summary.audit.waits;
  JsonObject json;
  json.whole("events", counts.events);
  json.whole("keys", counts.keys);
  json.whole("reconciles", counts.begun);
  json.whole("retries", counts.failed);
  json.whole("lost", summary.audit.lost);
  json.whole("overlapped", counts.overlapped);
  json.whole("unknown", counts.unknown);
  json.whole("over_cap", counts.over_cap);
  json.whole("workers", summary.workers);
  json.member("seconds", fixed(summary.elapsed.count(), 6));
  json.member("input_seconds", fixed(summary.feeding.count(), 6));
  json.whole("events_per_second", per_second(counts.events, summary.elapsed));
  json.whole("reconciles_per_second", per_second(counts.begun, summary.elapsed));
  json.whole("waits", waits.count);
  json.whole("wait_p50_ns", waits.p50_ns);
  json.whole("wait_p90_ns", waits.p90_ns);
  json.whole("wait_p99_ns", waits.p99_ns);
  json.whole("wait_p999_ns", waits.p999_ns);
  json.whole("wait_max_ns", waits.max_ns);
  json.member("rate_lag_ns", summary.rate_lag ? std::to_string(summary.rate_lag->count()) : "null");
  json.whole("peak_memory_bytes", summary.peak_memory_bytes);
  json.whole("ledger_bytes", summary.audit.ledger_bytes);
  json.flag("interrupted", summary.interrupted);
  json.flag("stalled", summary.stalled);
  json.member("batches", summary.batches ? batches_json(*summary.batches, counts) : "null");
  json.flag("tenant_by_namespace", summary.tenant_by_namespace);
  add_namespaces(json, summary.audit.namespaces);
  return json.text() + '\n';
}

std::vector<std::string> broken_promises(const Summary& summary) {
  const Audit& audit = summary.audit;
  std::vector<std::string> found;
  if (audit.lost != 0) {
    found.push_back("keys lost by the queue: " + grouped(audit.lost) + ", such as " +
                    excerpt(audit.first_lost, 400));
  }
  if (audit.counts.overlapped != 0) {
    found.push_back("runs that overlapped another of the same key: " +
                    grouped(audit.counts.overlapped));
  }
  if (audit.counts.unknown != 0) {
    found.push_back("runs of a key that was never added: " + grouped(audit.counts.unknown));
  }
  if (audit.counts.over_cap != 0) {
    found.push_back("runs that began while their tenant was at its cap: " +
                    grouped(audit.counts.over_cap));
  }
  if (summary.batches && summary.batches->largest > summary.batches->max_size) {
    found.push_back("a batch was larger than --batch: " + grouped(summary.batches->largest) +
                    " keys");
  }
  if (summary.stalled) found.emplace_back("the queue stalled: it reported work, but ran none");
  return found;
}

int exit_status(const Summary& summary) {
  if (!broken_promises(summary).empty()) return kExitQueueFault;
  return summary.interrupted ? kExitInterrupted : 0;
}

}  // namespace reconq::replay
