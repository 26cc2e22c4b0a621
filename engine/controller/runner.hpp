// Runs the user's code for one key at a time, on the thread that owns this object.
#pragma once

#include <cstddef>

#include "controller/reentrancy_guard.hpp"
#include "controller/runs.hpp"

namespace reconq::detail {

class Runner {
 public:
  explicit Runner(Runs& runs) noexcept;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Runs keys as they come, until the worker goes off duty.
  void work(const Consumer& worker) noexcept;
  /// Runs the keys that are ready now, and returns how many.
  std::size_t run_ready();

 private:
  /// Reconciles a worker's handle, and ends its run whatever the user's code does.
  void run(RunHandle& handle) noexcept;
  Result reconcile(const RunHandle& handle) noexcept;

  Runs& runs_;
  Engine& engine_;
  const bool async_;
  RunGuard inside_;
  RunSlot slot_;
};

}  // namespace reconq::detail
