#include "driver/summary.hpp"

#include <cmath>
#include <string_view>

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
  return text;
}

std::string as_json(const Summary& summary) {
  const Counts& counts = summary.audit.counts;
  const Waits& waits = summary.audit.waits;
  std::string text;
  const auto member = [&](std::string_view name, const std::string& value) {
    text += text.empty() ? "{\"" : ",\"";
    text += name;
    text += "\":" + value;
  };
  const auto whole = [&](std::string_view name, std::uint64_t value) {
    member(name, std::to_string(value));
  };
  whole("events", counts.events);
  whole("keys", counts.keys);
  whole("reconciles", counts.begun);
  whole("retries", counts.failed);
  whole("lost", summary.audit.lost);
  whole("overlapped", counts.overlapped);
  whole("unknown", counts.unknown);
  whole("workers", summary.workers);
  member("seconds", fixed(summary.elapsed.count(), 6));
  member("input_seconds", fixed(summary.feeding.count(), 6));
  whole("events_per_second", per_second(counts.events, summary.elapsed));
  whole("reconciles_per_second", per_second(counts.begun, summary.elapsed));
  whole("waits", waits.count);
  whole("wait_p50_ns", waits.p50_ns);
  whole("wait_p90_ns", waits.p90_ns);
  whole("wait_p99_ns", waits.p99_ns);
  whole("wait_p999_ns", waits.p999_ns);
  whole("wait_max_ns", waits.max_ns);
  member("rate_lag_ns", summary.rate_lag ? std::to_string(summary.rate_lag->count()) : "null");
  whole("peak_memory_bytes", summary.peak_memory_bytes);
  whole("ledger_bytes", summary.audit.ledger_bytes);
  member("interrupted", summary.interrupted ? "true" : "false");
  member("stalled", summary.stalled ? "true" : "false");
  return text + "}\n";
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
  if (summary.stalled) found.emplace_back("the queue stalled: it reported work, but ran none");
  return found;
}

int exit_status(const Summary& summary) {
  if (!broken_promises(summary).empty()) return kExitQueueFault;
  return summary.interrupted ? kExitInterrupted : 0;
}

}  // namespace reconq::replay
