// Time arithmetic. It saturates, so that a huge delay is late and never early.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace reconq::detail {

using Nanos = std::int64_t;
/// Whole ticks since the queue was made.
using Tick = std::uint64_t;

inline constexpr Nanos kForever = std::numeric_limits<Nanos>::max();
inline constexpr unsigned kTickBits = 46;
/// A deadline that the clock never reaches.
inline constexpr Tick kNever = (Tick{1} << kTickBits) - 1;

/// Both must be zero or more.
constexpr Nanos saturating_add(Nanos left, Nanos right) noexcept {
  return right > kForever - left ? kForever : left + right;
}

/// Converts between a clock's readings and ticks.
class TickScale {
 public:
  constexpr TickScale(Nanos origin, Nanos tick) noexcept : origin_(origin), tick_(tick) {}

  /// The last tick that has begun at `now`.
  [[nodiscard]] constexpr Tick floor(Nanos now) const noexcept {
    return std::min(static_cast<Tick>(now - origin_) / static_cast<Tick>(tick_), kNever - 1);
  }

  /// The first tick that begins at least `delay` after `now`. `delay` must be positive.
  [[nodiscard]] constexpr Tick deadline(Nanos now, Nanos delay) const noexcept {
    const Nanos due = saturating_add(now, delay);
    if (due == kForever) return kNever;
    return std::min(static_cast<Tick>(due - origin_ - 1) / static_cast<Tick>(tick_) + 1, kNever);
  }

  [[nodiscard]] constexpr Nanos start_of(Tick tick) const noexcept {
    if (tick >= kNever || static_cast<Nanos>(tick) > kForever / tick_) return kForever;
    return saturating_add(origin_, static_cast<Nanos>(tick) * tick_);
  }

  /// 0 if that tick has begun.
  [[nodiscard]] constexpr Nanos time_until(Tick tick, Nanos now) const noexcept {
    return std::max<Nanos>(start_of(tick) - now, 0);
  }

 private:
  Nanos origin_;
  Nanos tick_;
};

}  // namespace reconq::detail
