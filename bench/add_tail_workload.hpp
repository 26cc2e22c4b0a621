// The time of each add, as one thread fills a queue.
#pragma once

#include <cstddef>
#include <ratio>
#include <utility>
#include <vector>

#include "inputs.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {

template <class Keys>
Measurement add_tail(std::size_t count, const QueueOptions& options = {}) {
  const Keys keys(in_order(count));
  std::vector<Clock::duration> samples(keys.size(), Clock::duration::max());  // Touches each page.
  QueueFor<Keys> queue(options);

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

}  // namespace reconq::bench
