#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

#include <reconq/add_options.hpp>
#include <reconq/backoff.hpp>
#include <reconq/duration.hpp>
#include <reconq/manual_clock.hpp>

namespace reconq {

/// What the start of a run does to the key's pending delay.
enum class PendingDelay : std::uint8_t {
  keep,   ///< The delay still fires, as in client-go.
  clear,  ///< The delay is dropped.
};

enum class ThreadRole : std::uint8_t { housekeeper, worker };

/// Who fires timers, frees memory and, in a controller, runs keys.
enum class Driver : std::uint8_t {
  threads,  ///< Threads of reconq's own.
  caller,   ///< Your event loop, which calls poll() whenever fd() is readable.
};

/// What an add does to a key that is backing off.
enum class DuringBackoff : std::uint8_t {
  run_now,  ///< The key runs at once, as in client-go.
  wait,     ///< The add merges into the retry, as do adds during the run that fails.
};

/// Holds back an add that has no delay, unless the key is already ready or owed a run.
struct Debounce {
  /// The key runs once it has had no add for this long. Zero turns debounce off.
  Duration quiet{};
  /// Or this long after the first add that was held back. Zero means ten times `quiet`.
  Duration max_wait{};
};

/// The most runs in flight. A run counts against the priority at which it started.
struct RunCaps {
  std::size_t low = std::numeric_limits<std::size_t>::max();
  std::size_t normal = std::numeric_limits<std::size_t>::max();
  std::size_t high = std::numeric_limits<std::size_t>::max();
  /// For each tenant, over all priorities. Keys with no tenant are exempt.
  std::size_t tenant = std::numeric_limits<std::size_t>::max();
};

/// A token bucket on the start of runs, over all keys.
struct DispatchRate {
  double per_second = std::numeric_limits<double>::infinity();
  std::size_t burst = 1;
};

struct QueueOptions {
  /// A hint for the first size of the index.
  std::size_t expected_keys = 0;
  /// Bounds live keys: past it, a new key gets Added::full. A live key never does. Exact from one
  /// thread; may overshoot by the number of concurrent adds. A key holds its place until the call
  /// that ends it returns.
  std::size_t max_keys = std::numeric_limits<std::size_t>::max();
  /// By default 5 ms, doubling to 1,000 s.
  Backoff backoff = Backoff::exponential(detail::kDefaultBackoffBase, detail::kDefaultBackoffCap);
  PendingDelay pending_delay = PendingDelay::keep;
  /// Null means the steady clock.
  ManualClock* clock = nullptr;
  /// Delays round up to this. From 100 microseconds to 1 hour.
  Duration tick = std::chrono::microseconds(100);
  /// How long a waiting consumer spins before it sleeps.
  Duration spin = std::chrono::nanoseconds::zero();
  /// A key that has only a failure count left loses it after this long. With
  /// `hours::max()` it never does, as in client-go.
  Duration forget_after = std::chrono::hours(1);
  /// Runs first on each worker and on the housekeeper, for affinity and priority. If it throws, so
  /// does the call that started the thread.
  std::function<void(ThreadRole role, std::size_t index)> on_thread_start{};
  DuringBackoff during_backoff = DuringBackoff::run_now;
  Debounce debounce{};
  /// A key starts only if no key of a higher priority can, so low ones may starve.
  bool strict_priority = false;
  RunCaps max_running{};
  DispatchRate dispatch_rate{};
  /// Times each key's wait and run, and each timer, for `latencies` and the metrics. Metrics::add
  /// turns that on too.
  bool measure_times = false;
  Driver driver = Driver::threads;
  /// Spaces the runs of an outage: see Result::unavailable.
  Backoff outage_backoff =
      Backoff::exponential(std::chrono::milliseconds(10), std::chrono::seconds(1));
};

}  // namespace reconq
