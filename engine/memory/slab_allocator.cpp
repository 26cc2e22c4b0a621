// Three levels of bitmaps lead to a free block: a bit for its region, one for its chunk and one for
// the block. A thread that frees sets them from the bottom up. A thread that finds nothing below a
// bit clears it and then checks again. All of that is seq_cst, so one of the two sees the other,
// and a block's bit also publishes its memory to the next user.
#include "memory/slab_allocator.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

namespace reconq::detail {
namespace {

constexpr std::uint64_t bit_at(std::size_t place) noexcept {
  return std::uint64_t{1} << place % 64;
}

constexpr std::size_t lowest_bit(std::uint64_t bits) noexcept {
  return static_cast<std::size_t>(std::countr_zero(bits));
}

/// Blocks smaller than the smallest record leave part of their chunk unused. That keeps the bitmaps
/// small, which matters because they never go back to the kernel.
constexpr std::size_t blocks_in_chunk(SizeClass size) noexcept {
  return SizeClass::kLargest / std::max(size.bytes(), SizeClass::of_record(24).bytes());
}

constexpr std::size_t words_in_chunk(SizeClass size) noexcept {
  return (blocks_in_chunk(size) + 63) / 64;
}

/// The bits of this word of an empty chunk's bitmap.
constexpr std::uint64_t all_blocks(SizeClass size, std::size_t word) noexcept {
  const std::size_t blocks = blocks_in_chunk(size) - word * 64;
  return blocks >= 64 ? ~std::uint64_t{0} : bit_at(blocks) - 1;
}

void set_bit(Atomic<std::uint64_t>& word, std::uint64_t bit) noexcept {
  if ((word.load(std::memory_order_seq_cst) & bit) == 0) {
    word.fetch_or(bit, std::memory_order_seq_cst);
  }
}

}  // namespace

// A region's header. It occupies the region's first chunk, and begins as all zeros.
struct SlabAllocator::Region {
  using Bitmap =
      std::array<Atomic<std::uint64_t>, words_in_chunk(SizeClass::plain(SizeClass::kSmallest))>;

  /// The chunks that have a class, and those that a trim is giving back.
  Atomic<std::uint64_t> taken_chunks;
  /// The chunks that have handed out a block since they were last given back.
  Atomic<std::uint64_t> resident_chunks;
  std::array<Atomic<std::uint64_t>, SizeClass::kCount> chunks_with_free;
  /// For each chunk and word size, the block that holds its side words, or 0. The release in
  /// make_side_word() pairs with the acquire in side_word().
  std::array<std::array<Atomic<Handle>, 2>, kRegionChunks> side_words;
  std::array<std::uint8_t, kRegionChunks> classes;  // Written before a chunk's first free bit.
  bool was_trimmed;                                 // Used only by trim().
  alignas(kCacheLine) std::array<Bitmap, kRegionChunks - 1> bitmaps;

