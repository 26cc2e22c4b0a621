#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>
#include <ratio>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace reconq {

/// Any std::chrono duration, converted without overflow.
///
/// A value beyond about 292 years saturates, and a positive value stays positive however small.
/// NaN throws std::invalid_argument.
class Duration {
 public:
  constexpr Duration() noexcept = default;

  template <class Rep, class Period>
  // NOLINTNEXTLINE(google-explicit-constructor): converting is this type's purpose.
  constexpr Duration(std::chrono::duration<Rep, Period> value) : count_(to_nanoseconds(value)) {}

  [[nodiscard]] constexpr std::chrono::nanoseconds nanoseconds() const noexcept {
    return std::chrono::nanoseconds(count_);
  }

  friend constexpr std::strong_ordering operator<=>(Duration, Duration) noexcept = default;

 private:
  static constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

  template <class Rep, class Period>
  static constexpr std::int64_t to_nanoseconds(std::chrono::duration<Rep, Period> value) {
    if constexpr (std::is_integral_v<Rep> && sizeof(Rep) <= sizeof(std::int64_t) &&
                  std::nano::den % Period::den == 0 && Period::num <= kMax / std::nano::den) {
      constexpr std::int64_t scale = Period::num * (std::nano::den / Period::den);
      if (std::cmp_greater(value.count(), kMax / scale)) return kMax;
      if (std::cmp_less(value.count(), -kMax / scale)) return -kMax;
      return static_cast<std::int64_t>(value.count()) * scale;
    } else {
      const long double exact =
          static_cast<long double>(value.count()) * Period::num * std::nano::den / Period::den;
      if (exact >= static_cast<long double>(kMax)) return kMax;
      if (exact <= -static_cast<long double>(kMax)) return -kMax;
      if (exact <= 0) return static_cast<std::int64_t>(exact);
      if (!(exact > 0)) throw std::invalid_argument("reconq: a duration is NaN");
      // Floating-point values round to nearest: the double 0.1 is a hair over 100 ms, and
      // rounding it up would cost a whole tick.
      const auto whole = static_cast<std::int64_t>(exact);
      const long double rest = exact - static_cast<long double>(whole);
      const bool up = std::is_floating_point_v<Rep> ? rest >= 0.5L : rest > 0;
      return whole + (up || whole == 0 ? 1 : 0);
    }
  }

  std::int64_t count_ = 0;
};

}  // namespace reconq
