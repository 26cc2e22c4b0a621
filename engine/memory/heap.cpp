#include "memory/heap.hpp"

#include <algorithm>
#include <bit>
#include <new>

namespace reconq::detail {
namespace {

enum class ChunkState : std::uint16_t { owned, loose, listed };

struct ChunkWord {
  std::uint16_t first;   // The first free block, in grains from the chunk's start.
  std::uint16_t free;    // The length of that list.
  std::uint16_t carved;  // Blocks ever handed out. Stale while the chunk is owned.
  ChunkState state;

  static ChunkWord of(std::uint64_t bits) noexcept { return std::bit_cast<ChunkWord>(bits); }
  [[nodiscard]] std::uint64_t bits() const noexcept { return std::bit_cast<std::uint64_t>(*this); }
  [[nodiscard]] bool unused() const noexcept { return free == carved; }
};

}  // namespace

// Every access to a chunk's word and to a pool's bits is seq_cst. That hands blocks and chunks
// over, and makes sure that of a thread listing a chunk and one freeing its last block, one sees
// the other.
struct alignas(32) Heap::Chunk {
  Atomic<std::uint64_t> word{0};
  std::byte* memory = nullptr;
  std::size_t size_class = 0;  // Written by whoever takes the empty chunk.

  [[nodiscard]] std::uint64_t bit() const noexcept {
    return std::uint64_t{1} << (reinterpret_cast<std::uintptr_t>(memory) / kChunkBytes %
                                kRegionChunks);
  }
};

// Has the region's first chunk to itself, so that no block has handle 0.
struct Heap::Region {
  Heap* heap = nullptr;
  std::size_t index = 0;
  Atomic<bool> huge{false};  // Relaxed: it only saves system calls.
  alignas(kCacheLine) std::array<Atomic<std::uint64_t>, kPools> pools{};
  std::array<Chunk, kRegionChunks> chunks{};
};

Heap::~Heap() {
  // Relaxed: no other thread is left.
  const std::size_t count = std::min(region_count_.load(std::memory_order_relaxed), kMaxRegions);
  for (std::size_t index = 0; index < count; ++index) {
    Region* region = regions_[index].load(std::memory_order_relaxed);
    HeapCache::mark_usable(region, kRegionBytes, true);
    seam::unmap(region, kRegionBytes);
  }
}

Heap::Region& Heap::region_of(const void* address) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<Region*>(reinterpret_cast<std::uintptr_t>(address) & -kRegionBytes);
}

Heap::Chunk& Heap::chunk_of(const void* address) noexcept {
  return region_of(address)
      .chunks[reinterpret_cast<std::uintptr_t>(address) / kChunkBytes % kRegionChunks];
}

Handle Heap::handle_of(const void* block) noexcept {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) % kRegionBytes / kGrain;
  return static_cast<Handle>(region_of(block).index << kOffsetBits | offset);
}

[[gnu::noinline]] void Heap::free(void* block) noexcept {
  Chunk& chunk = chunk_of(block);
  HeapCache::mark_usable(static_cast<std::byte*>(block) + kGrain,
                         kClassBytes[chunk.size_class] - kGrain, false);
  give(chunk, block, block, 1);
}

void Heap::give(Chunk& chunk, void* first, void* last, std::size_t count) noexcept {
  // Read now: once the blocks are in the list, the chunk may empty and change class.
  const std::size_t size_class = chunk.size_class;
  const std::size_t capacity = kChunkBytes / kClassBytes[size_class];

  std::uint64_t seen = chunk.word.load(std::memory_order_seq_cst);
  ChunkWord next{};
  do {  // Retries when another free, or the owner, got in first.
    next = ChunkWord::of(seen);
    HeapCache::next_of(last) = next.free == 0 ? nullptr : chunk.memory + next.first * kGrain;
    next.first = static_cast<std::uint16_t>(
        static_cast<std::size_t>(static_cast<std::byte*>(first) - chunk.memory) / kGrain);
    next.free = static_cast<std::uint16_t>(next.free + count);
    if (next.state == ChunkState::loose && (next.free + capacity - next.carved) * 4 >= capacity) {
      next.state = ChunkState::listed;
    }
  } while (!chunk.word.compare_exchange_weak(seen, next.bits(), std::memory_order_seq_cst,
                                             std::memory_order_seq_cst));

  const bool offered = ChunkWord::of(seen).state == ChunkState::listed;
  if (next.state == ChunkState::listed && (!offered || next.unused())) {
    list(chunk, size_class, offered);
  }
}

