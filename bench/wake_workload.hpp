// The wake workload, on a Subject of shared_workloads.hpp.
#pragma once

#include <chrono>
#include <cstddef>
#include <ratio>
#include <thread>
#include <utility>
#include <vector>

#include "inputs.hpp"
#include "rows.hpp"
#include "run_starts.hpp"
#include "timing.hpp"

namespace reconq::bench {

template <class Subject, class Keys>
Measurement wake() {
  constexpr std::size_t kCount = 2'000;
  constexpr std::chrono::milliseconds kTimeToPark(100);
  const Keys keys(in_order(kCount));
  RunStarts runs(kCount);
  std::vector<Clock::time_point> added(kCount);
  auto pool = Subject::template make_pool<typename Keys::Key>(
      kCount, 1, [&](const auto& key) { runs.record(key); });
  std::this_thread::sleep_for(kTimeToPark);

  const CpuGauge cpu;
  const Clock::time_point start = Clock::now();
  const auto intended = [start](std::size_t i) { return start + std::chrono::milliseconds(i); };
  for (std::size_t i = 0; i < kCount; ++i) {
    std::this_thread::sleep_until(intended(i));
    added[i] = Clock::now();
    pool.add(keys[i]);
  }
  pool.settle();
  const double cpu_percent = cpu.percent();
  const auto elapsed = cpu.elapsed();
  pool.stop();

  const std::vector<Clock::time_point> starts = runs.of(keys);
  std::vector<Clock::duration> from_intended(kCount);
  std::vector<Clock::duration> from_add(kCount);
  for (std::size_t i = 0; i < kCount; ++i) {
    from_intended[i] = starts[i] - intended(i);
    from_add[i] = starts[i] - added[i];
  }
  const Percentiles<std::micro> latency(std::move(from_intended));
  const Percentiles<std::micro> handoff(std::move(from_add));
  return {elapsed,
          {{"p50_us", latency.at(0.5)},
           {"p99_us", latency.at(0.99)},
           {"handoff_p50_us", handoff.at(0.5)},
           {"handoff_p99_us", handoff.at(0.99)},
           {"handoff_p999_us", handoff.at(0.999)},
           {"cpu_percent", cpu_percent},
           {"inputs", keys.digest().figure()}}};
}

}  // namespace reconq::bench
