// What a Backoff holds, and its arithmetic. Plain sequential code: Limiter keeps the state.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

#include <reconq/queue_options.hpp>

#include "base/ticks.hpp"

namespace reconq::detail {

/// An expression in postfix order: a step's operand is the step before it.
struct BackoffPolicy {
  struct Exponential {
    Nanos base;
    Nanos cap;
  };
  struct FastSlow {
    Nanos fast;
    Nanos slow;
    std::uint32_t fast_attempts;
  };
  struct Bucket {
    DispatchRate rate;
  };
  struct Custom {
    std::function<std::chrono::nanoseconds(std::uint32_t)> delay;
  };
  struct Max {
    std::size_t second_size;  // The first operand ends this many steps before the second does.
  };
  struct Cap {
    Nanos cap;
  };
  struct Jitter {
    double fraction;
    std::uint64_t seed;
  };
  using Step = std::variant<Exponential, FastSlow, Bucket, Custom, Max, Cap, Jitter>;

  std::vector<Step> steps;
};

/// min(base * 2^(failures - 1), cap), for failures from 1.
constexpr Nanos exponential_delay(Nanos base, Nanos cap, std::uint32_t failures) noexcept {
  const std::uint32_t doublings = std::min<std::uint32_t>(failures - 1, 63);
  return base > (cap >> doublings) ? cap : base << doublings;
}

/// Moves a positive `delay` by up to `fraction` of itself either way. "Never" stays never.
constexpr Nanos jittered(Nanos delay, double fraction, std::uint64_t random) noexcept {
  if (delay <= 0 || delay == kForever) return delay;
  const double unit = static_cast<double>(random >> 11U) * 0x1p-52 - 1;  // In [-1, 1).
  const double shift = static_cast<double>(delay) * fraction * unit;
  if (shift >= 0) return saturating_add(delay, static_cast<Nanos>(shift));
  return -shift >= static_cast<double>(delay) ? 0 : delay + static_cast<Nanos>(shift);
}

/// Raises a positive `floor` by up to `fraction` of itself.
constexpr Nanos jittered_up(Nanos floor, double fraction, std::uint64_t random) noexcept {
  constexpr std::uint64_t kUpperHalf = std::uint64_t{1} << 63U;
  return jittered(floor, fraction, kUpperHalf | random >> 1U);
}

}  // namespace reconq::detail
