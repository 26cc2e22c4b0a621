// Stands in front of clock_gettime and the engine's futex waits, so that this process alone sees
// the clocks jump.
#pragma once

#include <chrono>
#include <cstdint>

namespace reconq::stress::faults {

/// While one lives the clocks may jump, and when it goes they jump back. So every queue that is
/// made during its life must go first.
class TimeWarp {
 public:
  TimeWarp() noexcept;
  TimeWarp(const TimeWarp&) = delete;
  TimeWarp& operator=(const TimeWarp&) = delete;
  ~TimeWarp();

  /// As in the kernel, a wait ends if its deadline is passed, and no other does.
  static void jump_steady(std::chrono::nanoseconds step) noexcept;
  static void jump_wall(std::chrono::nanoseconds step) noexcept;
};

/// The steady clock without its jumps.
std::chrono::nanoseconds true_time() noexcept;

/// Threads that are in one of the engine's futex waits.
int sleepers() noexcept;

}  // namespace reconq::stress::faults
