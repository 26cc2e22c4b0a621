// Numbers as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace reconq::replay {

/// Decimal digits and nothing else. Nothing on overflow.
[[nodiscard]] std::optional<std::uint64_t> parse_whole(std::string_view text) noexcept;
/// A finite number that is not negative.
[[nodiscard]] std::optional<double> parse_real(std::string_view text) noexcept;
/// A number and a unit, or a plain 0, up to 24 hours. Rounds to the nearest nanosecond.
[[nodiscard]] std::optional<std::chrono::nanoseconds> parse_duration(
    std::string_view text) noexcept;

/// Such as "3,885,000".
[[nodiscard]] std::string grouped(std::uint64_t value);
/// With a full stop, whatever the locale.
[[nodiscard]] std::string fixed(double value, int decimals);
/// Such as "1.25 ms".
[[nodiscard]] std::string readable(std::chrono::duration<double> time);
/// Such as "12.5 MiB".
[[nodiscard]] std::string mebibytes(std::uint64_t bytes);

}  // namespace reconq::replay
