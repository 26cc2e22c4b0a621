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

  /// Does work until the steady clock reaches `end`. During shutdown, the poll that finds the queue
  /// settled or the timeout passed also completes the shutdown.
  std::size_t poll(Nanos end);

  /// Call once shutdown has begun, so that the loop wakes to end it.
  void follow_shutdown() noexcept;
  /// Polls until shutdown has ended or its timeout has passed. The loop may be polling too.
  void poll_to_the_end();

  /// Ends the runs of a batch that is still waiting for more keys. The controller's destructor
  /// calls it.
  void close() noexcept;

 private:
  // The caller of these must hold the mutex.
  std::size_t poll_locked(Nanos end);
  /// Sets the alarm for when the batch stops waiting for more keys. Returns whether the alarm
  /// changed.
  bool plan_linger() noexcept;

  Runs& runs_;
  Engine& engine_;
  ShutdownCoordinator& shutdown_;
  // Counts polls that wait for the mutex. seq_cst: a caller of shutdown that sees one is woken when
  // that poll ends.
  Atomic<std::uint32_t> waiting_polls_{0};
  std::mutex mutex_;
  Nanos next_work_ = kForever;  // When housekeeping is next due.
  FastClock clock_{seam::cycles_never_stop()};
  std::optional<Batch> batch_;
};

}  // namespace reconq::detail
