#include "driver/namespace_summary.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "driver/units.hpp"
#include "reader/text.hpp"

namespace reconq::replay {
namespace {

// Kubernetes allows no longer one.
constexpr std::size_t kShownNameBytes = 63;
constexpr std::size_t kFigures = 5;

// The name is last, so that a long one does not push the figures of the others aside.
struct TableLine {
  std::array<std::string, kFigures> figures;
  std::string name;
};

TableLine table_line(const GroupWaits& group, std::string name) {
  const Waits& waits = group.waits;
  const auto show = [&](std::uint64_t nanoseconds) {
    if (waits.count == 0) return std::string("-");
    return readable(std::chrono::duration<double, std::nano>(nanoseconds));
  };
  return {{grouped(group.keys), grouped(waits.count), show(waits.p50_ns), show(waits.p99_ns),
           show(waits.max_ns)},
          std::move(name)};
}

std::string aligned(const std::vector<TableLine>& lines) {
  std::array<std::size_t, kFigures> widths{};
  for (const TableLine& line : lines) {
    for (std::size_t i = 0; i < kFigures; ++i)
      widths[i] = std::max(widths[i], line.figures[i].size());
  }
  std::string text;
  for (const TableLine& line : lines) {
    for (std::size_t i = 0; i < kFigures; ++i) {
      text.append(2 + widths[i] - line.figures[i].size(), ' ').append(line.figures[i]);
    }
    text.append("  ").append(line.name).append("\n");
  }
  return text;
}

}  // namespace

std::string namespace_table(const NamespaceReport& report, bool as_tenants) {
  std::vector<TableLine> lines = {{{"keys", "waits", "p50", "p99", "max"}, "namespace"}};
  for (const NamedWaits& one : report.worst) {
    lines.push_back(table_line(one.group, excerpt(one.name, kShownNameBytes)));
  }
  if (report.others) {
    std::string label = grouped(report.count - report.worst.size());
    label += report.worst.empty() ? " in all" : " more";
    lines.push_back(table_line(*report.others, std::move(label)));
  }
  if (report.no_namespace) lines.push_back(table_line(*report.no_namespace, "none"));
  const std::string heading = as_tenants ? "waits by tenant, longest first\n"
                                         : "waits by namespace, longest first (tenants are off)\n";
  return heading + aligned(lines);
}

}  // namespace reconq::replay