void Heap::list(Chunk& chunk, std::size_t size_class, bool offered) noexcept {
  Region& region = region_of(chunk.memory);
  Heap& heap = *region.heap;
  const auto unused = [&] {
    return ChunkWord::of(chunk.word.load(std::memory_order_seq_cst)).unused();
  };
  // Repeats only if the chunk was taken, used and listed again between the look and the claim.
  for (;; offered = false) {
    if (!offered) heap.offer(region, size_class, chunk.bit());
    if (!unused() || heap.claim(region, size_class, chunk.bit()) == 0) return;
    if (unused()) break;
  }
  heap.offer(region, kDirty, chunk.bit());
}

void Heap::offer(Region& region, std::size_t pool, std::uint64_t chunks) noexcept {
  pools_[pool].chunks.fetch_add(std::popcount(chunks), std::memory_order_relaxed);
  region.pools[pool].fetch_or(chunks, std::memory_order_seq_cst);
}

std::uint64_t Heap::claim(Region& region, std::size_t pool, std::uint64_t chunks) noexcept {
  const std::uint64_t won =
      region.pools[pool].fetch_and(~chunks, std::memory_order_seq_cst) & chunks;
  pools_[pool].chunks.fetch_sub(std::popcount(won), std::memory_order_relaxed);
  return won;
}

Heap::Region* Heap::find(std::size_t pool) noexcept {
  if (pools_[pool].chunks.load(std::memory_order_relaxed) <= 0) return nullptr;
  // Relaxed: a region that this misses is only passed over.
  const std::size_t count = std::min(region_count_.load(std::memory_order_relaxed), kMaxRegions);
  const std::size_t start = pools_[pool].last_region.load(std::memory_order_relaxed);
  for (std::size_t step = 0; step < count; ++step) {
    // Acquire: pairs with the release in map_region().
    Region* region = regions_[(start + step) % count].load(std::memory_order_acquire);
    if (region != nullptr && region->pools[pool].load(std::memory_order_seq_cst) != 0) {
      pools_[pool].last_region.store(region->index, std::memory_order_relaxed);
      return region;
    }
  }
  return nullptr;
}

Heap::Chunk* Heap::take(std::size_t pool) noexcept {
  while (Region* region = find(pool)) {  // Retries when another thread took the chunk.
    const std::uint64_t offered = region->pools[pool].load(std::memory_order_seq_cst);
    if (const std::uint64_t won = claim(*region, pool, offered & -offered); won != 0) {
      return &region->chunks[static_cast<std::size_t>(std::countr_zero(won))];
    }
  }
  return nullptr;
}

Heap::Chunk* Heap::map_region() noexcept {
  static_assert(sizeof(Region) <= kHeaderBytes && kHeaderBytes <= kChunkBytes);
  auto* memory = static_cast<std::byte*>(seam::map(kRegionBytes, kRegionBytes));
  if (memory == nullptr) return nullptr;
  // Relaxed: this only picks a place in the table.
  const std::size_t index = region_count_.fetch_add(1, std::memory_order_relaxed);
  if (index >= kMaxRegions) {
    seam::unmap(memory, kRegionBytes);
    return nullptr;
  }
  // A small queue should not hold 2 MiB. A large one saves most of its page faults.
  const bool huge = index != 0;
  if (huge) seam::want_huge_pages(memory, kRegionBytes, true);
  auto* region = ::new (memory) Region;
  region->huge.store(huge, std::memory_order_relaxed);
  region->heap = this;
  region->index = index;
  for (std::size_t i = 0; i < kRegionChunks; ++i)
    region->chunks[i].memory = memory + i * kChunkBytes;
  // Release: pairs with the acquire in find().
  regions_[index].store(region, std::memory_order_release);
  offer(*region, kClean, ~std::uint64_t{0b11});
  return &region->chunks[1];
}

Heap::Chunk* Heap::acquire(std::size_t size_class) noexcept {
  if (Chunk* used = take(size_class)) return used;
  Chunk* chunk = take(kDirty);
  if (chunk == nullptr) chunk = take(kClean);
  if (chunk == nullptr) chunk = map_region();
  if (chunk == nullptr) return nullptr;
  chunk->size_class = size_class;
  chunk->word.store(ChunkWord{}.bits(), std::memory_order_seq_cst);
  HeapCache::mark_usable(chunk->memory, kChunkBytes, false);
  return chunk;
}

std::size_t Heap::bytes_held() const noexcept {
  // Relaxed: it is an estimate while other calls are in progress.
  const std::size_t regions = std::min(region_count_.load(std::memory_order_relaxed), kMaxRegions);
  const std::int64_t held = static_cast<std::int64_t>(regions * (kRegionChunks - 1)) -
                            pools_[kClean].chunks.load(std::memory_order_relaxed);
  return regions * kHeaderBytes +
         static_cast<std::size_t>(std::max<std::int64_t>(held, 0)) * kChunkBytes;
}

