// Appends values in the form of packed.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "kube/json/packed.hpp"

namespace reconq::detail::kube::packed {

class Writer {
 public:
  [[nodiscard]] std::string_view bytes() const noexcept { return {room_.data(), size_}; }
  void clear() noexcept { size_ = 0; }

  void tag(unsigned value) { *extend(1) = static_cast<char>(value); }

  template <class T>
  void tag(unsigned value, T field) {
    char* const at = extend(1 + sizeof field);
    *at = static_cast<char>(value);
    std::memcpy(at + 1, &field, sizeof field);
  }

  void integer(std::int64_t value) {
    if (value >= 0 && value <= UINT8_MAX) return tag(kByte, static_cast<std::uint8_t>(value));
    tag(kSigned, value);
  }

  void string(std::string_view text) {
    const unsigned number = words_->number_of(text);
    if (number == InternedStrings::kNone) return spell(text);
    tag(kWord + (number >> 8U), static_cast<std::uint8_t>(number));
  }

  void copy(const char* value) { append(bytes_of(value)); }

  /// Takes kLongArray or kLongObject, and returns what close() needs.
  std::size_t open(Tag container) {
    tag(container, std::uint32_t{0});
    return size_ - kLongHeader;
  }

  void close(std::size_t start) {
    const std::uint32_t length = length_of(size_ - start - kLongHeader);
    char* const header = &room_[start];
    if (length > UINT8_MAX) {
      std::memcpy(header + 1, &length, sizeof length);
      return;
    }
    header[0] = static_cast<char>(byte_at(header) == kLongArray ? kShortArray : kShortObject);
    header[1] = static_cast<char>(length);
    if (length != 0) std::memmove(header + 2, header + kLongHeader, length);
    size_ -= kLongHeader - 2;
  }

 private:
  static std::uint32_t length_of(std::size_t bytes) {
    if (bytes > UINT32_MAX) throw std::invalid_argument("it is larger than 4 GiB");
    return static_cast<std::uint32_t>(bytes);
  }

  void spell(std::string_view text) {
    if (text.size() < kWord - kShortString) {
      tag(kShortString + static_cast<unsigned>(text.size()));
    } else {
      tag(kLongString, length_of(text.size()));
    }
    append(text);
  }

  void append(std::string_view bytes) { std::ranges::copy(bytes, extend(bytes.size())); }

  char* extend(std::size_t bytes) {
    if (room_.size() - size_ < bytes) grow(bytes);
    size_ += bytes;
    return room_.data() + (size_ - bytes);
  }

  [[gnu::cold, gnu::noinline]] void grow(std::size_t bytes) {
    room_.resize(std::max({size_ + bytes, 2 * room_.size(), std::size_t{1024}}));
  }

  const InternedStrings* words_ = &InternedStrings::get();
  std::vector<char> room_;
  std::size_t size_ = 0;
};

}  // namespace reconq::detail::kube::packed
