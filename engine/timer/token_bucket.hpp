// The dispatch rate. Plain sequential code.
#pragma once

#include <algorithm>
#include <cstdint>

#include <reconq/queue_options.hpp>

#include "base/ticks.hpp"
#include "timer/token_interval.hpp"

namespace reconq::detail {

class TokenBucket {
 public:
  /// The rate must have been checked.
  explicit TokenBucket(const DispatchRate& rate) noexcept
      : interval_(TokenInterval::of(rate.per_second)),
        slack_(interval_.times(rate.burst - 1)),
        limits_(interval_.times(1) != 0) {}

  [[nodiscard]] bool limits() const noexcept { return limits_; }
  /// When there is a token.
  [[nodiscard]] Nanos next() const noexcept { return full_at_ - slack_; }
  void take(Nanos now) noexcept {
    if (limits_) full_at_ = saturating_add(std::max(full_at_, now), interval_.before(++taken_));
  }

 private:
  TokenInterval interval_;
  Nanos slack_;
  bool limits_;
  std::uint64_t taken_ = 0;
  Nanos full_at_ = 0;
};

}  // namespace reconq::detail
