#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace reconq {

/// The result of an add.
enum class Added : std::uint8_t {
  queued,  ///< The add scheduled a new run, or for a delayed add a new delay.
  merged,  ///< That run or delay was already scheduled.
  full,    ///< Refused: the key is not live, and the queue has max_keys live keys.
  closed,  ///< Refused: the queue is shut down.
};

/// Failure counts stop rising here.
inline constexpr std::uint32_t max_failures = 4095;

/// A queue's gauges and counters. They are exact whenever no other call is in progress. A key can
/// count in more than one gauge.
struct Stats {
  std::size_t ready = 0;         ///< Keys waiting for a consumer.
  std::size_t delayed = 0;       ///< Keys with a pending delay, backoff or debounce.
  std::size_t running = 0;       ///< Open claims.
  std::size_t tracked_keys = 0;  ///< Live keys: ready, delayed, running or with a failure count.

  std::uint64_t queued = 0;       ///< Adds that returned Added::queued.
  std::uint64_t merged = 0;       ///< Adds that returned Added::merged.
  std::uint64_t refused = 0;      ///< Adds that returned Added::full or Added::closed.
  std::uint64_t runs = 0;         ///< Runs started.
  std::uint64_t retries = 0;      ///< Failures counted, by Result::retry or add_rate_limited.
  std::uint64_t cancelled = 0;    ///< Calls to cancel that found a live key.
  std::uint64_t exceptions = 0;   ///< Exceptions from a reconciler or a hook, except kube::Error.
  std::uint64_t superseded = 0;   ///< Runs that an add asked to stop.
  std::uint64_t timeouts = 0;     ///< Runs that lasted past ControllerOptions::timeout.
  std::uint64_t unavailable = 0;  ///< Runs that ended with Result::unavailable.

  /// The queue starts one run at a time, because of Result::unavailable.
  bool in_outage = false;
  /// How long the oldest ready key has been ready. Without QueueOptions::measure_times it is an
  /// estimate that may be too low: see docs/on-call.md.
  std::chrono::nanoseconds oldest_ready{};
};

}  // namespace reconq
