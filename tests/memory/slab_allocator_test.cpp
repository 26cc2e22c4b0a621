#include "memory/slab_allocator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "base/atomic_pair.hpp"
#include "support/helpers.hpp"
#include "support/hold.hpp"
#include "support/slabs.hpp"

namespace reconq::detail {
namespace {

struct Slabs : testing::Test {
  static constexpr std::size_t kChunk = SizeClass::kLargest;
  static constexpr SizeClass kRecord = SizeClass::of_record(64);
  static constexpr std::size_t kInChunk = kChunk / kRecord.bytes();

  std::vector<Handle> allocate(std::size_t count, SizeClass size = kRecord) {
    std::vector<Handle> blocks(count);
    for (Handle& block : blocks) block = cache.allocate(size);
    return blocks;
  }

  void free(const std::vector<Handle>& blocks) {
    for (const Handle block : blocks) slabs.free(block);
  }

  SlabAllocator::Trim trim(std::size_t chunks_to_keep = 0) {
    SlabAllocator::Trim pass{.chunks_to_keep = chunks_to_keep};
    while (slabs.trim(pass)) {
    }
    return pass;
  }

  SlabAllocator slabs;
  SlabCache cache{slabs};
};

struct Spare : Slabs {
  static constexpr std::size_t kRegion = kChunk << tuning::kRegionChunkBits;

  /// Returns how many bytes it took, or the limit.
  std::size_t allocate_until_asked(std::size_t most) {
    std::size_t bytes = 0;
    for (; bytes < most && !slabs.spare().is_wanted(); bytes += kChunk) allocate(kInChunk);
    return bytes;
  }

