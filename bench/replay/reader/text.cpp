#include "reader/text.hpp"

#include <simdjson.h>

#include <algorithm>

namespace reconq::replay {

int Text::skip_space_and_marks() {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  for (;; bytes_->skip(kMark.size())) {
    const int byte = skip_space();
    if (!bytes_->starts_with(kMark)) return byte;
  }
}

bool is_utf8(std::string_view text) noexcept {
  return simdjson::validate_utf8(text.data(), text.size());
}

std::string excerpt(std::string_view text, std::size_t max_bytes) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown = "'";
  for (const char c : text.substr(0, max_bytes)) {
    const std::size_t byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~') {
      shown += c;
    } else {
      shown += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return shown + (text.size() > max_bytes ? "...'" : "'");
}

std::string key_problem(std::string_view key, std::size_t max_bytes) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (std::ranges::any_of(key, is_control)) {
    return "binary data or a control character in the key " + excerpt(key);
  }
  if (key.size() > max_bytes) {
    return "a key is longer than the limit of " + std::to_string(max_bytes) + " bytes";
  }
  if (!is_utf8(key)) return "invalid UTF-8 in the key " + excerpt(key) + "; save the file as UTF-8";
  return {};
}

}  // namespace reconq::replay
