// Appends values in the form of packed.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "kube/packed.hpp"

namespace reconq::detail::kube::packed {

class Writer {
 public:
  explicit Writer(std::string& out) noexcept : out_(out) {}

  void tag(unsigned value) { out_ += static_cast<char>(value); }

  template <class T>
  void tag(unsigned value, T field) {
    tag(value);
    out_.append(reinterpret_cast<const char*>(&field), sizeof field);
  }

  void integer(std::int64_t value) {
    if (value >= 0 && value <= UINT8_MAX) return tag(kByte, static_cast<std::uint8_t>(value));
    tag(kSigned, value);
  }

  void string(std::string_view text) {
    if (const unsigned number = number_of_word(text); number != kNoWord) {
      tag(kWord + (number >> 8U));
      return tag(number & 0xFFU);
    }
    if (text.size() < kWord - kShortString) {
      tag(kShortString + static_cast<unsigned>(text.size()));
    } else {
      tag(kLongString, length_of(text.size()));
    }
    out_ += text;
  }

  void copy(const char* value) { out_ += bytes_of(value); }

  /// Takes kLongArray or kLongObject, and returns what close() needs.
  std::size_t open(Tag container) {
    tag(container, std::uint32_t{0});
    return out_.size() - kLongHeader;
  }

  void close(std::size_t start) {
    const std::uint32_t length = length_of(out_.size() - start - kLongHeader);
    char* const header = &out_[start];
    if (length > UINT8_MAX) {
      std::memcpy(header + 1, &length, sizeof length);
      return;
    }
    header[0] = static_cast<char>(byte_at(header) == kLongArray ? kShortArray : kShortObject);
    header[1] = static_cast<char>(length);
    out_.erase(start + 2, kLongHeader - 2);
  }

 private:
  static std::uint32_t length_of(std::size_t bytes) {
    if (bytes > UINT32_MAX) throw std::invalid_argument("it is larger than 4 GiB");
    return static_cast<std::uint32_t>(bytes);
  }

  std::string& out_;
};

}  // namespace reconq::detail::kube::packed
