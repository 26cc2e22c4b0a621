// Clocks, and the figures made from their readings.
#pragma once

#include <chrono>
#include <cstddef>

#include "inputs.hpp"
#include "rows.hpp"

namespace reconq::bench {

using Clock = std::chrono::steady_clock;

Clock::duration timed(const auto& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Clock::now() - start;
}

inline Measurement speed(Clock::duration elapsed, std::size_t keys, const Digest& inputs) {
  const double nanoseconds = std::chrono::duration<double, std::nano>(elapsed).count();
  return {elapsed,
          {{"ns_per_key", nanoseconds / static_cast<double>(keys)}, {"inputs", inputs.figure()}}};
}

}  // namespace reconq::bench
