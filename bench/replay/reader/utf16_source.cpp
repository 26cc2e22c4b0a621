#include "reader/utf16_source.hpp"

#include <string_view>

namespace reconq::replay {
namespace {

constexpr char32_t kHighSurrogates = 0xD800;
constexpr char32_t kLowSurrogates = 0xDC00;
constexpr char32_t kSurrogateMask = 0xFC00;

void append_utf8(std::string& out, char32_t code) {
  const auto lead = [&](char32_t marker, int shift) {
    out += static_cast<char>(marker | (code >> shift));
    for (int rest = shift - 6; rest >= 0; rest -= 6) {
      out += static_cast<char>(0x80 | ((code >> rest) & 0x3F));
    }
  };
  if (code < 0x80) {
    lead(0, 0);
  } else if (code < 0x800) {
    lead(0xC0, 6);
  } else if (code < 0x10000) {
    lead(0xE0, 12);
  } else {
    lead(0xF0, 18);
  }
}

}  // namespace

std::size_t Utf16Source::read(std::span<char> out) {
  while (returned_ == decoded_.size()) {
    if (broken_) throw SourceError("invalid UTF-16: half of a surrogate pair");
    if (!decode_available()) return 0;
  }
  const std::size_t count = decoded_.copy(out.data(), out.size(), returned_);
  returned_ += count;
  return count;
}

bool Utf16Source::decode_available() {
  if (encoded_->peek(1) == Lookahead::kEnd) {
    if (encoded_->peek() == Lookahead::kEnd && high_surrogate_ == 0) return false;
    throw SourceError("the UTF-16 text is cut off inside a character");
  }
  decoded_.clear();
  returned_ = 0;
  const std::string_view bytes = encoded_->available();
  const std::size_t high = order_ == std::endian::big ? 0 : 1;
  std::size_t at = 0;
  for (; at + 1 < bytes.size() && !broken_; at += 2) {
    const char32_t upper = static_cast<unsigned char>(bytes[at + high]);
    const char32_t lower = static_cast<unsigned char>(bytes[at + 1 - high]);
    broken_ = !decode_unit((upper << 8) | lower);
  }
  encoded_->skip(at);
  return true;
}

bool Utf16Source::decode_unit(char32_t unit) {
  const bool is_low = (unit & kSurrogateMask) == kLowSurrogates;
  if (is_low != (high_surrogate_ != 0)) return false;
  if (is_low) {
    append_utf8(decoded_,
                0x10000 + ((high_surrogate_ - kHighSurrogates) << 10) + (unit - kLowSurrogates));
    high_surrogate_ = 0;
  } else if ((unit & kSurrogateMask) == kHighSurrogates) {
    high_surrogate_ = unit;
  } else {
    append_utf8(decoded_, unit);
  }
  return true;
}

}  // namespace reconq::replay
