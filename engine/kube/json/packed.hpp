// The form in which an Object holds its JSON. It never leaves the process.
//
// A value is a tag byte followed by its payload. A container has its length in bytes, so a lookup
// skips it in one step, and an object's members are names and values in turn. Strings are
// unescaped, and common ones are stored as the two-byte number of a word in InternedStrings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "kube/json/interned_strings.hpp"

namespace reconq::detail::kube::packed {

enum Tag : std::uint8_t {
  kNull,
  kFalse,
  kTrue,
  kByte,      // An integer from 0 to 255.
  kSigned,    // These three have 8 bytes.
  kUnsigned,  // Only for what is too large to be signed.
  kReal,
  kShortArray,  // A short container has a length of one byte.
  kShortObject,
  kLongArray,  // These three have a length of four.
  kLongObject,
  kLongString,
  kShortString = 0x10,  // Plus its length.
  kWord = 0x80,         // Plus the high bits of its number. The low ones follow.
};

inline constexpr std::size_t kLongHeader = 1 + sizeof(std::uint32_t);

inline std::uint8_t byte_at(const char* at) noexcept { return static_cast<std::uint8_t>(*at); }

template <class T>
T field_of(const char* value) noexcept {
  T field;
  std::memcpy(&field, value + 1, sizeof field);
  return field;
}

/// The bytes after a value's tag and length. The next value begins where they end.
inline std::string_view payload_of(const char* value) noexcept {
  const std::uint8_t tag = byte_at(value);
  if (tag >= kWord || tag == kByte) return {value + 1, 1};
  if (tag >= kShortString) return {value + 1, static_cast<std::size_t>(tag - kShortString)};
  if (tag >= kLongArray) return {value + kLongHeader, field_of<std::uint32_t>(value)};
  if (tag >= kShortArray) return {value + 2, byte_at(value + 1)};
  return {value + 1, tag >= kSigned ? sizeof(std::uint64_t) : 0};
}

inline const char* end_of(const char* value) noexcept { return payload_of(value).end(); }

inline std::string_view bytes_of(const char* value) noexcept { return {value, end_of(value)}; }

inline unsigned word_of(const char* string) noexcept {
  const unsigned tag = byte_at(string);
  return tag < kWord ? InternedStrings::kNone : ((tag - kWord) << 8U) | byte_at(string + 1);
}

inline std::string_view string_of(const char* value) noexcept {
  return byte_at(value) < kWord ? payload_of(value) : InternedStrings::get().word(word_of(value));
}

}  // namespace reconq::detail::kube::packed
