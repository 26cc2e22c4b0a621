// A queue's own memory: blocks of up to 8 KiB, carved from chunks of mapped regions. malloc keeps
// freed memory for minutes or for ever; this can give it back.
//
// Every call is lock-free, apart from mmap and madvise. A HeapCache has one user at a time; any
// thread may free any block. A chunk serves one size class, and is in one of these states:
//
//   owned    by a cache, which carves it and takes over its freed blocks
//   loose    too full to be worth offering
//   listed   offered in its class's pool; whoever clears its bit there has it
//   empty    in the dirty pool while resident, and in the clean pool once given back
//
// Regions stay mapped until the heap goes, and hold 32 GiB in all. Each but the first asks for huge
// pages, until part of it is given back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/mapped_array.hpp"
#include "base/seam.hpp"
#include "base/tuning.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define RECONQ_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RECONQ_ASAN 1
#endif
#endif
#ifdef RECONQ_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace reconq::detail {

/// A block's address in 32 bits. Never 0.
using Handle = std::uint32_t;

class Heap {
 public:
  /// A block whose size is a power of two is aligned to it; any other, to 8 bytes.
  static constexpr std::size_t kMaxBlock = 8192;

  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  static void free(void* block) noexcept;

  static Handle handle_of(const void* block) noexcept;

  [[nodiscard]] std::byte* address_of(Handle handle) const noexcept {
    // Relaxed: the handle came through a release that followed the region's publication.
    auto* region = reinterpret_cast<std::byte*>(
        regions_[handle >> kOffsetBits].load(std::memory_order_relaxed));
    return region + offset_of(handle);
  }

  /// Any number will do for a handle.
  void prefetch(Handle handle) const noexcept {
    // Relaxed: nothing is read through it.
    const auto region = reinterpret_cast<std::uintptr_t>(
        regions_[handle >> kOffsetBits].load(std::memory_order_relaxed));
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    seam::prefetch_to_read(reinterpret_cast<void*>(region + offset_of(handle)));
  }

  /// The chunks that are in use, or empty but not yet given back.
  [[nodiscard]] std::size_t bytes_held() const noexcept;

  /// Gives the kernel the empty chunks of the next region that has any, unless the heap has no more
  /// than `keep`. Returns whether it did.
  bool trim(std::size_t keep) noexcept;

 private:
  friend class HeapCache;
  struct Region;
  struct Chunk;

  static constexpr std::size_t kGrain = 8;
  static constexpr std::size_t kChunkBytes = std::size_t{1} << tuning::kChunkBits;
  static constexpr std::size_t kHeaderBytes = 4096;
  static constexpr std::size_t kRegionChunks = 64;
  static constexpr std::size_t kRegionBytes = kChunkBytes * kRegionChunks;
  static constexpr unsigned kOffsetBits = tuning::kChunkBits + 6 - 3;
  static constexpr std::size_t kMaxRegions = std::size_t{1} << (32 - kOffsetBits);

  // 2176 fits a lane's block with moodycamel's header.
  static constexpr std::array<std::uint16_t, 34> kClassBytes{
      8,   16,  24,  32,  40,  48,  56,  64,  72,  80,   88,   96,   104,  112,  120,  128,  160,
      192, 224, 256, 320, 384, 448, 512, 640, 768, 1024, 1280, 1536, 2048, 2176, 3072, 4096, 8192};
  static constexpr auto kClassOfGrains = [] {
    std::array<std::uint8_t, kMaxBlock / kGrain + 1> table{};
    std::uint8_t size_class = 0;
    for (std::size_t grains = 0; grains < table.size(); ++grains) {
      if (grains * kGrain > kClassBytes[size_class]) ++size_class;
      table[grains] = size_class;
    }
    return table;
  }();

  // One pool for each size class, then these.
  static constexpr std::size_t kDirty = kClassBytes.size();
  static constexpr std::size_t kClean = kDirty + 1;
  static constexpr std::size_t kPools = kClean + 1;

