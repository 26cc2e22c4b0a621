// The latency workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ratio>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "add_tail_workload.hpp"
#include "checks.hpp"
#include "inputs.hpp"
#include "loop_subjects.hpp"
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

struct PacedSteps {
  std::chrono::duration<double, std::micro> longest{};
  double over_100us = 0;
  /// Between any two readings of the clock, in a step or while waiting for the next.
  std::chrono::duration<double, std::micro> longest_gap{};
};

/// Times `step(0)` to `step(count - 1)`, at 500,000 a second. It spins between them.
PacedSteps paced(std::size_t count, const auto& step) {
  PacedSteps steps;
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  const auto lap = [&] {
    const Clock::time_point before = std::exchange(now, Clock::now());
    const decltype(steps.longest) gap = now - before;
    steps.longest_gap = std::max(steps.longest_gap, gap);
    return gap;
  };
  for (std::size_t i = 0; i < count; ++i) {
    while (now < start + std::chrono::microseconds(2 * i)) lap();
    step(i);
    const auto took = lap();
    steps.longest = std::max(steps.longest, took);
    if (took > 100us) ++steps.over_100us;
  }
  return steps;
}

template <class Keys>
Measurement longest_add() {
  const Keys keys(in_order(1'500'000));
  const PacedSteps empty = paced(keys.size(), [](std::size_t) {});
  QueueFor<Keys> queue;
  const PacedSteps adds = paced(keys.size(), [&](std::size_t i) { queue.add(keys[i]); });
  check_each_once(take_ready(queue), keys);
  return {.figures = {{"longest_us", adds.longest.count()},
                      {"over_100us", adds.over_100us},
                      {"empty_longest_us", empty.longest.count()},
                      {"empty_over_100us", empty.over_100us},
                      {"empty_longest_gap_us", empty.longest_gap.count()},
                      {"inputs", keys.digest().figure()}}};
}

/// Its workers spin for longer than the wake workload ever leaves them idle.
struct Spinning {
  template <class Key>
  static ControllerPool<Key> make_pool(std::size_t /*keys*/, std::size_t workers, auto visit) {
    return {workers, visit, {.spin = 1s}};
  }
};

template <class Keys>
void add_latency_rows_for() {
  add_row("lateness", Keys::kName, [] { return lateness<Keys>(0); });
  add_row("lateness-loaded", Keys::kName, [] { return lateness<Keys>(kKeyCount); });
  add_row("add-tail", Keys::kName, [] { return add_tail<Keys>(10 * kKeyCount); });
  add_row("wake", Keys::kName, wake<Reconq, Keys>);
  add_row("wake-spin", Keys::kName, wake<Spinning, Keys>);
  add_row("wake-loop", Keys::kName, wake<OnLoop<CallersLoop>, Keys>);
  add_row("wake-loop-remote", Keys::kName, wake<OnLoop<RemoteLoop>, Keys>);
  add_row("longest-add", Keys::kName, longest_add<Keys>);
}

}  // namespace

void add_latency_rows() {
  add_latency_rows_for<IntegerKeys>();
  add_latency_rows_for<StringKeys>();
}

}  // namespace reconq::bench
