#include "rows.hpp"

#include <exception>
#include <utility>

#include <benchmark/benchmark.h>

#include "process_memory.hpp"

namespace reconq::bench {
namespace {

bool row_failed = false;

void report(benchmark::State& state, const std::function<Measurement()>& run) {
  while (state.KeepRunning()) {
    try {
      const Measurement measurement = run();
      state.SetIterationTime(measurement.elapsed.count());
      for (const auto& [name, value] : measurement.figures) state.counters[name] = value;
    } catch (const std::exception& error) {
      row_failed = true;
      state.SkipWithError(error.what());
    }
  }
}

}  // namespace

void add_row(std::string_view workload, std::string_view keys, std::function<Measurement()> run) {
  const std::string name = std::string(workload).append("/").append(keys);
  benchmark::RegisterBenchmark(
      name.c_str(), [run = std::move(run)](benchmark::State& state) { report(state, run); })
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

int run_rows(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("allocator", allocator_name());
  const bool matched = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return matched && !row_failed ? 0 : 1;
}

}  // namespace reconq::bench
