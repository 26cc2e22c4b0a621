#pragma once

#include <chrono>
#include <memory>

#include <reconq/duration.hpp>

namespace reconq {

namespace detail {
class ManualTime;
class Clock;
}  // namespace detail

/// A clock that moves only when told to, for testing on the production code.
///
/// Any thread may call it, and any number of queues may share it. A queue on this clock has no
/// housekeeping thread: advance() fires its timers and frees its memory.
class ManualClock {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  ManualClock();
  ManualClock(const ManualClock&) = delete;
  ManualClock& operator=(const ManualClock&) = delete;
  ~ManualClock();

  /// On return, every key now due is ready, in deadline order. A negative step throws
  /// std::invalid_argument.
  void advance(Duration step);

  /// Starts at time_point{}.
  [[nodiscard]] time_point now() const noexcept;

 private:
  friend class detail::Clock;

  std::shared_ptr<detail::ManualTime> time_;
};

}  // namespace reconq
