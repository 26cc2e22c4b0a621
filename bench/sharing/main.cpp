// reconq-sharing: counts how cache lines move between the threads of one queue. docs/scaling.md
// explains the figures.
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include "workload.hpp"

namespace reconq::sharing {
namespace {

// By window. Chance alone gives one of 8 lanes about 9%, and a counter that all threads share has
// about 65%.
constexpr double kLargeShare = 0.15;

Report show(Shape shape, Load load, const QueueOptions& options = {}) {
  const Report report = measure(shape, load, options);
  const std::string site =
      report.hottest == 0
          ? "none"
          : std::filesystem::path(report.hottest_site.file_name()).filename().string() + ":" +
                std::to_string(report.hottest_site.line());
  std::printf("%zu+%zu %s: hottest line %.1f%% (%s), by window %.1f%%\n", shape.producers,
              shape.consumers, kLoadNames[static_cast<std::size_t>(load)],
              100 * report.share(report.hottest), site.c_str(),
              100 * report.share(report.hottest_by_window));
  for (std::size_t op = 0; op < kOpNames.size(); ++op) {
    const Counts& counts = report.by_op[op];
    if (counts.calls == 0) continue;
    const auto each = [&](std::uint64_t count) {
      return static_cast<double>(count) / static_cast<double>(counts.calls);
    };
    std::printf("  %-14s %6.2f writes %5.2f transfers %6.2f read misses\n", kOpNames[op],
                each(counts.writes), each(counts.transfers), each(counts.read_misses));
  }
  return report;
}

void show_all() {
  for (std::size_t load = 0; load < kLoadNames.size(); ++load) {
    for (const Shape shape : {Shape{1, 1}, {8, 8}, {32, 32}, {1, 63}, {63, 1}}) {
      show(shape, static_cast<Load>(load));
    }
  }
}

bool expect(bool hot, const Report& report) {
  const bool met = (report.share(report.hottest_by_window) > kLargeShare) == hot;
  std::printf("%s: expected %s line above %.0f%%\n", met ? "ok" : "FAILED", hot ? "a" : "no",
              100 * kLargeShare);
  return met;
}

bool check() {
  constexpr Shape kShape{32, 32};
  bool passed = true;
  // Not sleeping: it has a hot line, which docs/scaling.md names.
  for (const Load load : {Load::backlog, Load::polling, Load::merging, Load::delaying}) {
    passed &= expect(false, show(kShape, load));
  }
  std::puts("With max_keys:");
  passed = expect(false, show(kShape, Load::backlog, {.max_keys = 1'000'000})) && passed;
  std::puts("The control, with a cap:");
  return expect(true, show(kShape, Load::backlog, {.max_running = {.normal = 1'000'000}})) &&
         passed;
}

}  // namespace
}  // namespace reconq::sharing

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--check") return reconq::sharing::check() ? 0 : 1;
  if (argc != 1) {
    std::fputs("usage: reconq-sharing [--check]\n", stderr);
    return 2;
  }
  reconq::sharing::show_all();
  return 0;
}
