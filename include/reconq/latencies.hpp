#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <stdexcept>

namespace reconq {

namespace detail {
class Histogram;
}

/// A histogram of durations. Each bucket is at most 12.5% wide.
class TimeDistribution {
 public:
  [[nodiscard]] std::uint64_t count() const noexcept {
    return std::reduce(counts_.begin(), counts_.end());
  }

  /// The time that `percent` of the times do not exceed, to within 7%. Zero if the histogram is
  /// empty. Throws std::invalid_argument unless `percent` is from 0 to 100.
  [[nodiscard]] std::chrono::nanoseconds percentile(double percent) const {
    const bool in_range = percent >= 0 && percent <= 100;
    if (!in_range) {
      throw std::invalid_argument(
          "reconq: TimeDistribution::percentile: percent must be from 0 to 100");
    }
    // A product that should be whole can come out a hair above.
    const double rank =
        std::max(std::ceil(static_cast<double>(count()) * percent / 100 * (1 - 1e-15)), 1.0);
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
      seen += counts_[bucket];
      if (static_cast<double>(seen) >= rank) {
        return std::chrono::nanoseconds(std::midpoint(shortest_in(bucket), longest_in(bucket)));
      }
    }
    return {};
  }

  /// Returns only the times that were recorded after `earlier`, a previous reading of the same
  /// queue.
  [[nodiscard]] TimeDistribution since(const TimeDistribution& earlier) const noexcept {
    TimeDistribution rest = *this;
    for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
      rest.counts_[bucket] -= std::min(counts_[bucket], earlier.counts_[bucket]);
    }
    return rest;
  }

 private:
  friend class detail::Histogram;

  /// Eight for each doubling, up to 2^63 nanoseconds.
  static constexpr std::size_t kBuckets = std::size_t{61} * 8;

  static constexpr std::size_t bucket_of(std::uint64_t time) noexcept {
    const auto shift = static_cast<std::size_t>(std::bit_width(time | 8U)) - 4;
    return shift * 8 + (time >> shift);
  }
  static constexpr std::uint64_t shortest_in(std::size_t bucket) noexcept {
    return bucket < 8 ? bucket : (bucket % 8 + 8) << (bucket / 8 - 1);
  }
  static constexpr std::uint64_t longest_in(std::size_t bucket) noexcept {
    return shortest_in(bucket + 1) - 1;
  }

  std::array<std::uint64_t, kBuckets> counts_{};
};

/// The times of every run since timing was turned on, measured on the queue's clock.
struct Latencies {
  TimeDistribution wait;  ///< From when a key became ready to the start of its run.
  TimeDistribution run;   ///< From the start of a run to its end.
};

}  // namespace reconq
