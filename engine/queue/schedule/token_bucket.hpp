// The dispatch rate. Plain sequential code.
#pragma once

#include <algorithm>
#include <cmath>

#include <reconq/queue_options.hpp>

#include "timer/ticks.hpp"

namespace reconq::detail {

class TokenBucket {
 public:
  /// The rate must have been checked.
  explicit TokenBucket(const DispatchRate& rate) noexcept
      : interval_(static_cast<Nanos>(std::ceil(1e9 / rate.per_second))),
        slack_(interval_ * static_cast<Nanos>(rate.burst - 1)) {}

  [[nodiscard]] bool limits() const noexcept { return interval_ != 0; }
  /// When there is a token.
  [[nodiscard]] Nanos next() const noexcept { return full_at_ - slack_; }
  void take(Nanos now) noexcept { full_at_ = saturating_add(std::max(full_at_, now), interval_); }

 private:
  Nanos interval_;
  Nanos slack_;
  Nanos full_at_ = 0;
};

}  // namespace reconq::detail
