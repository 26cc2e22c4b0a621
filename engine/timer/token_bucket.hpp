// The token bucket of the dispatch rate and of Backoff::token_bucket. Any thread may call it, and
// it is lock-free. A caller that takes a token only once next() has passed needs a lock around
// both.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <reconq/queue_options.hpp>

#include "base/seam.hpp"
#include "base/ticks.hpp"

namespace reconq::detail {

/// The time between tokens. Fractions of a nanosecond carry over from token to token. If each
/// interval were rounded up, the third token at three a second would be due just past the second,
/// and so a whole tick late.
struct TokenInterval {
  /// The interval must be under 2^62 ns.
  static TokenInterval of(double per_second) noexcept {
    const long double exact = 1e9L / per_second;  // A double has too few bits for the fraction.
    return {static_cast<Nanos>(exact),
            static_cast<std::uint32_t>((exact - std::floor(exact)) * 0x1p32L)};
  }

  /// The interval that precedes the token with this number.
  [[nodiscard]] Nanos before(std::uint64_t token) const noexcept {
    return whole + (static_cast<std::uint32_t>(token * fraction) < fraction ? 1 : 0);
  }

  /// The longest time that this many consecutive tokens can take.
  [[nodiscard]] Nanos times(std::uint64_t tokens) const noexcept {
    __extension__ using Wide = unsigned __int128;
    const auto carried = static_cast<Nanos>(((Wide{fraction} * tokens) + UINT32_MAX) >> 32U);
    return (whole * static_cast<Nanos>(tokens)) + carried;
  }

  Nanos whole;
  std::uint32_t fraction;  ///< In units of 2^-32 ns.
};

class TokenBucket {
 public:
  /// The rate must have been checked.
  explicit TokenBucket(const DispatchRate& rate) noexcept
      : interval_(TokenInterval::of(rate.per_second)),
        slack_(interval_.times(rate.burst - 1)),
        depth_(interval_.times(rate.burst)) {}

  [[nodiscard]] bool limits() const noexcept { return depth_ != 0; }
  /// The time from which a token is available.
  [[nodiscard]] Nanos next() const noexcept {
    return full_at_.load(std::memory_order_relaxed) - slack_;
  }

  /// Takes a token, in advance if there is none, and returns how long it is until that one is due.
  Nanos take(Nanos now) noexcept {
    if (!limits()) return 0;
    const Nanos interval = next_interval();
    Nanos seen = full_at_.load(std::memory_order_relaxed);
    Nanos full_at = 0;
    do {  // Retries when another thread took a token.
      full_at = saturating_add(std::max(seen, now), interval);
    } while (!full_at_.compare_exchange_weak(seen, full_at, std::memory_order_relaxed,
                                             std::memory_order_relaxed));
    return full_at == kForever ? kForever : std::max<Nanos>(full_at - now - depth_, 0);
  }

 private:
  Nanos next_interval() noexcept {
    if (interval_.fraction == 0) return interval_.whole;
    return interval_.before(taken_.fetch_add(1, std::memory_order_relaxed) + 1);
  }

  TokenInterval interval_;
  Nanos slack_;  // How long a bucket with one token takes to fill.
  Nanos depth_;  // How long an empty bucket takes to fill.
  // Relaxed, since they publish nothing else.
  Atomic<std::uint64_t> taken_{0};  // Counted only if the interval has a fraction.
  Atomic<Nanos> full_at_{0};
};

}  // namespace reconq::detail
