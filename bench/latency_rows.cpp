// The latency workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <chrono>
#include <cstddef>
#include <ratio>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "checks.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "reconq_rows.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "run_starts.hpp"
#include "timing.hpp"
#include "wake_workload.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

// `load` further keys are armed, run and evicted while the sampled ones fall due.
template <class Keys>
Measurement lateness(std::size_t load) {
  const Keys keys(in_order(kKeyCount + load));
  RunStarts runs(keys.size());
  ControllerPool<typename Keys::Key> pool(1, [&](const auto& key) { runs.record(key); });

  const Clock::time_point start = Clock::now();
  const auto due = [start](std::size_t i) { return start + 3s + std::chrono::microseconds(2 * i); };
  for (std::size_t i = 0; i < kKeyCount; ++i) pool.add_after(keys[i], due(i) - Clock::now());
  if (Clock::now() >= due(0)) throw std::runtime_error("arming went past the first deadline");
  // Another thread, so that the load shares no per-thread state with the arming.
  std::thread([&] {
    for (std::size_t i = 0; i < load; ++i) {
      std::this_thread::sleep_until(due(i));
      pool.add_after(keys[kKeyCount + i], 1ms);
    }
  }).join();
  std::this_thread::sleep_until(due(kKeyCount));
  pool.wait_idle();
  const Clock::duration elapsed = Clock::now() - start;
  pool.stop();

  const std::vector<Clock::time_point> starts = runs.of(keys);
  std::vector<Clock::duration> samples(kKeyCount);
  for (std::size_t i = 0; i < kKeyCount; ++i) samples[i] = starts[i] - due(i);
  const Percentiles<std::milli> late(std::move(samples));
  if (late.at(0) < 0) throw std::runtime_error("a key ran before it was due");
  return {elapsed,
          {{"p50_ms", late.at(0.5)},
           {"p99_ms", late.at(0.99)},
           {"p999_ms", late.at(0.999)},
           {"max_ms", late.at(1)},
           {"inputs", Keys(in_order(kKeyCount)).digest().figure()}}};
}

template <class Keys>
Measurement add_tail() {
  const Keys keys(in_order(10 * kKeyCount));
  std::vector<Clock::duration> samples(keys.size(), Clock::duration::max());  // Touches each page.
  QueueFor<Keys> queue;

  const Clock::time_point start = Clock::now();
  Clock::time_point before = start;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    queue.add(keys[i]);
    const Clock::time_point after = Clock::now();
    samples[i] = after - std::exchange(before, after);
  }
  check_count("ready keys", queue.size(), keys.size());

  const Percentiles<std::nano> cost(std::move(samples));
  return {before - start,
          {{"p50_ns", cost.at(0.5)},
           {"p99_ns", cost.at(0.99)},
           {"p999_ns", cost.at(0.999)},
           {"p9999_ns", cost.at(0.9999)},
           {"max_ns", cost.at(1)},
           {"inputs", keys.digest().figure()}}};
}

template <class Keys>
void add_latency_rows_for() {
  add_row("lateness", Keys::kName, [] { return lateness<Keys>(0); });
  add_row("lateness-loaded", Keys::kName, [] { return lateness<Keys>(kKeyCount); });
  add_row("add-tail", Keys::kName, add_tail<Keys>);
  add_row("wake", Keys::kName, wake<Reconq, Keys>);
}

}  // namespace

void add_latency_rows() {
  add_latency_rows_for<IntegerKeys>();
  add_latency_rows_for<StringKeys>();
}

}  // namespace reconq::bench
