#include "base/bytes.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace reconq::detail {
namespace {

// Past 48 bytes, a longer size only adds turns of the same loop.
constexpr std::size_t kLongest = 130;
constexpr std::size_t kGuardBytes = 16;

// Distinct, and none equal to a guard byte.
std::vector<std::byte> pattern(std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::byte>(at + 1);
  return bytes;
}

std::vector<std::byte> guarded(const std::vector<std::byte>& bytes, std::size_t lead,
                               std::byte guard) {
  std::vector<std::byte> buffer(lead + bytes.size() + kGuardBytes, guard);
  std::ranges::copy(bytes, buffer.data() + lead);
  return buffer;
}

// The buffers have no slack, so AddressSanitizer sees a read past either end.
TEST(SameBytes, SeesEachBitOfEachSize) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::byte> left = pattern(size);
    std::vector<std::byte> right = left;
    ASSERT_TRUE(same_bytes(left.data(), right.data(), size)) << size;
    for (std::size_t bit = 0; bit < 8 * size; ++bit) {
      right[bit / 8] ^= std::byte{1} << (bit % 8);
      ASSERT_FALSE(same_bytes(left.data(), right.data(), size)) << size << ", bit " << bit;
      right[bit / 8] = left[bit / 8];
    }
  }
}

TEST(SameBytes, TwoDifferencesDoNotCancelOut) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::byte> left(size);
    std::vector<std::byte> right(size);
    for (std::size_t first = 0; first < size; ++first) {
      for (std::size_t second = 0; second < first; ++second) {
        right[first] = right[second] = std::byte{1};
        ASSERT_FALSE(same_bytes(left.data(), right.data(), size))
            << size << ", bytes " << first << " and " << second;
        right[first] = right[second] = std::byte{0};
      }
    }
  }
}

TEST(SameBytes, IgnoresWhatLiesAround) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::byte> left = guarded(pattern(size), kGuardBytes, std::byte{0xaa});
    for (std::size_t lead = kGuardBytes; lead < 2 * kGuardBytes; ++lead) {
      const std::vector<std::byte> right = guarded(pattern(size), lead, std::byte{0xbb});
      ASSERT_TRUE(same_bytes(&left[kGuardBytes], &right[lead], size)) << size << ", at " << lead;
    }
  }
}

TEST(CopyBytes, WritesEachByteAndNoOther) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::byte> from = pattern(size);
    for (std::size_t lead = kGuardBytes; lead < 2 * kGuardBytes; ++lead) {
      const std::vector<std::byte> expected = guarded(from, lead, std::byte{0xaa});
      std::vector<std::byte> to(expected.size(), std::byte{0xaa});
      copy_bytes(&to[lead], from.data(), size);
      ASSERT_TRUE(to == expected) << size << ", at " << lead;
    }
  }
}

}  // namespace
}  // namespace reconq::detail