  static std::size_t place_of(Handle block) noexcept {
    return block / kChunkGrains % kRegionChunks;
  }
  template <class Word>
  Atomic<Handle>& side_words_of(Handle block) noexcept {
    return side_words[place_of(block)][sizeof(Word) == 4 ? 0 : 1];
  }
  Bitmap& bitmap_of(Handle block) noexcept { return bitmaps[place_of(block) - 1]; }
  [[nodiscard]] SizeClass class_of(Handle block) const noexcept {
    return SizeClass(classes[place_of(block)]);
  }
};

SlabAllocator::~SlabAllocator() {
  // Relaxed: no other thread is left.
  for (std::size_t index = 0; index < region_count_.load(std::memory_order_relaxed); ++index) {
    std::byte* region = regions_[index].load(std::memory_order_relaxed);
    mark_usable(region, kRegionBytes, true);
    seam::unmap(region, kRegionBytes);
  }
}

void SlabAllocator::free(Handle block) noexcept {
  const SizeClass size = region_of(block).class_of(block);
  if (size.is_plain()) mark_usable(address_of(block), size.bytes(), false);
  give({1, block}, size);
}

template <class Word>
Atomic<Word>* SlabAllocator::side_word(Handle block) const noexcept {
  Region& region = region_of(block);
  const Handle words = region.side_words_of<Word>(block).load(std::memory_order_acquire);
  if (words == 0) return nullptr;
  const std::uint32_t place = block % kChunkGrains / (region.class_of(block).bytes() / kGrain);
  return reinterpret_cast<Atomic<Word>*>(address_of(words)) + place;
}
template Atomic<std::uint32_t>* SlabAllocator::side_word<std::uint32_t>(Handle) const noexcept;
template Atomic<std::uint64_t>* SlabAllocator::side_word<std::uint64_t>(Handle) const noexcept;

void SlabAllocator::give(FreeBlocks blocks, SizeClass size) noexcept {
  const std::uint32_t place = blocks.first % kChunkGrains / (size.bytes() / kGrain);
  Atomic<std::uint64_t>& bits = region_of(blocks.first).bitmap_of(blocks.first)[place / 64];
  // The bits are clear, so adding sets them. Unlike an OR, that is one instruction on x86.
  if (bits.fetch_add(blocks.bits << place % 64, std::memory_order_seq_cst) == 0) {
    announce_chunk(blocks.first, size);
  }
}

void SlabAllocator::announce_chunk(Handle chunk, SizeClass size) noexcept {
  const std::size_t index = chunk / kRegionGrains;
  set_bit(region_of(chunk).chunks_with_free[size.index()], bit_at(Region::place_of(chunk)));
  set_bit(regions_with_free(index, size), bit_at(index));
}

[[gnu::noinline]] SlabAllocator::FreeBlocks SlabAllocator::take(SizeClass size) noexcept {
  do {  // Repeats when other threads took all that was added.
    const std::size_t count = region_count_.load(std::memory_order_seq_cst);
    for (std::size_t first = 0; first < count; first += 64) {
      std::uint64_t regions = regions_with_free(first, size).load(std::memory_order_seq_cst);
      for (; regions != 0; regions &= regions - 1) {
        const FreeBlocks blocks = take_from(first + lowest_bit(regions), size);
        if (blocks.bits != 0) return blocks;
      }
    }
  } while (grow(size));
  return {};
}

SlabAllocator::FreeBlocks SlabAllocator::take_from(std::size_t region, SizeClass size) noexcept {
  const auto start = static_cast<Handle>(region * kRegionGrains);
  Atomic<std::uint64_t>& chunks = region_of(start).chunks_with_free[size.index()];
  for (std::uint64_t rest = chunks.load(std::memory_order_seq_cst); rest != 0; rest &= rest - 1) {
    const Handle chunk = start + static_cast<Handle>(lowest_bit(rest)) * kChunkGrains;
    if (const FreeBlocks blocks = take_from_chunk(chunk, size); blocks.bits != 0) return blocks;
    chunks.fetch_and(~bit_at(lowest_bit(rest)), std::memory_order_seq_cst);
    if (count_free(chunk, size) != 0) announce_chunk(chunk, size);
  }
  Atomic<std::uint64_t>& regions = regions_with_free(region, size);
  regions.fetch_and(~bit_at(region), std::memory_order_seq_cst);
  if (chunks.load(std::memory_order_seq_cst) != 0) set_bit(regions, bit_at(region));
  return {};
}

SlabAllocator::FreeBlocks SlabAllocator::take_from_chunk(Handle chunk, SizeClass size) noexcept {
  constexpr std::uint32_t kCachedBytes = 4096;
  Region& region = region_of(chunk);
  for (std::uint32_t word = 0; word < words_in_chunk(size); ++word) {
    Atomic<std::uint64_t>& bits = region.bitmap_of(chunk)[word];
    std::uint64_t seen = bits.load(std::memory_order_seq_cst);
    while (seen != 0) {  // Repeats when another thread took or freed a block.
      std::uint64_t left = size.bytes() * 64 <= kCachedBytes ? 0 : seen;
      for (std::uint32_t bytes = 0; left != 0 && bytes < kCachedBytes; bytes += size.bytes()) {
        left &= left - 1;
      }
      if (!bits.compare_exchange_weak(seen, left, std::memory_order_seq_cst,
                                      std::memory_order_seq_cst)) {
        continue;
      }
      const std::uint64_t mark = bit_at(Region::place_of(chunk));
      if ((region.resident_chunks.load(std::memory_order_seq_cst) & mark) == 0 &&
          (region.resident_chunks.fetch_or(mark, std::memory_order_seq_cst) & mark) == 0) {
        // Relaxed: bytes_held() is an estimate.
        resident_chunks_.fetch_add(1, std::memory_order_relaxed);
      }
      return {seen & ~left, chunk + word * 64 * (size.bytes() / kGrain)};
    }
  }
  return {};
}

std::size_t SlabAllocator::count_free(Handle chunk, SizeClass size) const noexcept {
  std::size_t count = 0;
  for (const auto& bits :
       std::span(region_of(chunk).bitmap_of(chunk)).first(words_in_chunk(size))) {
    count += static_cast<std::size_t>(std::popcount(bits.load(std::memory_order_seq_cst)));
  }
  return count;
}

bool SlabAllocator::is_sparse(Handle block) const noexcept {
  const SizeClass size = region_of(block).class_of(block);
  return 2 * count_free(block, size) > blocks_in_chunk(size);
}

bool SlabAllocator::grow(SizeClass size) noexcept {
  const std::size_t count = region_count_.load(std::memory_order_seq_cst);
  if (count == 0) return map_region(0);
  const auto start = static_cast<Handle>((count - 1) * kRegionGrains);
  Region& region = region_of(start);
  std::uint64_t taken = region.taken_chunks.load(std::memory_order_seq_cst);
  if ((kUsableChunks & ~taken) == 0) return map_region(count);

  // A thread that loses this race looks again, since the winner may want the same class.
  const std::size_t place = lowest_bit(kUsableChunks & ~taken);
  if (region.taken_chunks.compare_exchange_strong(
          taken, taken | bit_at(place), std::memory_order_seq_cst, std::memory_order_seq_cst)) {
    region.classes[place] = static_cast<std::uint8_t>(size.index());
    give_whole(start + static_cast<Handle>(place) * kChunkGrains, size, words_in_chunk(size));
    // Ask for a spare region late, so that a queue which stops growing seldom holds one, and a
    // small queue never does.
    if (count > 1 && place >= kRegionChunks / 2) spare_.ask();
  }
  return true;
}

bool SlabAllocator::map_region(std::size_t index) noexcept {
  static_assert(sizeof(Region) <= kChunkBytes && kRegionGrains == 1U << AddressMap::kRegionBits);
  if (index == kMaxRegions) return false;
  std::byte* none = nullptr;
  if (regions_[index].load(std::memory_order_seq_cst) == nullptr) {
    void* memory = spare_.take();
    if (memory == nullptr) memory = seam::map(kRegionBytes, 0);
    if (memory == nullptr) return false;
    // Only the spare region has been touched, so the mappings of threads that lose this race cost
    // no memory.
    if (!regions_[index].compare_exchange_strong(none, static_cast<std::byte*>(memory),
                                                 std::memory_order_seq_cst,
                                                 std::memory_order_seq_cst)) {
      seam::unmap(memory, kRegionBytes);
    }
  }
  region_count_.compare_exchange_strong(index, index + 1, std::memory_order_seq_cst,
                                        std::memory_order_seq_cst);
  return true;
}

bool SlabAllocator::take_whole(Handle chunk, SizeClass size) noexcept {
  for (std::size_t word = 0; word < words_in_chunk(size); ++word) {
    std::uint64_t all = all_blocks(size, word);
    if (!region_of(chunk).bitmap_of(chunk)[word].compare_exchange_strong(
            all, 0, std::memory_order_seq_cst, std::memory_order_seq_cst)) {
      give_whole(chunk, size, word);
      return false;
    }
  }
  return true;
}

void SlabAllocator::give_whole(Handle chunk, SizeClass size, std::size_t words) noexcept {
  for (std::size_t word = 0; word < words; ++word) {
    // No other thread holds a block of this word.
    region_of(chunk).bitmap_of(chunk)[word].store(all_blocks(size, word),
                                                  std::memory_order_seq_cst);
  }
  announce_chunk(chunk, size);
}

bool SlabAllocator::trim(Trim& pass) noexcept {
  if (pass.next_region >= region_count_.load(std::memory_order_seq_cst)) return false;
  const auto start = static_cast<Handle>(pass.next_region++ * kRegionGrains);
  const auto chunk_at = [start](std::uint64_t bits) {
    return start + static_cast<Handle>(lowest_bit(bits)) * kChunkGrains;
  };
  Region& region = region_of(start);

  std::uint64_t empty = 0;
  for (std::uint64_t rest = region.resident_chunks.load(std::memory_order_seq_cst); rest != 0;
       rest &= rest - 1) {
    const SizeClass size = region.class_of(chunk_at(rest));
    const std::size_t unused = count_free(chunk_at(rest), size);
    if (unused != blocks_in_chunk(size)) {
      if (!size.holds_records()) continue;
      pass.unused_bytes += unused * size.bytes();
      pass.used_bytes += (blocks_in_chunk(size) - unused) * size.bytes();
    } else if (pass.chunks_to_keep != 0) {
      --pass.chunks_to_keep;
    } else if (take_whole(chunk_at(rest), size)) {
      empty |= rest & -rest;
      for (Atomic<Handle>& side_words : region.side_words[lowest_bit(rest)]) {
        // Relaxed: taking every block of the chunk has ordered this after all users of its words.
        const Handle words = side_words.exchange(0, std::memory_order_relaxed);
        if (words != 0) free(words);
        pass.freed_blocks |= words != 0;
      }
    }
  }
  if (empty == 0) return true;

  std::uint64_t unassigned = 0;
  if (start != 0 && !std::exchange(region.was_trimmed, true)) {
    // Otherwise the kernel would refill the discarded pages to make a huge page.
    seam::want_huge_pages(&region, kRegionBytes, false);
    // A huge page also brought in the chunks that have no class yet.
    unassigned =
        kUsableChunks & ~region.taken_chunks.fetch_or(kUsableChunks, std::memory_order_seq_cst);
    constexpr std::size_t kHeaderBytes = (sizeof(Region) + 4095) / 4096 * 4096;
    seam::discard(address_of(start) + kHeaderBytes, kChunkBytes - kHeaderBytes);
  }
  for (std::uint64_t rest = empty | unassigned; rest != 0; rest &= rest + (rest & -rest)) {
    const auto run = static_cast<std::size_t>(std::countr_one(rest >> lowest_bit(rest)));
    seam::discard(address_of(chunk_at(rest)), run * kChunkBytes);
  }

  region.taken_chunks.fetch_and(~unassigned, std::memory_order_seq_cst);
  region.resident_chunks.fetch_and(~empty, std::memory_order_seq_cst);
  for (; empty != 0; empty &= empty - 1) {
    const SizeClass size = region.class_of(chunk_at(empty));
    // Relaxed: bytes_held() is an estimate.
    resident_chunks_.fetch_sub(1, std::memory_order_relaxed);
    give_whole(chunk_at(empty), size, words_in_chunk(size));
  }
  return true;
}

template <class Word>
bool SlabCache::make_side_word(Handle block) noexcept {
  if (slabs_.side_word<Word>(block) != nullptr) return true;
  SlabAllocator::Region& region = slabs_.region_of(block);
  const std::size_t count = blocks_in_chunk(region.class_of(block));
  const Handle words = allocate(SizeClass::plain(count * sizeof(Word)));
  if (words == 0) return false;
  std::uninitialized_value_construct_n(reinterpret_cast<Atomic<Word>*>(slabs_.address_of(words)),
                                       count);
  Handle none = 0;
  if (!region.side_words_of<Word>(block).compare_exchange_strong(
          none, words, std::memory_order_release, std::memory_order_acquire)) {
    slabs_.free(words);
  }
  return true;
}
template bool SlabCache::make_side_word<std::uint32_t>(Handle) noexcept;
template bool SlabCache::make_side_word<std::uint64_t>(Handle) noexcept;

void SlabCache::recycle(Handle block) noexcept {
  const SizeClass size = slabs_.region_of(block).class_of(block);
  SlabAllocator::FreeBlocks& bin = bins_[size.index()];
  // Free some blocks anyway, so that the high chunks of a constantly busy queue still empty.
  if (bin.bits != 0 || ++recycled_ % tuning::kRecycledPerFree == 0) return slabs_.free(block);
  bin = {1, block};
}

void SlabCache::flush() noexcept {
  for (std::size_t index = 0; index < bins_.size(); ++index) {
    if (bins_[index].bits != 0) slabs_.give(std::exchange(bins_[index], {}), SizeClass(index));
  }
}

}  // namespace reconq::detail
