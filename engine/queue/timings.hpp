// The times that a queue measures, with QueueOptions::measure_times or once Metrics exports it.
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
#include <reconq/latencies.hpp>

#include "base/fast_clock.hpp"
#include "base/seam.hpp"
#include "queue/open_runs.hpp"

namespace reconq::detail {

/// Each bucket lies within one Prometheus bucket and one TimeDistribution bucket, so the histogram
/// converts exactly to either.
class Histogram {
 public:
  void count(Nanos time) noexcept {
    time = std::max<Nanos>(time, 0);
    std::size_t bucket = 0;
    if (time >= kShortTimes) {
      bucket = kFirstBuckets[TimeDistribution::bucket_of(static_cast<std::uint64_t>(time))];
    }
    while (time > kLongest[bucket]) ++bucket;
    counts_[bucket].store(counts_[bucket].load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    sum_.store(std::bit_cast<std::uint64_t>(sum() + static_cast<double>(time)),
               std::memory_order_relaxed);
  }

  void add_to(TimeHistogram& total) const noexcept {
    std::size_t wider = 0;
    for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
      while (wider < kExported.size() && kLongest[bucket] > kExported[wider]) ++wider;
      total.counts[wider] += counts_[bucket].load(std::memory_order_relaxed);
    }
    total.seconds += sum() / 1e9;
  }

  void add_to(TimeDistribution& total) const noexcept {
    for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
      total.counts_[TimeDistribution::bucket_of(static_cast<std::uint64_t>(kLongest[bucket]))] +=
          counts_[bucket].load(std::memory_order_relaxed);
    }
  }

 private:
  static constexpr Nanos kShortTimes = 8;
  /// The longest time in each of Prometheus's buckets but the last.
  static constexpr auto kExported = [] {
    std::array<Nanos, kTimeBounds.size()> longest{};
    for (std::size_t bucket = 0; bucket < kTimeBounds.size(); ++bucket) {
      Nanos time = static_cast<Nanos>(kTimeBounds[bucket] * 1e9) + 1;
      while (static_cast<double>(time) / 1e9 > kTimeBounds[bucket]) --time;
      longest[bucket] = time;
    }
    return longest;
  }();
  /// The longest time in each of this histogram's own buckets.
  static constexpr auto kLongest = [] {
    std::array<Nanos, TimeDistribution::kBuckets> own{};
    for (std::size_t bucket = 0; bucket < own.size(); ++bucket) {
      own[bucket] = static_cast<Nanos>(TimeDistribution::longest_in(bucket));
    }
    std::array<Nanos, own.size() + kExported.size()> both{};
    std::ranges::merge(own, kExported, both.begin());
    return both;
  }();
  /// Where to begin the search for a time, by its bucket in a TimeDistribution.
  static constexpr auto kFirstBuckets = [] {
    std::array<std::uint16_t, TimeDistribution::kBuckets> first{};
    for (std::size_t bucket = 1; bucket < first.size(); ++bucket) {
      first[bucket] = first[bucket - 1];
      while (kLongest[first[bucket]] < static_cast<Nanos>(TimeDistribution::shortest_in(bucket))) {
        ++first[bucket];
      }
    }
    return first;
  }();

  [[nodiscard]] double sum() const noexcept {
    return std::bit_cast<double>(sum_.load(std::memory_order_relaxed));
  }

  // A double, since the waits of a large backlog overflow 64 bits of nanoseconds.
  Atomic<std::uint64_t> sum_{0};
  std::array<Atomic<std::uint64_t>, kLongest.size()> counts_{};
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
  Histogram lateness;  // Written only by the thread that fires timers.
};

}  // namespace reconq::detail
