#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <reconq/duration.hpp>
#include <reconq/queue_options.hpp>

namespace reconq {

/// How a batch reconciler's keys are grouped. See docs/batches.md.
struct BatchOptions {
  /// The most runs in one call of the reconciler: from 1 to 65,536.
  std::size_t max_size = 256;
  /// The longest that a batch waits for more keys once it has its first, on the queue's clock. By
  /// default it does not wait.
  Duration linger{};
};

struct ControllerOptions {
  /// Names the controller in the log, and its worker threads.
  std::string name{};
  /// How many keys, or batches, run at once: from 1 to 4,096, and 1 with Driver::caller. All
  /// workers may block at the same time, even on one core.
  std::size_t workers = 1;
  QueueOptions queue{};
  /// The upper limit for set_workers, and the number of worker slots in the controller's oneTBB
  /// arena: from `workers` to 4,096. Zero means unset: the arena has `workers` slots, and workers
  /// that are added later get further arenas.
  std::size_t max_workers = 0;
  /// How many TBB threads may join a reconciler's parallel_for, within TBB's own limit. At most
  /// 4,096.
  std::size_t arena_helpers = 0;
  /// Gives up on a key that fails again after this many retries in a row. It must be below
  /// max_failures. Unset, keys are retried forever. When it is set, a failure counts only if the
  /// previous failure's backoff has passed, so frequent adds cannot use up the retries.
  std::optional<std::uint32_t> max_retries{};
  /// A run's stop token fires once it has lasted this long. It must be positive. By default there
  /// is no timeout.
  Duration timeout = std::chrono::nanoseconds::max();
  /// For an async or a batch reconciler only: how many of its runs may be in flight, at least 1.
  /// Unset means 1,024, or two full batches for each worker if that is more.
  std::optional<std::size_t> max_async_runs{};
  /// For a batch reconciler only.
  BatchOptions batch{};
};

/// What Controller::shutdown does with ready keys and with runs in progress.
enum class Shutdown : std::uint8_t {
  drain,           ///< Runs the ready keys until the timeout, and then fires stop tokens.
  finish_running,  ///< Drops the ready keys, and fires stop tokens at once.
};

}  // namespace reconq