bool Heap::trim(std::size_t keep) noexcept {
  if (pools_[kDirty].chunks.load(std::memory_order_relaxed) <= static_cast<std::int64_t>(keep)) {
    return false;
  }
  Region* region = find(kDirty);
  if (region == nullptr) return false;
  std::uint64_t won = claim(*region, kDirty, ~std::uint64_t{0});
  if (region->huge.exchange(false, std::memory_order_relaxed)) {
    // Or the kernel would fill the holes again.
    seam::want_huge_pages(region, kRegionBytes, false);
    // Chunks that were never used may be resident too.
    won |= claim(*region, kClean, ~std::uint64_t{0});
    seam::discard(region->chunks[0].memory + kHeaderBytes, kChunkBytes - kHeaderBytes);
  }
  for (std::uint64_t rest = won; rest != 0; rest &= rest + (rest & -rest)) {
    const auto first = static_cast<std::size_t>(std::countr_zero(rest));
    const auto run = static_cast<std::size_t>(std::countr_one(rest >> first));
    seam::discard(region->chunks[first].memory, run * kChunkBytes);
  }
  offer(*region, kClean, won);
  return true;
}

HeapCache::~HeapCache() {
  for (std::size_t size_class = 0; size_class < bins_.size(); ++size_class) {
    const Bin& bin = bins_[size_class];
    if (bin.chunk == nullptr) continue;
    Heap::Chunk& chunk = Heap::chunk_of(bin.chunk);
    if (bin.free != nullptr) {
      std::size_t count = 1;
      std::byte* last = bin.free;
      for (; next_of(last) != nullptr; last = next_of(last)) ++count;
      Heap::give(chunk, bin.free, last, count);
    }
    // Listed even if full: whoever takes it then finds that out, and sets it loose.
    std::uint64_t seen = chunk.word.load(std::memory_order_seq_cst);
    ChunkWord next{};
    do {  // Retries when a free got in first.
      next = ChunkWord::of(seen);
      next.carved =
          static_cast<std::uint16_t>((bin.fresh - bin.chunk) / Heap::kClassBytes[size_class]);
      next.state = ChunkState::listed;
    } while (!chunk.word.compare_exchange_weak(seen, next.bits(), std::memory_order_seq_cst,
                                               std::memory_order_seq_cst));
    Heap::list(chunk, size_class, false);
  }
}

void HeapCache::free(void* block, std::size_t bytes) noexcept {
  const std::size_t size_class = Heap::class_of(bytes);
  Bin& bin = bins_[size_class];
  if (Heap::chunk_of(block).memory != bin.chunk) {
    Heap::free(block);
    return;
  }
  next_of(block) = bin.free;
  bin.free = static_cast<std::byte*>(block);
  mark_usable(bin.free + Heap::kGrain, Heap::kClassBytes[size_class] - Heap::kGrain, false);
}

bool HeapCache::refill(std::size_t size_class) noexcept {
  Bin& bin = bins_[size_class];
  const std::size_t size = Heap::kClassBytes[size_class];
  const auto capacity = static_cast<std::uint16_t>(Heap::kChunkBytes / size);

  while (bin.empty()) {
    if (bin.chunk == nullptr) {
      Heap::Chunk* chunk = heap_.acquire(size_class);
      if (chunk == nullptr) return false;
      const ChunkWord word = ChunkWord::of(chunk->word.load(std::memory_order_seq_cst));
      bin = {.chunk = chunk->memory,
             .free = nullptr,
             .fresh = chunk->memory + word.carved * size,
             .end = chunk->memory + capacity * size};
    }
    // Take the blocks freed so far, or let go of a chunk that has nothing left.
    Atomic<std::uint64_t>& word = Heap::chunk_of(bin.chunk).word;
    std::uint64_t seen = word.load(std::memory_order_seq_cst);
    ChunkWord next{.first = 0, .free = 0, .carved = capacity, .state = ChunkState::owned};
    do {  // Retries when a free got in first.
      const bool spent = ChunkWord::of(seen).free == 0 && bin.fresh == bin.end;
      next.state = spent ? ChunkState::loose : ChunkState::owned;
    } while (!word.compare_exchange_weak(seen, next.bits(), std::memory_order_seq_cst,
                                         std::memory_order_seq_cst));
    if (next.state == ChunkState::loose) {
      bin = {};
    } else if (ChunkWord::of(seen).free != 0) {
      bin.free = bin.chunk + ChunkWord::of(seen).first * Heap::kGrain;
    }
  }
  return true;
}

}  // namespace reconq::detail
