// reconq-metrics-bench: what a scrape costs as a queue grows, and what measuring times costs a key.
#include <benchmark/benchmark.h>

#include <cstdint>

#include <reconq/prometheus.hpp>

namespace reconq::bench {
namespace {

void scrape(benchmark::State& state) {
  Queue<std::int64_t> queue({.measure_times = true});
  for (std::int64_t key = 0; key < state.range(0); ++key) queue.add(key);
  Metrics metrics;
  metrics.add("keys", queue);
  while (state.KeepRunning()) benchmark::DoNotOptimize(metrics.text());
}
BENCHMARK(scrape)->ArgName("keys")->Arg(10)->Arg(10'000'000)->Iterations(5'000);

/// The time is that of one key's add, get and done.
void cycle(benchmark::State& state) {
  const std::int64_t keys = state.range(0);
  Queue<std::int64_t> queue({.measure_times = state.range(1) != 0});
  while (state.KeepRunningBatch(keys)) {
    for (std::int64_t key = 0; key < keys; ++key) queue.add(key);
    while (auto claim = queue.try_get()) claim->done();
  }
  if (queue.stats().runs != static_cast<std::uint64_t>(state.iterations())) {
    state.SkipWithError("not every key ran once a round");
  }
}
BENCHMARK(cycle)
    ->ArgNames({"keys", "timed"})
    ->ArgsProduct({{1'000, 1'000'000}, {0, 1}})
    ->Iterations(5'000'000);

}  // namespace
}  // namespace reconq::bench
