// The timed workloads that the baselines do not run. docs/benchmarks.md gives the method.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "checks.hpp"
#include "inputs.hpp"
#include "process_memory.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {

template <class Keys>
Measurement cycle_batch() {
  const Keys keys(in_order(kKeyCount));
  QueueFor<Keys> queue;

  Tally got;
  const auto elapsed = timed([&] {
    add_in_batches(queue, keys);
    got = take_ready_in_batches(queue);
  });
  check_each_once(got, keys);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, kKeyCount, keys.digest());
}

template <class Keys>
Measurement arm(std::size_t count) {
  const Keys keys(in_order(count));
  const std::vector<std::chrono::nanoseconds> delays = arm_delays(count);
  QueueFor<Keys> queue;

  std::size_t early = 0;
  const auto elapsed = timed([&] {
    for (std::size_t i = 0; i < count; ++i) queue.add_after(keys[i], delays[i]);
    early = absorb<Keys>(queue);
  });
  // Not the delayed gauge: on a slow machine, keys are falling due by now.
  check_count("armed keys", early + queue.stats().tracked_keys, count);

  Digest inputs = keys.digest();
  for (const auto delay : delays) inputs.add(static_cast<std::uint64_t>(delay.count()));
  return speed(elapsed, count, inputs);
}

/// Passes `total` keys through a queue, and reads the memory after a fifth of them and after all.
template <class Keys>
Measurement churn(std::size_t total) {
  constexpr std::size_t kLive = 100'000;
  const MemoryGauge memory(kLive);
  QueueFor<Keys> queue;

  Tally added;
  Tally got;
  const auto add_next = [&] {
    const auto key = Keys::make(added.count);
    queue.add(key);
    added.add(key);
  };
  const auto bytes_after = [&](std::size_t count) {
    while (added.count < count) {
      auto claim = next_claim(queue);
      got.add(claim.key());
      claim.done();
      add_next();
    }
    return memory.bytes();
  };

  double early_bytes = 0;
  double late_bytes = 0;
  const auto elapsed = timed([&] {
    while (added.count < kLive) add_next();
    early_bytes = bytes_after(total / 5);
    late_bytes = bytes_after(total);
    got += take_ready(queue);
  });
  check_tally(got, added);
  check_count("keys left", queue.stats().tracked_keys, 0);

  Measurement measurement = speed(elapsed, total, Keys(in_order(kLive)).digest());
  measurement.figures["early_bytes"] = early_bytes;
  measurement.figures["late_bytes"] = late_bytes;
  return measurement;
}

}  // namespace reconq::bench
