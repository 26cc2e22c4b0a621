// Turns a number into a key of either kind and back, with no allocation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "common.hpp"

namespace reconq::stress {

template <class Key>
class Spelling;

template <>
class Spelling<std::uint64_t> {
 public:
  static constexpr std::string_view kName = "integer";

  std::uint64_t operator()(std::uint64_t number) const { return number; }
  static std::uint64_t number_of(std::uint64_t key) { return key; }
};

/// A string has its number at both ends, so one whose memory was reused does not read back.
template <>
class Spelling<std::string> {
 public:
  static constexpr std::string_view kName = "string";

  /// Valid until the next call.
  std::string_view operator()(std::uint64_t number) {
    const std::size_t size = size_of(number);
    std::memset(bytes_.data(), '-', size);
    std::memcpy(bytes_.data(), &number, sizeof number);
    std::memcpy(bytes_.data() + size - sizeof number, &number, sizeof number);
    return {bytes_.data(), size};
  }

  static std::uint64_t number_of(std::string_view key) {
    std::uint64_t number = 0;
    if (key.size() >= sizeof number) std::memcpy(&number, key.data(), sizeof number);
    if (key.size() != size_of(number) || !key.ends_with(key.substr(0, sizeof number))) {
      fail("a claim has a key that nobody added");
    }
    return number;
  }

 private:
  /// Too long for the queue's slabs.
  static constexpr std::size_t kLongest = 1100;

  static std::size_t size_of(std::uint64_t number) {
    const std::uint64_t dice = Random(number).next();
    return dice % 4096 == 0 ? kLongest : 16 + (dice >> 32U) % 48;
  }

  std::array<char, kLongest> bytes_{};
};

}  // namespace reconq::stress
