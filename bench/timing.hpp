// Clocks, and the figures made from their readings.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <stdexcept>
#include <utility>
#include <vector>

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

/// User and system time of all the process's threads, and wall time, since it was made.
class CpuGauge {
 public:
  [[nodiscard]] double cpu_seconds() const { return process_seconds() - cpu_start_; }
  [[nodiscard]] std::chrono::duration<double> elapsed() const { return Clock::now() - start_; }
  /// Of one core.
  [[nodiscard]] double percent() const { return 100 * cpu_seconds() / elapsed().count(); }

 private:
  static double process_seconds() {
    timespec time{};
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) != 0) {
      throw std::runtime_error("cannot read the process's CPU time");
    }
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
  }

  Clock::time_point start_ = Clock::now();
  double cpu_start_ = process_seconds();
};

/// Percentiles of one or more samples, in units of `Period` seconds.
template <class Period>
class Percentiles {
 public:
  explicit Percentiles(std::vector<Clock::duration> samples) : sorted_(std::move(samples)) {
    std::ranges::sort(sorted_);
  }

  /// `fraction` is from 0, for the lowest sample, to 1, for the highest.
  [[nodiscard]] double at(double fraction) const {
    const auto rank = static_cast<std::size_t>(fraction * static_cast<double>(sorted_.size()));
    const Clock::duration sample = sorted_.at(std::min(sorted_.size() - 1, rank));
    return std::chrono::duration<double, Period>(sample).count();
  }

 private:
  std::vector<Clock::duration> sorted_;
};

}  // namespace reconq::bench
