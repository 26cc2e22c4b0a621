#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <random>

#include "index/segment.hpp"

#if defined(__x86_64__) && !defined(RECONQ_VECTOR_SEARCH)
#error "This file must be built without the test seam."
#endif

namespace reconq::detail {
namespace {

TEST(SlotLine, TheVectorSearchAgreesWithAPlainLoop) {
  std::mt19937_64 random(1);
  SlotLine line;
  for (int round = 0; round < 20'000; ++round) {
    // Packing saturates, so the hashes with one bit or all bits set matter most.
    const std::array hashes{1U << (random() % 32), ~0U, lower_half(random()) | 1U};
    const std::uint32_t hash = hashes[random() % hashes.size()];
    // Either half of a slot may look like the hash, so reading the wrong one shows.
    const auto half = [&] {
      const std::array halves{hash, hash ^ (1U << (random() % 32)), 0U, 1U, lower_half(random())};
      return halves[random() % halves.size()];
    };

    SlotLine::Matches expected;
    for (std::size_t place = 0; place < line.slots.size(); ++place) {
      const std::uint32_t upper = half();
      line.slots[place].store(join_halves(upper, half()), std::memory_order_relaxed);
      if (upper == hash) expected.same_hash |= 1U << place;
      if (upper == 0) expected.vacant |= 1U << place;
    }
    const SlotLine::Matches found = line.match(hash);
    ASSERT_EQ(found.same_hash, expected.same_hash) << "round " << round;
    ASSERT_EQ(found.vacant, expected.vacant) << "round " << round;
  }
}

}  // namespace
}  // namespace reconq::detail
