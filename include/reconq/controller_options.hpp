#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <reconq/queue_options.hpp>

namespace reconq {

struct ControllerOptions {
  /// Names the worker threads, for debuggers and top.
  std::string name{};
  /// How many keys run at once.
  std::size_t workers = 1;
  QueueOptions queue{};
  /// The worker slots in the arena, at most 4,096. Zero means `workers`.
  std::size_t max_workers = 0;
  /// How many TBB threads may join a reconciler's parallel_for, within TBB's own limit.
  std::size_t arena_helpers = 0;
};

enum class Shutdown : std::uint8_t {
  drain,           ///< Runs the ready keys, and fires stop tokens only at the timeout.
  finish_running,  ///< Drops the ready keys, and fires stop tokens at once.
};

}  // namespace reconq
