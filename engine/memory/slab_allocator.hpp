// A queue's own memory. malloc keeps freed memory for minutes or for ever; this can give it back.
//
// Memory is mapped in regions of 32 chunks. A chunk serves one size class, and has a bitmap of its
// free blocks. The lowest free block is handed out first, so that the high chunks empty.
//
// The memory is type-stable: a region stays mapped, and a chunk keeps its class, until the
// allocator goes. So a handle that is out of date still leads to a block of its class, which may be
// free, in use again, or all zeros.
//
// Every call is lock-free, apart from mmap and madvise. Any thread may free any block, and a
// SlabCache has one user at a time. A frozen thread can hide some free blocks, and nothing else.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/mapped_array.hpp"
#include "base/sanitizers.hpp"
#include "base/seam.hpp"
#include "base/tuning.hpp"
#include "memory/size_class.hpp"
#include "memory/spare_region.hpp"

#ifdef RECONQ_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace reconq::detail {

/// A block's address in 32 bits, which reach 32 GiB. No block has handle 0 or 1.
using Handle = std::uint32_t;

/// Tells memory checkers, such as ASan, whether part of a block may be accessed.
inline void mark_usable(void* memory, std::size_t bytes, bool usable) noexcept {
  seam::note_usable(memory, bytes, usable);
#ifdef RECONQ_ASAN
  (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(memory, bytes);
#endif
}

/// Turns handles into addresses. It is one pointer, so that each user can keep a copy at hand.
class AddressMap {
 public:
  static constexpr std::uint32_t kGrain = 8;
  static constexpr unsigned kRegionBits = tuning::kChunkBits + tuning::kRegionChunkBits - 3;

  explicit AddressMap(const Atomic<std::byte*>* regions) noexcept : regions_(regions) {}

  /// The handle must once have been a block's.
  [[nodiscard, gnu::always_inline]] std::byte* operator[](Handle handle) const noexcept {
    // Relaxed: the handle came through a release that followed the region's publication.
    return regions_[handle >> kRegionBits].load(std::memory_order_relaxed) +
           std::size_t{handle % (1U << kRegionBits)} * kGrain;
  }

 private:
  const Atomic<std::byte*>* regions_;
};

class SlabAllocator {
 public:
  /// A pass over all regions that gives their empty chunks back to the kernel.
  struct Trim {
    std::size_t chunks_to_keep = 0;
    std::size_t next_region = 0;
    /// These count bytes in the partly used chunks of records that the pass has found.
    std::size_t used_bytes = 0;
    std::size_t unused_bytes = 0;
    /// Set if the pass freed tables of side words, which may lie in chunks that it had already
    /// visited.
    bool freed_blocks = false;
  };

  SlabAllocator() = default;
  SlabAllocator(const SlabAllocator&) = delete;
  SlabAllocator& operator=(const SlabAllocator&) = delete;
  ~SlabAllocator();

  [[nodiscard]] AddressMap addresses() const noexcept { return AddressMap(&regions_[0]); }
  [[nodiscard]] std::byte* address_of(Handle handle) const noexcept { return addresses()[handle]; }

  [[nodiscard]] SpareRegion& spare() noexcept { return spare_; }

  void free(Handle block) noexcept;

  /// Returns a block's "side word": extra storage that is kept outside the block while it is in
  /// use. A block can have one of 32 bits and one of 64. Returns null until
  /// SlabCache::make_side_word() has been called for some block of its chunk. The word begins as 0,
  /// and freeing the block does not clear it.
  template <class Word>
  [[nodiscard]] Atomic<Word>* side_word(Handle block) const noexcept;

  /// The chunks that are in use, or empty but not yet given back.
  [[nodiscard]] std::size_t bytes_held() const noexcept {
    // Relaxed: it is an estimate while other calls are in progress.
    return resident_chunks_.load(std::memory_order_relaxed) * kChunkBytes;
  }

  /// Whether most of this block's chunk is free.
  [[nodiscard]] bool is_sparse(Handle block) const noexcept;
  static bool is_in_lower_chunk(Handle block, Handle other) noexcept {
    return block / kChunkGrains < other / kChunkGrains;
  }

  /// Trims one region, and returns whether any is left. One thread at a time may call it.
  bool trim(Trim& pass) noexcept;

 private:
  friend class SlabCache;
  struct Region;

  /// Up to 64 free blocks of one word of a bitmap: a bit for each, and where bit 0 would be.
  struct FreeBlocks {
    std::uint64_t bits = 0;
    Handle first = 0;
  };

  static constexpr std::uint32_t kGrain = AddressMap::kGrain;
  static constexpr std::size_t kChunkBytes = SizeClass::kLargest;
  static constexpr std::uint32_t kRegionChunks = 1U << tuning::kRegionChunkBits;
  /// A bit for each chunk of a region but the first, which has its bitmaps.
  static constexpr std::uint64_t kUsableChunks = ~std::uint64_t{0} >> (64 - kRegionChunks) ^ 1U;
  static constexpr std::size_t kRegionBytes = kChunkBytes * kRegionChunks;
  static constexpr std::uint32_t kChunkGrains = kChunkBytes / kGrain;
  static constexpr std::uint32_t kRegionGrains = kRegionBytes / kGrain;
  static constexpr std::size_t kMaxRegions = (std::size_t{1} << 32U) / kRegionGrains;

  [[nodiscard]] Region& region_of(Handle handle) const noexcept {
    return *reinterpret_cast<Region*>(address_of(handle / kRegionGrains * kRegionGrains));
  }
  [[nodiscard]] Atomic<std::uint64_t>& regions_with_free(std::size_t region,
                                                         SizeClass size) const noexcept {
    return regions_with_free_[region / 64 * SizeClass::kCount + size.index()];
  }

  /// Takes some free blocks. The result's `bits` is 0 if there is no memory.
  FreeBlocks take(SizeClass size) noexcept;
  FreeBlocks take_from(std::size_t region, SizeClass size) noexcept;
  FreeBlocks take_from_chunk(Handle chunk, SizeClass size) noexcept;
  void give(FreeBlocks blocks, SizeClass size) noexcept;
  void announce_chunk(Handle chunk, SizeClass size) noexcept;

  /// False if there is no memory. Otherwise some thread has added a chunk or a region.
  bool grow(SizeClass size) noexcept;
  bool map_region(std::size_t index) noexcept;
  [[nodiscard]] std::size_t count_free(Handle chunk, SizeClass size) const noexcept;
  /// Takes every block of a chunk, or none.
  bool take_whole(Handle chunk, SizeClass size) noexcept;
  void give_whole(Handle chunk, SizeClass size, std::size_t words) noexcept;

  MappedArray<std::byte*, kMaxRegions> regions_;
  MappedArray<std::uint64_t, kMaxRegions / 64 * SizeClass::kCount> regions_with_free_;
  SpareRegion spare_{kRegionBytes};
  alignas(kCacheLine) Atomic<std::size_t> region_count_{0};
  Atomic<std::size_t> resident_chunks_{0};
};

/// A few free blocks of each class, which one thread hands out with no atomics.
class SlabCache {
 public:
  explicit SlabCache(SlabAllocator& slabs) noexcept : slabs_(slabs) {}

  [[nodiscard]] SlabAllocator& slabs() const noexcept { return slabs_; }

  /// 0 if there is no memory.
  [[gnu::always_inline]] Handle allocate(SizeClass size) noexcept {
    SlabAllocator::FreeBlocks& bin = bins_[size.index()];
    if (!seam::admit_allocation()) return 0;
    if (bin.bits == 0) [[unlikely]] {
      bin = slabs_.take(size);
      if (bin.bits == 0) return 0;
    }
    const auto place = static_cast<std::uint32_t>(std::countr_zero(bin.bits));
    bin.bits &= bin.bits - 1;
    const Handle block = bin.first + place * (size.bytes() / SlabAllocator::kGrain);
    mark_usable(slabs_.address_of(block), size.bytes(), true);
    return block;
  }

  /// False if there is no memory.
  template <class Word>
  bool make_side_word(Handle block) noexcept;

  /// Frees a record's block, and usually keeps it to hand out next.
  void recycle(Handle block) noexcept;

  /// Gives all its blocks back.
  void flush() noexcept;

 private:
  SlabAllocator& slabs_;
  std::array<SlabAllocator::FreeBlocks, SizeClass::kCount> bins_{};
  std::uint32_t recycled_ = 0;
};

}  // namespace reconq::detail
