#include "kube/json/json_repair.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace reconq::detail::kube {
namespace {

constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";
constexpr std::string_view kNumberCharacters = "+-.0123456789Ee";
constexpr std::size_t kEscapeLength = 6;  // A backslash, a u and four digits.

template <class Integer>
bool reads_as(std::string_view digits) {
  Integer value = 0;
  return std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
}

bool overflows_double(std::string_view number) {
  double value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error != std::errc::result_out_of_range || end != number.end()) return false;
  // The number is out of range, so it either overflows or underflows. The position of its first
  // significant digit tells which.
  const std::string_view digits = number.substr(0, number.find_first_of("Ee"));
  std::string_view power = number.substr(std::min(digits.size() + 1, number.size()));
  if (power.starts_with('+')) power.remove_prefix(1);
  std::int64_t exponent = 0;
  if (std::from_chars(power.begin(), power.end(), exponent).ec == std::errc::result_out_of_range) {
    return !power.starts_with('-');
  }
  const auto first = static_cast<std::int64_t>(digits.find_first_of("123456789"));
  const auto point = static_cast<std::int64_t>(std::min(digits.find('.'), digits.size()));
  return exponent > first - point;
}

/// Returns how much of `text` it used.
std::size_t repair_number(std::string& out, std::string_view text, Repair repair) {
  const std::string_view number = text.substr(0, text.find_first_not_of(kNumberCharacters));
  if (repair == Repair::all && overflows_double(number)) {
    out += number.starts_with('-') ? "-1.7976931348623157e308" : "1.7976931348623157e308";
    return number.size();
  }
  out += number;
  if (number.find_first_of(".Ee") == std::string_view::npos && !reads_as<std::int64_t>(number) &&
      !reads_as<std::uint64_t>(number)) {
    out += ".0";
  }
  return number.size();
}

/// Returns the length of the character that `text` starts with, or 0 if that is not UTF-8 by RFC
/// 3629.
std::size_t utf8_length(std::string_view text) noexcept {
  const auto within = [&](std::size_t at, unsigned low, unsigned high) {
    const unsigned byte = at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
    return byte >= low && byte <= high;
  };
  const unsigned lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  // The second byte rules out overlong forms, surrogates, and what is past U+10FFFF.
  unsigned low = 0x80;
  unsigned high = 0xbf;
  if (lead == 0xe0) low = 0xa0;
  if (lead == 0xf0) low = 0x90;
  if (lead == 0xed) high = 0x9f;
  if (lead == 0xf4) high = 0x8f;
  if (!within(0, 0xc2, 0xf4) || !within(1, low, high)) return 0;
  if (lead < 0xe0) return 2;
  if (!within(2, 0x80, 0xbf)) return 0;
  if (lead < 0xf0) return 3;
  return within(3, 0x80, 0xbf) ? 4 : 0;
}

enum class Surrogate : std::uint8_t { none, high, low };

/// Says which kind of surrogate, if any, the escape at the start of `text` is.
Surrogate surrogate_at(std::string_view text) noexcept {
  if (text.size() < kEscapeLength || !text.starts_with("\\u")) return Surrogate::none;
  unsigned code = 0;  // Fewer than four digits are below every surrogate.
  std::from_chars(text.data() + 2, text.data() + kEscapeLength, code, 16);
  if (code < 0xd800 || code > 0xdfff) return Surrogate::none;
  return code < 0xdc00 ? Surrogate::high : Surrogate::low;
}

/// `text` starts with the opening quote. Returns how much of it it used.
std::size_t repair_string(std::string& out, std::string_view text, Repair repair) {
  std::string_view rest = text.substr(1);
  out += '"';
  for (bool closed = false; !closed && !rest.empty();) {
    closed = rest.front() == '"';
    const Surrogate half = surrogate_at(rest);
    std::size_t length = rest.front() == '\\' ? 2 : utf8_length(rest);
    bool valid = length != 0;
    if (half != Surrogate::none) {
      valid = half == Surrogate::high && surrogate_at(rest.substr(kEscapeLength)) == Surrogate::low;
      length = valid ? 2 * kEscapeLength : kEscapeLength;
    }
    const std::string_view character = rest.substr(0, std::max<std::size_t>(length, 1));
    out += valid || repair != Repair::all ? character : kReplacementCharacter;
    rest.remove_prefix(character.size());
  }
  return text.size() - rest.size();
}

}  // namespace

RepairedJson repair_json(std::string_view text, Repair repair) {
  RepairedJson repaired;
  repaired.text.reserve(text.size());
  for (std::size_t depth = 0; !text.empty();) {
    const char c = text.front();
    if (c == '"') {
      text.remove_prefix(repair_string(repaired.text, text, repair));
    } else if (c == '-' || (c >= '0' && c <= '9')) {
      text.remove_prefix(repair_number(repaired.text, text, repair));
    } else {
      if (c == '{' || c == '[') repaired.depth = std::max(repaired.depth, ++depth);
      if ((c == '}' || c == ']') && depth != 0) --depth;
      repaired.text += c;
      text.remove_prefix(1);
    }
  }
  return repaired;
}

}  // namespace reconq::detail::kube
