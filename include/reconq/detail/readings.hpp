// What the metrics exporter reads of a queue, a controller and a dispatcher, beyond their Stats.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <reconq/stats.hpp>

namespace reconq::detail {

/// In seconds: every bound of every histogram that is exported from these readings.
inline constexpr std::array kTimeBounds{
    1e-8, 1e-7, 1e-6, 9.999999999999999e-6, 1e-5, 9.999999999999999e-5, 1e-4, 2.5e-4, 5e-4,
    // From a millisecond.
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6,
    0.7, 0.8, 0.9, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0,
    10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 1e2, 1e3};

struct TimeHistogram {
  /// Of times above the bound before, up to and including its own. The last has the rest.
  std::array<std::uint64_t, kTimeBounds.size() + 1> counts{};
  double seconds = 0;
};

struct TimeReading {
  TimeHistogram waits;     ///< From ready to the start of the run.
  TimeHistogram runs;      ///< From the start of a run to its end.
  TimeHistogram lateness;  ///< From a timer's tick to its firing.
  /// The sum and the greatest of the ages of the runs in flight.
  double unfinished_seconds = 0;
  double longest_seconds = 0;
};

struct QueueReading {
  Stats stats;
  std::uint64_t readied = 0;  ///< How often a key has become ready.
  std::size_t bytes = 0;
  std::optional<TimeReading> times;
};

/// Runs that have ended, by their Result.
struct RunResults {
  std::uint64_t done = 0;
  std::uint64_t retry = 0;
  std::uint64_t after = 0;
  std::uint64_t unavailable = 0;
  std::uint64_t give_up = 0;
};

struct ControllerReading {
  RunResults results;
  std::size_t most_runs = 0;
  std::size_t running_workers = 0;
};

/// How long attempts took, on the dispatcher's clock.
struct CallHistogram {
  static constexpr std::size_t kBounds = 15;

  /// From 1 ms to 16.384 s.
  static constexpr std::chrono::milliseconds bound(std::size_t index) noexcept {
    return std::chrono::milliseconds(std::int64_t{1} << index);
  }

  /// Not cumulative: each attempt counts under the first bound that it did not exceed, or last.
  std::array<std::uint64_t, kBounds + 1> counts{};
  std::chrono::duration<double> sum{};
};

/// Of one type of call.
struct CallReading {
  std::string type{};
  std::size_t pending = 0;
  CallHistogram successes{};
  CallHistogram errors{};
  std::uint64_t overwritten = 0;
  std::uint64_t skipped = 0;
};

}  // namespace reconq::detail
