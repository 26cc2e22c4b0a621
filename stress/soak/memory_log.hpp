// Samples resident memory, prints it and judges it.
//
// A busy queue's memory is a sawtooth whose teeth depend on how much CPU housekeeping gets. So the
// fine comparisons are of a queue at rest, which has collected all that it is going to. The finest
// is the one after the drain, when no live key holds a chunk and all that is left has leaked.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <limits>

#include "plan.hpp"
#include "process_memory.hpp"

namespace reconq::stress::soak {

class MemoryLog {
 public:
  /// The churn is this many periods of equal operations. The first of them are the warm-up.
  static constexpr std::size_t kPeriods = 16;
  static constexpr std::size_t kWarmPeriods = 4;

  /// What the process holds now is the start.
  explicit MemoryLog(const Plan& plan);

  /// Call on the queue's housekeeper.
  void watch_this_thread();

  void sample(std::size_t period);
  void print(std::size_t period, std::uint64_t operations, std::uint64_t live_keys) const;

  /// In this order, each while no call is in progress. `keys` have been born so far.
  void after_warm_up(std::uint64_t keys);
  void after_churn(std::uint64_t keys);
  void after_drain();

 private:
  struct Range {
    double low = std::numeric_limits<double>::infinity();
    double high = 0;
  };

  [[nodiscard]] double bytes_at_rest(const char* when) const;
  [[nodiscard]] Range range_of(std::size_t first_period, std::size_t periods) const;

  const std::uint64_t window_;
  pid_t housekeeper_ = 0;
  clockid_t housekeeper_clock_{};
  std::array<Range, kPeriods> busy_{};
  double warm_bytes_ = 0;
  std::uint64_t warm_keys_ = 0;
  bench::MemoryGauge gauge_;
};

}  // namespace reconq::stress::soak
