// The times of a queue with QueueOptions::measure_times.
//
// One thread at a time counts in a histogram, and any may read it. All accesses are relaxed: each
// number stands alone, and a reader may see a time counted but not yet summed.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <reconq/detail/readings.hpp>

#include "base/fast_clock.hpp"
#include "base/seam.hpp"
#include "queue/open_runs.hpp"

namespace reconq::detail {

class Histogram {
 public:
  void count(Nanos time) noexcept {
    time = std::max<Nanos>(time, 0);
    std::size_t bucket = kFirstBuckets[std::bit_width(static_cast<std::uint64_t>(time))];
    while (time > kLongest[bucket]) ++bucket;
    counts_[bucket].store(counts_[bucket].load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    sum_.store(std::bit_cast<std::uint64_t>(sum() + static_cast<double>(time)),
               std::memory_order_relaxed);
  }

  void add_to(TimeHistogram& total) const noexcept {
    for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
      total.counts[bucket] += counts_[bucket].load(std::memory_order_relaxed);
    }
    total.seconds += sum() / 1e9;
  }

 private:
  /// The longest time in each bucket.
  static constexpr auto kLongest = [] {
    std::array<Nanos, kTimeBounds.size() + 1> longest{};
    for (std::size_t bucket = 0; bucket < kTimeBounds.size(); ++bucket) {
      Nanos time = static_cast<Nanos>(kTimeBounds[bucket] * 1e9) + 1;
      while (static_cast<double>(time) / 1e9 > kTimeBounds[bucket]) --time;
      longest[bucket] = time;
    }
    longest.back() = kForever;
    return longest;
  }();
  /// Where to begin the search for a time of this many bits.
  static constexpr auto kFirstBuckets = [] {
    std::array<std::uint8_t, 64> first{};
    for (std::size_t bits = 1; bits < first.size(); ++bits) {
      while (kLongest[first[bits]] < Nanos{1} << (bits - 1)) ++first[bits];
    }
    return first;
  }();

  [[nodiscard]] double sum() const noexcept {
    return std::bit_cast<double>(sum_.load(std::memory_order_relaxed));
  }

  // A double, since the waits of a large backlog overflow 64 bits of nanoseconds.
  Atomic<std::uint64_t> sum_{0};
  std::array<Atomic<std::uint64_t>, kTimeBounds.size() + 1> counts_{};
};

/// One thread's share.
struct ThreadTimes {
  FastClock clock{seam::cycles_never_stop()};
  Histogram waits;
  Histogram runs;
};

/// What all threads share.
struct Timings {
  OpenRuns open_runs;
  Histogram lateness;  // For the owner of the wheels.
};

}  // namespace reconq::detail
