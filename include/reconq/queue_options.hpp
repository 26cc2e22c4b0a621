#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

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

struct QueueOptions {
  /// A hint for the first size of the index.
  std::size_t expected_keys = 0;
  /// Bounds live keys: past it, a new key gets Added::full. A live key never does. Exact from one
  /// thread; may overshoot by the number of concurrent adds.
  std::size_t max_keys = std::numeric_limits<std::size_t>::max();
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(5), std::chrono::seconds(1000));
  PendingDelay pending_delay = PendingDelay::keep;
  /// Null means the steady clock.
  ManualClock* clock = nullptr;
  /// Delays round up to this. From 100 microseconds to 1 hour.
  Duration tick = std::chrono::milliseconds(1);
  /// How long a waiting consumer spins before it sleeps.
  Duration spin = std::chrono::nanoseconds::zero();
  /// A key that has only a failure count left loses it after this long. By default, never.
  Duration forget_after = std::chrono::nanoseconds::max();
  /// Runs first on each of reconq's threads, for affinity and priority. If it throws, so does the
  /// call that started the thread.
  std::function<void(ThreadRole role, std::size_t index)> on_thread_start{};
};

/// Options of one add. It has no fields.
struct AddOptions {};

}  // namespace reconq
