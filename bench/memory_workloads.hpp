// The memory workloads that both the suite and scripts/compare run.
#pragma once

#include <chrono>
#include <cstddef>

#include "checks.hpp"
#include "inputs.hpp"
#include "process_memory.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"

namespace reconq::bench {

inline Measurement footprint(double bytes_per_key, const Digest& inputs) {
  return {.figures = {{"bytes_per_key", bytes_per_key}, {"inputs", inputs.figure()}}};
}

template <class Keys>
Measurement memory_ready() {
  const Keys keys(in_order(kKeyCount));
  const MemoryGauge memory(kKeyCount);
  QueueFor<Keys> queue;
  add_all(queue, keys);
  const double held = memory.bytes_per_key();
  check_count("ready keys", queue.size(), kKeyCount);
  return footprint(held, keys.digest());
}

// Fails each key once, and reads the memory while all of them are delayed.
template <class Keys>
double back_off(QueueFor<Keys>& queue, const Keys& keys, const MemoryGauge& memory) {
  for (std::size_t i = 0; i < keys.size(); ++i) queue.add_rate_limited(keys[i]);
  absorb<Keys>(queue);
  const double held = memory.bytes_per_key();
  check_count("keys still delayed when memory was read", queue.stats().delayed, keys.size());
  return held;
}

template <class Keys>
Measurement memory_backoff() {
  const Keys keys(in_order(kKeyCount));
  const MemoryGauge memory(kKeyCount);
  QueueFor<Keys> queue(
      {.backoff = Backoff::exponential(std::chrono::minutes(1), std::chrono::seconds(1000))});
  const double held = back_off(queue, keys, memory);

  std::size_t failed_once = 0;
  for (std::size_t i = 0; i < kKeyCount; ++i) {
    if (queue.failures(keys[i]) == 1) ++failed_once;
  }
  check_count("keys with one failure", failed_once, kKeyCount);
  return footprint(held, keys.digest());
}

}  // namespace reconq::bench