  // Both fields only steer the search, so every access is relaxed.
  struct Pool {
    Atomic<std::int64_t> chunks{0};
    Atomic<std::size_t> last_region{0};
  };

  static std::size_t class_of(std::size_t bytes) noexcept {
    return kClassOfGrains[(bytes + kGrain - 1) / kGrain];
  }
  static std::size_t offset_of(Handle handle) noexcept {
    return std::size_t{handle & ((1U << kOffsetBits) - 1)} * kGrain;
  }
  static Region& region_of(const void* address) noexcept;
  static Chunk& chunk_of(const void* address) noexcept;

  /// Adds a chain of blocks to a chunk's free list, and moves the chunk to the pool it now suits.
  static void give(Chunk& chunk, void* first, void* last, std::size_t count) noexcept;
  static void list(Chunk& chunk, std::size_t size_class, bool offered) noexcept;

  Chunk* acquire(std::size_t size_class) noexcept;
  Region* find(std::size_t pool) noexcept;
  Chunk* take(std::size_t pool) noexcept;
  Chunk* map_region() noexcept;
  void offer(Region& region, std::size_t pool, std::uint64_t chunks) noexcept;
  std::uint64_t claim(Region& region, std::size_t pool, std::uint64_t chunks) noexcept;

  MappedArray<Region*, kMaxRegions> regions_;
  alignas(kCacheLine) Atomic<std::size_t> region_count_{0};
  std::array<Pool, kPools> pools_{};
};

/// One chunk of each size class, to allocate from with no atomics.
class HeapCache {
 public:
  explicit HeapCache(Heap& heap) noexcept : heap_(heap) {}
  HeapCache(const HeapCache&) = delete;
  HeapCache& operator=(const HeapCache&) = delete;
  ~HeapCache();

  /// Null if there is no memory. `bytes` is at most Heap::kMaxBlock.
  void* allocate(std::size_t bytes) noexcept {
    if (!seam::admit_allocation()) return nullptr;
    const std::size_t size_class = Heap::class_of(bytes);
    return !bins_[size_class].empty() || refill(size_class) ? take(size_class) : nullptr;
  }

  /// As allocate, but null if this cache has no such block at hand.
  void* try_allocate(std::size_t bytes) noexcept {
    const std::size_t size_class = Heap::class_of(bytes);
    return bins_[size_class].empty() || !seam::admit_allocation() ? nullptr : take(size_class);
  }

  /// As Heap::free, but a block of this cache's own chunk is the next one handed out.
  void free(void* block, std::size_t bytes) noexcept;

 private:
  friend class Heap;

  struct Bin {
    std::byte* chunk = nullptr;
    std::byte* free = nullptr;
    std::byte* fresh = nullptr;  // From here to `end`, no block has been carved.
    std::byte* end = nullptr;

    [[nodiscard]] bool empty() const noexcept { return free == nullptr && fresh == end; }
  };

  static std::byte*& next_of(void* block) noexcept { return *static_cast<std::byte**>(block); }

  static void mark_usable(void* memory, std::size_t bytes, bool usable) noexcept {
    seam::note_usable(memory, bytes, usable);
#ifdef RECONQ_ASAN
    (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(memory, bytes);
#endif
  }

  void* take(std::size_t size_class) noexcept {
    Bin& bin = bins_[size_class];
    const std::size_t size = Heap::kClassBytes[size_class];
    std::byte* block = bin.free;
    if (block != nullptr) {
      bin.free = next_of(block);
      seam::prefetch_to_write(bin.free);  // Freed blocks come in no order.
    } else {
      block = bin.fresh;
      bin.fresh += size;
    }
    mark_usable(block, size, true);
    return block;
  }

  [[gnu::noinline]] bool refill(std::size_t size_class) noexcept;

  Heap& heap_;
  std::array<Bin, Heap::kClassBytes.size()> bins_{};
};

}  // namespace reconq::detail
