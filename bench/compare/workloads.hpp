// The workloads that only scripts/compare runs. docs/benchmarks.md gives the method.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include <reconq/queue.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "placements.hpp"
#include "process_memory.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {

inline constexpr std::size_t kWarmKeys = 1'000;
inline constexpr std::size_t kSmallQueueKeys = 10;

/// Times rounds of `make_ready` and a drain, up to 1M keys in all.
Measurement timed_rounds(auto& queue, const auto& keys, const auto& make_ready) {
  const std::size_t rounds = kKeyCount / keys.size();
  Tally got;
  const auto elapsed = timed([&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      make_ready();
      got += take_ready(queue);
    }
  });
  check_each(got, keys, rounds);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, rounds * keys.size(), keys.digest());
}

template <class Keys>
Measurement timed_priorities() {
  const Keys keys(in_order(kWarmKeys));
  const Placements placements(keys.size());
  QueueFor<Keys> queue({.measure_times = true});
  return timed_rounds(queue, keys, [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      queue.add(keys[i], {.priority = placements.priority(i)});
    }
  });
}

template <class Keys>
Measurement tenants() {
  const Keys keys(in_order(10 * Placements::kTenants));
  const Placements placements(keys.size());
  QueueFor<Keys> queue;
  return timed_rounds(queue, keys, [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      queue.add(keys[i], {.tenant = placements[i].tenant});
    }
  });
}

template <class Keys>
Measurement bounded() {
  constexpr std::size_t kBound = 2 * kWarmKeys;
  const Keys keys(in_order(kWarmKeys));
  QueueFor<Keys> queue({.max_keys = kBound});
  Measurement measurement = timed_rounds(queue, keys, [&] { add_all(queue, keys); });

  add_all(queue, Keys(in_order(kBound + 1)));
  check_count("keys that the bound let in", queue.size(), kBound);
  return measurement;
}

/// Each key is added, fails, backs off, fires and succeeds.
template <class Keys>
Measurement retries() {
  const Keys keys(in_order(kWarmKeys));
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  const std::size_t rounds = kKeyCount / keys.size();
  const auto run_all = [&](Tally& got, const Result& result) {
    for (std::size_t left = queue.size(); left > 0; --left) {
      auto claim = next_claim(queue);
      got.add(claim.key());
      claim.finish(result);
    }
  };

  Tally failed;
  Tally succeeded;
  std::size_t early = 0;
  const auto elapsed = timed([&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      add_all(queue, keys);
      run_all(failed, Result::retry());
      early += queue.size();
      clock.advance(std::chrono::milliseconds(8));  // Past the first backoff, and not the second.
      run_all(succeeded, Result::done());
    }
  });
  check_count("keys that did not back off", early, 0);
  check_each(failed, keys, rounds);
  check_each(succeeded, keys, rounds);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, rounds * keys.size(), keys.digest());
}

/// A cycle of keys that have all run before, in another order.
template <class Keys>
Measurement revisit() {
  const Keys keys(in_order(kKeyCount));
  const Keys again(shuffled(kKeyCount));
  QueueFor<Keys> queue;
  add_all(queue, keys);
  check_each_once(take_ready(queue), keys);
  return timed_rounds(queue, again, [&] { add_all(queue, again); });
}

/// The time to make a queue, add ten keys, drain it and destroy it.
template <class Keys>
Measurement small_queue() {
  constexpr std::size_t kQueues = 500;
  const Keys keys(in_order(kSmallQueueKeys));
  Tally got;
  const std::chrono::duration<double, std::nano> elapsed = timed([&] {
    for (std::size_t i = 0; i < kQueues; ++i) {
      QueueFor<Keys> queue;
      add_all(queue, keys);
      got += take_ready(queue);
    }
  });
  check_each(got, keys, kQueues);
  return {
      .elapsed = elapsed,
      .figures = {{"ns_per_queue", elapsed.count() / kQueues}, {"inputs", keys.digest().figure()}}};
}

/// The resident bytes of such a queue, at the higher of full and drained. Many are alive at once,
/// since one is too small to tell from the pages of code that it brings in.
template <class Keys>
Measurement memory_small_queue() {
  constexpr std::size_t kQueues = 200;
  const Keys keys(in_order(kSmallQueueKeys));
  const MemoryGauge memory(kQueues * keys.size());
  std::vector<QueueFor<Keys>> queues(kQueues);
  for (auto& queue : queues) add_all(queue, keys);
  const double full = memory.bytes();

  Tally got;
  for (auto& queue : queues) got += take_ready(queue);
  const double peak = std::max(full, memory.bytes());
  check_each(got, keys, kQueues);
  return {.figures = {{"bytes_per_queue", peak / kQueues}, {"inputs", keys.digest().figure()}}};
}

}  // namespace reconq::bench
