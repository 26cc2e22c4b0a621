#include "driver/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <system_error>

namespace reconq::replay {
namespace {

struct Unit {
  std::string_view name;
  double nanoseconds;
};

template <class T>
std::optional<T> parse_all(std::string_view text) noexcept {
  T value{};
  const char* begin = text.data();
  const auto [end, error] = std::from_chars(begin, begin + text.size(), value);
  if (error != std::errc() || end != begin + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::uint64_t> parse_whole(std::string_view text) noexcept {
  return parse_all<std::uint64_t>(text);
}

std::optional<double> parse_real(std::string_view text) noexcept {
  const std::optional<double> value = parse_all<double>(text);
  if (!value || !std::isfinite(*value) || std::signbit(*value)) return std::nullopt;
  return value;
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) noexcept {
  // Go prints microseconds with a micro sign. "s" comes after the units that end in it.
  constexpr auto kUnits = std::to_array<Unit>(
      {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}});
  constexpr double kMaxNanoseconds = 24 * 3600e9;
  if (text == "0") return std::chrono::nanoseconds::zero();
  for (const Unit& unit : kUnits) {
    if (!text.ends_with(unit.name)) continue;
    text.remove_suffix(unit.name.size());
    const std::optional<double> count = parse_real(text);
    if (!count || *count * unit.nanoseconds > kMaxNanoseconds) break;
    return std::chrono::nanoseconds(std::llround(*count * unit.nanoseconds));
  }
  return std::nullopt;
}

std::string grouped(std::uint64_t value) {
  std::string text = std::to_string(value);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string fixed(double value, int decimals) {
  std::array<char, std::numeric_limits<double>::max_exponent10 + 32> buffer{};
  const auto result = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                                    std::chars_format::fixed, decimals);
  return {buffer.data(), result.ptr};
}

std::string readable(std::chrono::duration<double> time) {
  constexpr auto kUnits =
      std::to_array<Unit>({{"h", 3600e9}, {"min", 60e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}});
  const double nanoseconds = time.count() * 1e9;
  for (const Unit& unit : kUnits) {
    const double count = nanoseconds / unit.nanoseconds;
    if (count < 1) continue;
    const int decimals = static_cast<int>(count < 100) + static_cast<int>(count < 10);
    return fixed(count, decimals) + ' ' + std::string(unit.name);
  }
  return fixed(nanoseconds, 0) + " ns";
}

std::string mebibytes(std::uint64_t bytes) {
  return fixed(static_cast<double>(bytes) / (1024 * 1024), 1) + " MiB";
}

}  // namespace reconq::replay
