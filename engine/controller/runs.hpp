// What a controller's runs share. Async runs keep it, so it may outlive the controller: after
// close(), a run that finishes only lets go of the engine. Any thread may call it.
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

  /// Makes room for one async run, waiting for it unless the worker goes off duty.
  bool reserve(const Consumer& worker) noexcept;
  /// Call after a generation of workers has ended.
  void wake_workers() noexcept;
  bool try_reserve() noexcept;
  void unreserve() noexcept;

  /// Hands a worker's handle to the async reconciler, in the room that was reserved.
  void launch(RunHandle& handle) noexcept;

  /// Waits for hooks in progress. No worker may be left.
  void close() noexcept;

  Engine& engine;
  Reconciler& reconciler;
  Reporter reporter;
  const std::size_t most_async_runs;
  ActiveRuns active_runs;

 private:
  friend class OpenRun;

  /// If true, the reconciler stays until leave_hooks().
  bool enter_hooks() noexcept;
  void leave_hooks() noexcept;

  std::mutex mutex_;  // Owns the fields below.
  std::condition_variable has_room_;
  std::condition_variable hooks_done_;
  std::size_t room_;
  std::size_t in_hooks_ = 0;
  bool closed_ = false;
};

}  // namespace reconq::detail
