// The memory workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include <reconq/queue.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "memory_workloads.hpp"
#include "process_memory.hpp"
#include "queue_steps.hpp"
#include "reconq_rows.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

template <class Key>
void await_ready(const Queue<Key>& queue, std::size_t count) {
  const auto deadline = std::chrono::steady_clock::now() + 1min;
  while (queue.size() < count && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(10ms);
  }
  check_count("ready keys", queue.size(), count);
}

template <class Keys>
Measurement memory_kept() {
  const Keys keys(in_order(kKeyCount));
  const MemoryGauge memory(kKeyCount);
  QueueFor<Keys> queue({.backoff = Backoff::exponential(10s, 1000s)});
  const double delayed = back_off(queue, keys, memory);
  await_ready(queue, kKeyCount);
  const double peak = std::max(delayed, memory.bytes_per_key());

  Tally got;
  for (std::size_t i = 0; i < kKeyCount; ++i) {
    auto claim = next_claim(queue);
    got.add(claim.key());
    claim.finish(Result::done());
  }
  std::this_thread::sleep_for(2s);
  const double kept = memory.bytes_per_key();

  check_each_once(got, keys);
  check_count("keys left", queue.stats().tracked_keys, 0);
  Measurement measurement = footprint(kept, keys.digest());
  measurement.figures["peak_bytes_per_key"] = peak;
  return measurement;
}

template <class Keys>
Measurement memory_survivors() {
  constexpr std::size_t kSurvivors = 10'000;
  const Keys keys(in_order(kKeyCount));
  const std::vector<std::size_t> order = shuffled(kKeyCount);
  std::vector<bool> survives(kKeyCount);
  for (std::size_t i = 0; i < kSurvivors; ++i) survives[order[i]] = true;

  const MemoryGauge memory(kKeyCount);
  QueueFor<Keys> queue({.backoff = Backoff::exponential(1h, 1h)});
  add_all(queue, keys);
  Tally got;
  for (std::size_t i = 0; i < kKeyCount; ++i) {
    auto claim = next_claim(queue);
    got.add(claim.key());
    claim.finish(survives[i] ? Result::retry() : Result::done());
  }
  std::this_thread::sleep_for(2s);
  const double kept = memory.bytes_per_key();

  check_each_once(got, keys);
  check_count("delayed keys", queue.stats().delayed, kSurvivors);
  check_count("keys left", queue.stats().tracked_keys, kSurvivors);
  return footprint(kept, keys.digest());
}

template <class Keys>
Measurement memory_burst() {
  constexpr int kSamples = 60;
  const Keys keys(in_order(kKeyCount));
  const MemoryGauge memory(kKeyCount);
  QueueFor<Keys> queue;

  const Clock::time_point start = Clock::now();
  auto sampler = std::async(std::launch::async, [&] {
    Measurement samples;
    for (int i = 0; i < kSamples; ++i) {
      std::this_thread::sleep_until(start + (i * 100ms));
      const std::string name = std::string(i < 10 ? "mb_0" : "mb_").append(std::to_string(i));
      samples.figures[name] = memory.bytes() / 1e6;
    }
    return samples;
  });
  add_all(queue, keys);
  std::this_thread::sleep_until(start + 2s);
  const Tally got = take_ready(queue);
  Measurement measurement = sampler.get();

  check_each_once(got, keys);
  check_count("keys left", queue.stats().tracked_keys, 0);
  measurement.figures["inputs"] = keys.digest().figure();
  return measurement;
}

template <class Keys>
void add_memory_rows_for() {
  add_row("memory-ready", Keys::kName, memory_ready<Keys>);
  add_row("memory-backoff", Keys::kName, memory_backoff<Keys>);
  add_row("memory-kept", Keys::kName, memory_kept<Keys>);
  add_row("memory-survivors", Keys::kName, memory_survivors<Keys>);
  add_row("memory-burst", Keys::kName, memory_burst<Keys>);
}

}  // namespace

void add_memory_rows() {
  add_memory_rows_for<IntegerKeys>();
  add_memory_rows_for<StringKeys>();
}

}  // namespace reconq::bench
