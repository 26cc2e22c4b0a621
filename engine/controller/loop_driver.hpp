// Drives a controller from the caller's event loop, for Driver::caller. Any thread may call it, and
// polls take turns under a mutex.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "controller/batch.hpp"
#include "controller/shutdown_coordinator.hpp"

namespace reconq::detail {

class LoopDriver {
 public:
  LoopDriver(Runs& runs, ShutdownCoordinator& shutdown) noexcept;

  /// Once shutdown has begun, the poll that finds the queue settled, or the timeout past, ends it.
  std::size_t poll(Nanos end);

  /// Call once shutdown has begun, so that the loop wakes to end it.
  void follow_shutdown() noexcept;
  /// Polls until shutdown has ended or its timeout has passed. The loop may be polling too.
  void poll_to_the_end();

  /// For the destructor: ends the runs of a batch that lingers.
  void close() noexcept;

 private:
  // Under the mutex.
  std::size_t poll_locked(Nanos end);
  /// Returns whether it changed the alarm.
  bool plan_linger() noexcept;

  Runs& runs_;
  Engine& engine_;
  ShutdownCoordinator& shutdown_;
  // seq_cst: a caller of shutdown that sees one is woken by that poll's end.
  Atomic<std::uint32_t> waiting_polls_{0};
  std::mutex mutex_;
  Nanos next_work_ = kForever;  // Of housekeeping.
  FastClock clock_{seam::cycles_never_stop()};
  std::optional<Batch> batch_;
};

}  // namespace reconq::detail