  EventCount consumers;
  Bell bell{consumers, nullptr};
};

TEST_F(Spare, IsAskedForOnlyOnceAQueueIsLarge) {
  slabs.spare().serve_with(bell);
  const std::size_t bytes = allocate_until_asked(4 * kRegion);
  EXPECT_GT(bytes, kRegion);
  EXPECT_LT(bytes, 2 * kRegion);
  EXPECT_TRUE(bell.unanswered());
}

TEST_F(Spare, IsNotAskedForWithNobodyToPrepareIt) {
  EXPECT_EQ(allocate_until_asked(4 * kRegion), 4 * kRegion);
}

TEST_F(Spare, BecomesTheNextRegionAndNoCallWaitsForIt) {
  slabs.spare().serve_with(bell);
  allocate_until_asked(4 * kRegion);
  EXPECT_NE(allocate(kRegion / kRecord.bytes()).back(), 0U);

  slabs.spare().prepare();
  const std::size_t mapped = seam::mapped_bytes();
  EXPECT_NE(allocate(kRegion / kRecord.bytes() * 3 / 4).back(), 0U);
  EXPECT_EQ(seam::mapped_bytes(), mapped);
  EXPECT_EQ(slabs.spare().take(), nullptr);
}

TEST_F(Spare, GoesBackToTheKernelWhenDropped) {
  const std::size_t mapped = seam::mapped_bytes();
  slabs.spare().prepare();
  slabs.spare().prepare();
  EXPECT_EQ(seam::mapped_bytes(), mapped + kRegion);
  slabs.spare().drop();
  EXPECT_EQ(seam::mapped_bytes(), mapped);
}

TEST_F(Slabs, BlocksOfEveryClassAreAlignedAndDoNotOverlap) {
  std::map<std::uintptr_t, std::size_t> sizes;
  for (std::size_t index = 0; index < SizeClass::kCount; ++index) {
    const SizeClass size(index);
    if (size.bytes() > kChunk) continue;
    for (const Handle block : allocate(2 * kChunk / size.bytes() + 1, size)) {
      ASSERT_GT(block, 1U);
      const auto address = reinterpret_cast<std::uintptr_t>(slabs.address_of(block));
      // The first region is aligned only to a page.
      ASSERT_EQ(address % (size.holds_records() ? 8 : std::min(size.bytes(), 4096U)), 0U);
      ASSERT_TRUE(sizes.emplace(address, size.bytes()).second);
      std::memset(slabs.address_of(block), 0xff, size.bytes());
    }
  }
  std::uintptr_t end = 0;
  for (const auto& [address, bytes] : sizes) {
    ASSERT_GE(address, end);
    end = address + bytes;
  }
}

TEST_F(Slabs, TheLowestFreeBlockGoesFirstAcrossChunksAndRegions) {
  std::vector<Handle> blocks = allocate(150 * kInChunk);
  EXPECT_TRUE(std::ranges::is_sorted(blocks));
  std::shuffle(blocks.begin(), blocks.end(), std::mt19937_64(1));
  blocks.resize(1'000);
  free(blocks);
  std::ranges::sort(blocks);
  EXPECT_EQ(allocate(blocks.size()), blocks);
  EXPECT_EQ(slabs.bytes_held(), 150 * kChunk);
}

TEST_F(Slabs, ATrimGivesBackEmptyChunksAndLeavesTheOthersAlone) {
  const std::vector<Handle> blocks = allocate(100 * kInChunk);
  for (std::size_t at = 0; at < blocks.size(); ++at) {
    *slabs.address_of(blocks[at]) = std::byte{7};
    if (at % (10 * kInChunk) != 0) slabs.free(blocks[at]);
  }
  trim(3);
  EXPECT_EQ(slabs.bytes_held(), 13 * kChunk);
  const SlabAllocator::Trim pass = trim();
  EXPECT_EQ(slabs.bytes_held(), 10 * kChunk);
  EXPECT_EQ(pass.used_bytes, 10 * kRecord.bytes());
  EXPECT_EQ(pass.used_bytes + pass.unused_bytes, 10 * kChunk);
  for (std::size_t at = 0; at < blocks.size(); at += 10 * kInChunk) {
    EXPECT_EQ(*slabs.address_of(blocks[at]), std::byte{7}) << at;
    // A handle that is out of date can still be read, and shows that its page has gone.
    EXPECT_EQ(*slabs.address_of(blocks[at + kInChunk]), std::byte{0}) << at;
  }
}

TEST_F(Slabs, ATrimmedChunkIsUsedAgainAndOnlyForItsOwnClass) {
  const std::vector<Handle> blocks = allocate(100 * kInChunk);
  free(blocks);
  EXPECT_EQ(bytes_in_use(cache), 0U);
  const std::size_t mapped = seam::mapped_bytes();
  EXPECT_GT(cache.allocate(SizeClass::plain(64)), blocks.back());
  EXPECT_EQ(allocate(blocks.size()), blocks);
  EXPECT_EQ(slabs.bytes_held(), 101 * kChunk);
  EXPECT_EQ(seam::mapped_bytes(), mapped);
}

TEST_F(Slabs, AChunkIsSparseOnceMostOfItIsFree) {
  const std::vector<Handle> blocks = allocate(kInChunk);
  for (std::size_t freed = 0; freed + 1 < kInChunk; ++freed) {
    ASSERT_EQ(slabs.is_sparse(blocks.back()), freed > kInChunk / 2) << freed;
    slabs.free(blocks[freed]);
  }
}

TEST_F(Slabs, TheDestructorUnmapsEverything) {
  const std::size_t before = seam::mapped_bytes();
  {
    SlabAllocator other;
    SlabCache other_cache(other);
    for (int count = 0; count < 200; ++count) other_cache.allocate(SizeClass::plain(kChunk));
    EXPECT_GT(seam::mapped_bytes(), before + 200 * kChunk);
  }
  EXPECT_EQ(seam::mapped_bytes(), before);
}

TEST_F(Slabs, ATrimHeldAtAnyStepWipesNoBlockThatIsTakenMeanwhile) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    free(allocate(2 * kInChunk));
    std::vector<Handle> blocks;
    more = hold_at(
        step, [&] { trim(); },
        [&] {
          blocks = allocate(kInChunk + 1);
          for (const Handle block : blocks) *slabs.address_of(block) = std::byte{7};
        });
    for (const Handle block : blocks) ASSERT_EQ(*slabs.address_of(block), std::byte{7}) << step;
    free(blocks);
    ASSERT_EQ(bytes_in_use(cache), 0U) << step;
  }
}

TEST_F(Slabs, ThreadsThatFreeEachOthersBlocksNeverShareOne) {
  constexpr SizeClass kSize = SizeClass::of_record(1'000);
  std::array<std::atomic<std::uint64_t>, 32> places{};
  const auto check_and_free = [&](std::uint64_t entry) {
    if (entry == 0) return;
    EXPECT_EQ(std::memcmp(slabs.address_of(lower_half(entry)), &entry, sizeof entry), 0);
    slabs.free(lower_half(entry));
  };
  const auto churn = [&](std::uint32_t thread) {
    SlabCache own(slabs);
    std::mt19937_64 random(thread);
    for (std::uint32_t round = 0; round < test::rounds(20'000, 2'000); ++round) {
      const std::uint64_t entry = join_halves(4 * round + thread, own.allocate(kSize));
      std::memcpy(slabs.address_of(lower_half(entry)), &entry, sizeof entry);
      check_and_free(places[random() % places.size()].exchange(entry, std::memory_order_acq_rel));
      if (thread == 0 && round % 64 == 0) trim();
    }
    own.flush();
  };
  {
    std::array<std::jthread, 4> threads;
    for (std::uint32_t at = 0; at < threads.size(); ++at) threads[at] = std::jthread(churn, at);
  }
  for (const auto& place : places) check_and_free(place.load(std::memory_order_relaxed));
  EXPECT_EQ(bytes_in_use(cache), 0U);
}

}  // namespace
}  // namespace reconq::detail
