#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <reconq/duration.hpp>
#include <reconq/queue_options.hpp>

namespace reconq {

struct BatchOptions {
  /// The most runs in one call of the reconciler: from 1 to 65,536.
  std::size_t max_size = 256;
  /// The longest that a batch waits for more keys once it has its first, on the queue's clock.
  Duration linger{};
};

struct ControllerOptions {
  /// Names the controller in the log, and its worker threads.
  std::string name{};
  /// How many keys, or batches, run at once.
  std::size_t workers = 1;
  QueueOptions queue{};
  /// The worker slots in the arena, and the most that set_workers may ask for: at most 4,096. With
  /// zero the arena has `workers` slots, and workers beyond those get further arenas.
  std::size_t max_workers = 0;
  /// How many TBB threads may join a reconciler's parallel_for, within TBB's own limit.
  std::size_t arena_helpers = 0;
  /// A key that fails again after this many retries in a row is given up. Below max_failures.
  /// With a limit, a failure is counted only once the backoff of the one before it has passed.
  std::optional<std::uint32_t> max_retries{};
  /// A run's stop token fires once it has lasted this long. By default, never.
  Duration timeout = std::chrono::nanoseconds::max();
  /// For an async or a batch reconciler only: how many of its runs may be in flight. Unset means
  /// 1,024, or two full batches for each worker if that is more.
  std::optional<std::size_t> max_async_runs{};
  /// For a batch reconciler only.
  BatchOptions batch{};
};

enum class Shutdown : std::uint8_t {
  drain,           ///< Runs the ready keys, and fires stop tokens only at the timeout.
  finish_running,  ///< Drops the ready keys, and fires stop tokens at once.
};

}  // namespace reconq
