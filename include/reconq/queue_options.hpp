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

/// The kind of thread that on_thread_start runs on. The housekeeper is the queue's background
/// thread, which fires timers and frees memory.
enum class ThreadRole : std::uint8_t { housekeeper, worker };

/// Who fires timers, frees memory and, in a controller, runs keys.
enum class Driver : std::uint8_t {
  threads,  ///< Threads of reconq's own.
  caller,   ///< Your event loop, which calls poll() whenever fd() is readable.
};

/// What an add does to a key that is backing off.
enum class DuringBackoff : std::uint8_t {
  run_now,  ///< The key runs at once, as in client-go.
  /// The add merges into the retry, so the key waits out its backoff. The same goes for adds that
  /// came during the run that failed.
  wait,
};

/// Turns a burst of adds into one run, by waiting until the adds stop. It applies to adds with no
/// delay, unless the key is already ready or already due to run again.
struct Debounce {
  /// The key runs once it has had no add for this long. Zero turns debounce off.
  Duration quiet{};
  /// The key runs at the latest this long after the first add of the burst. It needs `quiet`, and
  /// must be at least that long. Zero means ten times `quiet`.
  Duration max_wait{};
};

/// Limits on concurrent runs, each at least 1. A run counts against the priority at which it
/// started.
struct RunCaps {
  std::size_t low = std::numeric_limits<std::size_t>::max();
  std::size_t normal = std::numeric_limits<std::size_t>::max();
  std::size_t high = std::numeric_limits<std::size_t>::max();
  /// For each tenant, over all priorities. Keys with no tenant are exempt.
  std::size_t tenant = std::numeric_limits<std::size_t>::max();
};

/// Limits how fast runs start, over all keys, with a token bucket. By default there is no limit.
/// `per_second` must be positive. `burst` must be at least 1, and refill within a century.
struct DispatchRate {
  double per_second = std::numeric_limits<double>::infinity();
  std::size_t burst = 1;
};

struct QueueOptions {
  /// How many live keys to expect. It is only a hint for the initial size of the hash table.
  std::size_t expected_keys = 0;
  /// The most live keys, at least 1. At the limit, adding a new key returns Added::full, but adding
  /// a live key never does. Concurrent adds may overshoot it by one key each. A key counts until
  /// the call that ends it returns, so an add that races with that call may get Added::full, even
  /// for the same key.
  std::size_t max_keys = std::numeric_limits<std::size_t>::max();
  /// The wait before a failed key is retried: by default 5 ms, doubling to 1,000 s.
  Backoff backoff = Backoff::exponential(detail::kDefaultBackoffBase, detail::kDefaultBackoffCap);
  PendingDelay pending_delay = PendingDelay::keep;
  /// A clock for tests. Null means the steady clock.
  ManualClock* clock = nullptr;
  /// The timer resolution: delays round up to it. From 100 microseconds to 1 hour.
  Duration tick = std::chrono::microseconds(100);
  /// How long a waiting consumer spins before it sleeps. By default it does not spin. See
  /// docs/low-latency.md.
  Duration spin = std::chrono::nanoseconds::zero();
  /// A key that has only a failure count left loses it after this long, which must be positive.
  /// With `hours::max()` it never does, as in client-go.
  Duration forget_after = std::chrono::hours(1);
  /// Runs first on each worker and on the housekeeper, for example to set CPU affinity or thread
  /// priority. It must not call the controller. If it throws, so does the call that started the
  /// thread.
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
  /// With Driver::caller, reconq starts no thread. See docs/event-loops.md.
  Driver driver = Driver::threads;
  /// The wait between runs during an outage (see Result::unavailable): by default 10 ms, doubling
  /// to 1 s.
  Backoff outage_backoff =
      Backoff::exponential(std::chrono::milliseconds(10), std::chrono::seconds(1));
};

}  // namespace reconq
