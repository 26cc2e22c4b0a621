// The routines that work 16 bytes at a time, against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "index/key_store.hpp"
#include "index/slot.hpp"

#if defined(__x86_64__) && !defined(RECONQ_VECTOR_SEARCH)
#error "This file must be built without the test seam."
#endif

namespace reconq::detail {
namespace {

constexpr std::size_t kLongest = KeyStore::kMaxQuick + 2;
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

TEST(CopyFewBytes, WritesEachByteAndNoOther) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::byte> from = pattern(size);
    for (std::size_t lead = kGuardBytes; lead < 2 * kGuardBytes; ++lead) {
      const std::vector<std::byte> expected = guarded(from, lead, std::byte{0xaa});
      std::vector<std::byte> to(expected.size(), std::byte{0xaa});
      copy_few_bytes(&to[lead], from.data(), size);
      ASSERT_TRUE(to == expected) << size << ", at " << lead;
    }
  }
}

TEST(ViewLine, AgreesWithAPlainLoop) {
  std::mt19937_64 random(1);
  alignas(kCacheLine) std::array<Slot, kLineSlots> line;
  for (int round = 0; round < 20'000; ++round) {
    // Hashes 0 and 2^31 differ from an empty slot by the mark alone.
    const std::uint32_t hash = hash_of(random() & (round % 8 == 0 ? IdProbe::kMark : ~KeyId{0}));
    const std::uint32_t marked = hash | hash_of(IdProbe::kMark);
    // Every quarter of a slot may look like the hash, so reading the wrong one shows.
    const auto quarter = [&]() -> std::uint64_t {
      const std::array<std::uint32_t, 4> choices{marked, marked ^ (1U << (random() % 32)), 0,
                                                 hash_of(random())};
      return choices[random() % choices.size()];
    };
    const auto word = [&] {
      const std::uint64_t high = quarter();
      return high << 32U | quarter();
    };

    LineView expected;
    for (std::size_t i = 0; i < kLineSlots; ++i) {
      const KeyId id = random() % 3 == 0 ? 0 : word() | IdProbe::kMark;
      line[i].id.store(id, std::memory_order_relaxed);
      line[i].word.store(word(), std::memory_order_relaxed);
      if (id != 0) expected.occupied |= 1U << i;
      if (hash_of(id) == marked) expected.same_hash |= 1U << i;
    }
    const LineView view = view_line(line.data(), hash);
    ASSERT_EQ(view.same_hash, expected.same_hash) << "round " << round;
    ASSERT_EQ(view.occupied, expected.occupied) << "round " << round;
  }
}

}  // namespace
}  // namespace reconq::detail
