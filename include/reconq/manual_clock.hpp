#pragma once

#include <chrono>
#include <memory>

#include <reconq/duration.hpp>

namespace reconq {

namespace detail {
class ManualTime;
class Clock;
}  // namespace detail

/// A clock for tests, which moves only when you call advance(). With Controller::run_ready, it runs
/// the production code with no threads and no waiting:
///
///   reconq::ManualClock clock;
///   reconq::Controller<int> controller(fails_once, {.queue = {.clock = &clock}});
///   controller.add(7);
///   controller.run_ready();  // Runs 7, which fails.
///   clock.advance(5ms);      // The retry is ready.
///   controller.run_ready();  // Runs 7 again.
///
/// Any thread may call it, and any number of queues may share it. A queue on this clock has no
/// housekeeping thread: advance() fires its timers and frees its memory. The timeouts of get_for,
/// wait_settled, wait_idle and shutdown are always real time.
class ManualClock {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  ManualClock();
  ManualClock(const ManualClock&) = delete;
  ManualClock& operator=(const ManualClock&) = delete;
  ~ManualClock();

  /// Moves the clock forward. On return, every key now due is ready, in deadline order. A negative
  /// step throws std::invalid_argument.
  void advance(Duration step);

  /// Starts at time_point{}.
  [[nodiscard]] time_point now() const noexcept;

 private:
  friend class detail::Clock;

  std::shared_ptr<detail::ManualTime> time_;
};

}  // namespace reconq
