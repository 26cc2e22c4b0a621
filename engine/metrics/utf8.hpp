// One label that is not UTF-8 makes Prometheus refuse the whole scrape.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

namespace reconq::detail {

constexpr bool is_utf8(std::string_view text) noexcept {
  constexpr std::array<unsigned, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    const std::size_t length = ones == 0 ? 1 : ones;
    if (ones == 1 || ones > 4 || length > text.size()) return false;
    unsigned point = lead & (0x7FU >> ones);
    for (const char next : text.substr(1, length - 1)) {
      if (std::countl_one(static_cast<unsigned char>(next)) != 1) return false;
      point = point << 6U | (static_cast<unsigned char>(next) & 0x3FU);
    }
    const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    if (point < kLeastOfLength[length] || point > 0x10FFFF || surrogate) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// For a name that it is too late to refuse: unless it is UTF-8, bytes past ASCII become %XX.
inline std::string as_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    escaped += byte < 0x80 ? std::string{letter}
                           : std::string{'%', kDigits[byte / 16], kDigits[byte % 16]};
  }
  return escaped;
}

}  // namespace reconq::detail
