// Runs the user's code for one key at a time, on the thread that owns this object.
#pragma once

#include <cstddef>
#include <stop_token>

#include "controller/inside.hpp"
#include "controller/runs.hpp"

namespace reconq::detail {

class Runner {
 public:
  explicit Runner(Runs& runs) noexcept;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Runs keys as they come, until `shift` fires.
  void work(const std::stop_token& shift) noexcept;
  /// Runs the keys that are ready now, and returns how many.
  std::size_t run_ready();

 private:
  /// Reconciles a worker's lease, and ends its run whatever the user's code does.
  void run(Lease& lease) noexcept;
  Result reconcile(const Lease& lease) noexcept;

  Runs& runs_;
  Engine& engine_;
  const bool async_;
  InsideRun inside_;
  RunSlot slot_;
};

}  // namespace reconq::detail
