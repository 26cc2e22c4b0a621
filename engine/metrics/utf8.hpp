// One label that is not UTF-8 makes Prometheus refuse the whole scrape.
#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

namespace reconq::detail {

inline bool is_utf8(std::string_view text) noexcept { return simdjson::validate_utf8(text); }

/// Makes a name safe as a label when it is too late to reject it. If it is not valid UTF-8, its
/// non-ASCII bytes become %XX.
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
