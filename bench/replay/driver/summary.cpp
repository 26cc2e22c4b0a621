#include "driver/summary.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "driver/namespace_summary.hpp"
#include "driver/units.hpp"
#include "reader/text.hpp"

namespace reconq::replay {
namespace {

using Json = nlohmann::ordered_json;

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

Json batches_json(const Batches& batches, const Counts& counts) {
  return {{"count", batches.count},
          {"mean_size", mean_size(batches, counts)},
          {"largest", batches.largest},
          {"max_size", batches.max_size}};
}

Json group_json(const GroupWaits& group) {
  return {{"keys", group.keys},
          {"waits", group.waits.count},
          {"wait_p50_ns", group.waits.p50_ns},
          {"wait_p99_ns", group.waits.p99_ns},
          {"wait_max_ns", group.waits.max_ns}};
}

Json named_groups_json(const std::vector<NamedWaits>& groups) {
  Json array = Json::array();
  for (const NamedWaits& one : groups) {
    array.push_back(Json::object({{"namespace", one.name}}));
    array.back().update(group_json(one.group));
  }
  return array;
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
  const NamespaceReport& namespaces = summary.audit.namespaces;
  const Json json = {
      {"events", counts.events},
      {"keys", counts.keys},
      {"reconciles", counts.begun},
      {"retries", counts.failed},
      {"lost", summary.audit.lost},
      {"overlapped", counts.overlapped},
      {"unknown", counts.unknown},
      {"over_cap", counts.over_cap},
      {"workers", summary.workers},
      {"seconds", summary.elapsed.count()},
      {"input_seconds", summary.feeding.count()},
      {"events_per_second", per_second(counts.events, summary.elapsed)},
      {"reconciles_per_second", per_second(counts.begun, summary.elapsed)},
      {"waits", waits.count},
      {"wait_p50_ns", waits.p50_ns},
      {"wait_p90_ns", waits.p90_ns},
      {"wait_p99_ns", waits.p99_ns},
      {"wait_p999_ns", waits.p999_ns},
      {"wait_max_ns", waits.max_ns},
      {"rate_lag_ns", summary.rate_lag ? Json(summary.rate_lag->count()) : Json()},
      {"peak_memory_bytes", summary.peak_memory_bytes},
      {"ledger_bytes", summary.audit.ledger_bytes},
      {"interrupted", summary.interrupted},
      {"stalled", summary.stalled},
      {"batches", summary.batches ? batches_json(*summary.batches, counts) : Json()},
      {"tenant_by_namespace", summary.tenant_by_namespace},
      {"namespaces", namespaces.count},
      {"worst_namespaces", named_groups_json(namespaces.worst)},
      {"other_namespaces", namespaces.others ? group_json(*namespaces.others) : Json()},
      {"no_namespace", namespaces.no_namespace ? group_json(*namespaces.no_namespace) : Json()},
  };
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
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
