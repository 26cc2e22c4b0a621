// The state that a controller's runs share. Async runs keep it alive, so it may outlive the
// controller: after close(), a run that finishes only releases the engine. Any thread may call it.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>

#include "controller/active_runs.hpp"
#include "controller/reporter.hpp"
#include "queue/get.hpp"

namespace reconq::detail {

class Runs : public std::enable_shared_from_this<Runs> {
 public:
  Runs(Engine& shared_engine, Reconciler& user_code, const ControllerOptions& options,
       std::stop_token shutdown);

  /// Reserves up to `most` places under the limit on runs in flight, and returns how many. With a
  /// `worker`, it waits for a place until that worker goes off duty.
  std::size_t reserve(std::size_t most, const Consumer* worker) noexcept;
  void unreserve(std::size_t count) noexcept;
  /// Call after a generation of workers has ended (see WorkerGate).
  void wake_workers() noexcept;

  /// Call before running hooks for a run that ends away from its worker. If it returns true, the
  /// reconciler stays alive until leave_hooks().
  bool enter_hooks() noexcept;
  void leave_hooks() noexcept;

  /// Waits for hooks in progress. No worker may be left.
  void close() noexcept;

  Engine& engine;
  Reconciler& reconciler;
  Reporter reporter;
  const std::size_t most_async_runs;
  const std::size_t batch_size;
  const Nanos linger;
  /// Only one worker at a time fills a batch that may wait for more keys. Otherwise the workers
  /// would split the keys between them.
  std::mutex filling;
  ActiveRuns active_runs;

 private:
  std::mutex mutex_;  // Guards the fields below.
  std::condition_variable has_room_;
  std::condition_variable hooks_done_;
  std::size_t room_;
  std::size_t in_hooks_ = 0;
  bool ran_out_ = false;  // Set when a poll or a waiting batch has found no room.
  bool closed_ = false;
};

}  // namespace reconq::detail
