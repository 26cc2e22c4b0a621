#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace reconq::replay {

/// An open-loop schedule: event n is due n / rate seconds after the first, however late those
/// before it were.
class Pacer {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit Pacer(double events_per_second) : seconds_per_event_(1 / events_per_second) {}

  /// When the next event is due.
  TimePoint next(TimePoint now) noexcept {
    if (count_ == 0) first_ = now;
    const std::chrono::duration<double> offset(static_cast<double>(count_++) * seconds_per_event_);
    const TimePoint due = first_ + std::chrono::round<TimePoint::duration>(offset);
    max_lag_ = std::max(max_lag_, now - due);
    return due;
  }

  /// The most by which an event was overdue when its turn came.
  [[nodiscard]] std::chrono::nanoseconds max_lag() const noexcept { return max_lag_; }

 private:
  double seconds_per_event_;
  std::uint64_t count_ = 0;
  TimePoint first_;
  TimePoint::duration max_lag_{};
};

}  // namespace reconq::replay
