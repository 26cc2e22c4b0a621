// The delay that Result::retry or Result::after asks for. A CAS loop may ask many times, and gets
// the same delay for the same failure count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>

#include <reconq/result.hpp>

#include "timer/limiter.hpp"

namespace reconq::detail {

class RunDelay {
 public:
  static bool is_asked_by(const Outcome& outcome) noexcept {
    return outcome.kind != Outcome::Kind::done && outcome.kind != Outcome::Kind::give_up;
  }

  /// `random` is for the Result's jitter. What a custom backoff throws goes to `error`.
  RunDelay(const Outcome& outcome, Nanos time, Limiter& limiter, std::uint64_t random,
           std::exception_ptr& error) noexcept
      : now(time), outcome_(outcome), random_(random), backoff_(limiter, time, &error) {
    if (const Nanos least = outcome.not_before.nanoseconds().count(); least > 0) {
      floor_ = std::max(jittered_up(least, outcome.jitter, random),
                        is_retry() ? limiter.spread(least) : least);
    }
  }

  /// Makes the delay positive, for a closed queue, which must not run the key again.
  void forbid_zero() noexcept { floor_ = std::max<Nanos>(floor_, 1); }

  [[nodiscard]] bool is_retry() const noexcept { return outcome_.kind == Outcome::Kind::retry; }
  /// Result::not_before, with its jitter, or 0.
  [[nodiscard]] Nanos floor() const noexcept { return floor_; }

  /// Returns the delay. `failures` includes this run's failure.
  Nanos after(std::uint32_t failures) noexcept {
    Nanos wait = is_retry() ? backoff_.delay(failures) : outcome_.delay.nanoseconds().count();
    if (outcome_.jitter != 0) wait = jittered(wait, outcome_.jitter, random_);
    return std::max(wait, floor_);
  }

  const Nanos now;
  /// Set if the outcome was made to replace a Result::unavailable.
  bool for_outage = false;

 private:
  const Outcome& outcome_;
  std::uint64_t random_;
  Nanos floor_ = 0;
  Limiter::Draw backoff_;
};

}  // namespace reconq::detail
