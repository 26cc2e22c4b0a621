// The sizes of the blocks that slabs hand out.
//
// Records and lane blocks have classes of their own, because threads read them through handles
// that may be out of date. Such a handle must lead to the same kind of block as it once did.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/tuning.hpp"

namespace reconq::detail {

class SizeClass {
 public:
  static constexpr std::size_t kCount = 68;
  static constexpr std::size_t kSmallest = 16;
  static constexpr std::size_t kLargest = std::size_t{1} << tuning::kChunkBits;

  constexpr explicit SizeClass(std::size_t index) noexcept : index_(index) {}

  /// The class for general use. Its size is a power of two, and blocks are aligned to that size or
  /// to a page.
  static constexpr SizeClass plain(std::size_t bytes) noexcept {
    return SizeClass(bits_for(std::max(bytes, kSmallest)) - 4);
  }
  /// The class for a lane block: a power of two from 32 to 512 bytes, aligned like plain().
  static constexpr SizeClass of_lane_block(std::size_t bytes) noexcept {
    return SizeClass(kFirstLaneBlock + bits_for(std::max<std::size_t>(bytes, 32)) - 5);
  }
  /// The class for a record. Sizes rise from 24 bytes in steps of 8, and past 128 in four steps for
  /// each doubling. Blocks are aligned to 8.
  static constexpr SizeClass of_record(std::size_t bytes) noexcept {
    if (bytes <= 128) return SizeClass(kFirstRecord + (bytes + 7) / 8 - 3);
    const std::size_t bits = bits_for(bytes);
    return SizeClass(kFirstLargeRecord + (bits - 8) * 4 + ((bytes - 1) >> (bits - 3)) % 4);
  }

  [[nodiscard]] constexpr std::size_t index() const noexcept { return index_; }
  [[nodiscard]] constexpr std::uint32_t bytes() const noexcept { return kBytes[index_]; }
  [[nodiscard]] constexpr bool is_plain() const noexcept { return index_ < kFirstLaneBlock; }
  [[nodiscard]] constexpr bool holds_records() const noexcept { return index_ >= kFirstRecord; }

 private:
  static constexpr std::size_t kFirstLaneBlock = 13;
  static constexpr std::size_t kFirstRecord = 18;
  static constexpr std::size_t kFirstLargeRecord = 32;

  static constexpr std::size_t bits_for(std::size_t bytes) noexcept {
    return static_cast<std::size_t>(std::bit_width(bytes - 1));
  }

  static constexpr auto kBytes = [] {
    std::array<std::uint32_t, kCount> sizes{};
    std::size_t index = 0;
    for (std::uint32_t size = 16; size <= 65536; size *= 2) sizes[index++] = size;
    for (std::uint32_t size = 32; size <= 512; size *= 2) sizes[index++] = size;
    for (std::uint32_t size = 24; size <= 128; size += 8) sizes[index++] = size;
    for (std::uint32_t size = 160; size <= 65536; size += std::bit_floor(size) / 4) {
      sizes[index++] = size;
    }
    return sizes;
  }();

  std::size_t index_;
};

}  // namespace reconq::detail
