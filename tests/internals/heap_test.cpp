#include "memory/heap.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace reconq::detail {
namespace {

TEST(Heap, HandlesLeadBackToAlignedBlocks) {
  const auto heap = std::make_unique<Heap>();
  HeapCache cache(*heap);
  for (std::size_t bytes = 1; bytes <= Heap::kMaxBlock; bytes += bytes < 300 ? 1 : 4) {
    void* block = cache.allocate(bytes);
    ASSERT_NE(Heap::handle_of(block), 0U);
    ASSERT_EQ(heap->address_of(Heap::handle_of(block)), block);
    const std::size_t alignment = std::has_single_bit(bytes) ? std::max<std::size_t>(bytes, 8) : 8;
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block) % alignment, 0U) << bytes;
  }
}

TEST(Heap, ChunksFreedByOneSizeServeAnother) {
  const auto heap = std::make_unique<Heap>();
  std::mt19937 random(1);
  std::size_t mapped_after_first = 0;
  for (const std::size_t bytes : {640U, 8U, 64U, 512U, 8192U}) {
    HeapCache cache(*heap);
    std::vector<void*> blocks((4U << 20U) / bytes);
    for (void*& block : blocks) block = cache.allocate(bytes);
    std::ranges::shuffle(blocks, random);
    for (void* block : blocks) Heap::free(block);
    if (mapped_after_first == 0) mapped_after_first = seam::mapped_bytes();
    EXPECT_EQ(seam::mapped_bytes(), mapped_after_first) << bytes;
  }
}

// A block holds its size, then one repeated number, so a block that is handed out twice shows.
TEST(Heap, ThreadsThatFreeEachOthersBlocksNeverShareOne) {
  const auto heap = std::make_unique<Heap>();
  std::array<std::atomic<std::uint16_t*>, 512> exchange{};
  std::atomic<int> corrupt = 0;
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 40; ++round) {
      HeapCache cache(*heap);
      for (int i = 0; i < 1000; ++i) {
        const auto words =
            static_cast<std::uint16_t>(4 + (random() % 4 == 0 ? random() % 4000 : 0));
        auto* block = static_cast<std::uint16_t*>(cache.allocate(std::size_t{2} * words));
        block[0] = words;
        std::fill(block + 1, block + words, static_cast<std::uint16_t>(random()));
        // acq_rel: hands the block's contents to the thread that frees it.
        block = exchange[random() % exchange.size()].exchange(block, std::memory_order_acq_rel);
        if (block == nullptr) continue;
        if (std::count(block + 1, block + block[0], block[1]) != block[0] - 1) {
          corrupt.fetch_add(1, std::memory_order_relaxed);
        }
        cache.free(block, std::size_t{2} * block[0]);
      }
      heap->trim(0);
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (unsigned seed = 0; seed < 6; ++seed) threads.emplace_back(work, seed);
  }
  EXPECT_EQ(corrupt.load(std::memory_order_relaxed), 0);
}

// 0 if the entry cannot be read.
std::uint64_t entry_of(const char* table, std::uint64_t index) {
  std::uint64_t entry = 0;
  const int file = open(table, O_RDONLY | O_CLOEXEC);
  const bool read = pread(file, &entry, sizeof entry, static_cast<off_t>(index * sizeof entry)) > 0;
  close(file);
  return read ? entry : 0;
}

bool in_huge_page(const void* address) {
  constexpr std::uint64_t kFrameMask = (std::uint64_t{1} << 55U) - 1;
  constexpr std::uint64_t kHugeFlag = 1U << 22U;
  const auto page =
      reinterpret_cast<std::uintptr_t>(address) / static_cast<unsigned>(getpagesize());
  const std::uint64_t frame = entry_of("/proc/self/pagemap", page) & kFrameMask;
  return frame != 0 && (entry_of("/proc/kpageflags", frame) & kHugeFlag) != 0;
}

// The resident count falls either way, but the kernel frees no part of a page that is still whole.
TEST(Heap, DiscardingPartOfAHugePageSplitsIt) {
  constexpr std::size_t kBytes = 2U << 20U;
  void* memory = seam::map(kBytes, kBytes);
  seam::want_huge_pages(memory, kBytes, true);
  std::memset(memory, 1, kBytes);
  const bool was_huge = in_huge_page(memory);
  seam::want_huge_pages(memory, kBytes, false);
  seam::discard(static_cast<std::byte*>(memory) + (kBytes / 2), kBytes / 2);
  EXPECT_FALSE(in_huge_page(memory));
  seam::unmap(memory, kBytes);
  if (!was_huge) GTEST_SKIP() << "no huge page was given, or only root can tell";
}

}  // namespace
}  // namespace reconq::detail
