// The time between a bucket's tokens.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/ticks.hpp"

namespace reconq::detail {

/// The fractions of a nanosecond are carried from token to token. Were each interval rounded up,
/// the third token at three a second would be due just past the second, and so a whole tick late.
struct TokenInterval {
  /// The interval must be under 2^62 ns.
  static TokenInterval of(double per_second) noexcept {
    const long double exact = 1e9L / per_second;  // A double has too few bits for the fraction.
    return {static_cast<Nanos>(exact),
            static_cast<std::uint32_t>((exact - std::floor(exact)) * 0x1p32L)};
  }

  /// That of the token with this number.
  [[nodiscard]] Nanos before(std::uint64_t token) const noexcept {
    return whole + (static_cast<std::uint32_t>(token * fraction) < fraction ? 1 : 0);
  }

  /// The most that so many tokens in a row take.
  [[nodiscard]] Nanos times(std::uint64_t tokens) const noexcept {
    __extension__ using Wide = unsigned __int128;
    const auto carried = static_cast<Nanos>(((Wide{fraction} * tokens) + UINT32_MAX) >> 32U);
    return (whole * static_cast<Nanos>(tokens)) + carried;
  }

  Nanos whole;
  std::uint32_t fraction;  ///< In units of 2^-32 ns.
};

}  // namespace reconq::detail
