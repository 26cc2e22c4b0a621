// Threads of our own that work inside a oneTBB arena. Calls must not overlap.
//
// TBB's own threads would not do: there are only as many as cores, less one, whatever an arena asks
// for, and raising that limit changes it for the whole process. Ours fill slots that the arena
// reserves for them, so all of them run even when they block, and a reconciler's parallel_for stays
// in the arena.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <reconq/controller_options.hpp>

namespace reconq::detail {

class WorkerPool {
 public:
  /// Throws std::invalid_argument for bad options.
  explicit WorkerPool(const ControllerOptions& options);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  [[nodiscard]] std::size_t most_workers() const noexcept;

  /// Starts threads until there are `workers`, and runs `loop` once on each new one: on all of
  /// them, or, if this throws, on none.
  void grow(std::size_t workers, const std::function<void()>& loop);

  /// Whether this is a TBB thread that is helping in the arena. Any thread may ask.
  [[nodiscard]] bool on_helper() const noexcept;

  /// Waits for every loop to return.
  void join() noexcept { join_from(0); }

 private:
  struct Arena;

  Arena& arena_for(std::size_t index, std::size_t workers);
  void join_from(std::size_t index) noexcept;

  ControllerOptions options_;
  std::uint64_t id_;
  std::vector<std::unique_ptr<Arena>> arenas_;
  std::vector<std::thread> threads_;
};

}  // namespace reconq::detail
