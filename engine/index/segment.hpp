// A small open-addressed table: one part of the index. Index states the protocol.
//
// A slot holds a key's hash and the handle of its record, and is written once. The eight slots of a
// cache line fill from the first, and a probe moves on to the next line only from a full one.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/atomic_pair.hpp"
#include "base/tuning.hpp"
#include "memory/slab_allocator.hpp"

// A test seam must see every access, so it gets the portable search.
#if defined(__x86_64__) && !defined(RECONQ_SEAM_HEADER)
#define RECONQ_VECTOR_SEARCH 1
#include <emmintrin.h>
#endif

namespace reconq::detail {

/// What a slot holds: a key's hash in the upper half, and its record's handle in the lower.
using KeyId = std::uint64_t;
using Slot = Atomic<KeyId>;

/// Written to a line's first empty slot to stop all further inserts in that line.
inline constexpr KeyId kFrozenSlot = 1;

struct alignas(kCacheLine) SlotLine {
  /// One bit for each slot. The slots are read one by one, in no set order.
  struct Matches {
    unsigned same_hash = 0;
    unsigned vacant = 0;  ///< Empty or frozen.
  };

  /// Compares every slot with `hash`, without branching on the slots' contents.
  [[nodiscard, gnu::always_inline]] Matches match(std::uint32_t hash) const noexcept {
#ifdef RECONQ_VECTOR_SEARCH
    // C++ has no atomic vector load. This one reads each aligned word whole, and is ordered like
    // any other load on x86.
    const auto hashes_from = [this](std::size_t first) {
      __m128 left;
      __m128 right;
      asm volatile("movaps %1, %0" : "=x"(left) : "m"(slots[first]));
      asm volatile("movaps %1, %0" : "=x"(right) : "m"(slots[first + 2]));
      return _mm_castps_si128(_mm_shuffle_ps(left, right, 0xDD));
    };
    static_assert(tuning::kLineSlots == 8);
    const __m128i low = hashes_from(0);
    const __m128i high = hashes_from(4);
    const auto equal_to = [&](__m128i value) {
      const __m128i words =
          _mm_packs_epi32(_mm_cmpeq_epi32(low, value), _mm_cmpeq_epi32(high, value));
      return static_cast<unsigned>(_mm_movemask_epi8(_mm_packs_epi16(words, _mm_setzero_si128())));
    };
    return {.same_hash = equal_to(_mm_set1_epi32(static_cast<int>(hash))),
            .vacant = equal_to(_mm_setzero_si128())};
#else
    Matches matches;
    for (std::size_t place = 0; place < slots.size(); ++place) {
      const std::uint32_t found = upper_half(slots[place].load(std::memory_order_seq_cst));
      matches.same_hash |= static_cast<unsigned>(found == hash) << place;
      matches.vacant |= static_cast<unsigned>(found == 0) << place;
    }
    return matches;
#endif
  }

  /// The slot of the lowest bit. There must be one.
  [[nodiscard]] Slot& first_of(unsigned bits) noexcept {
    return slots[static_cast<unsigned>(__builtin_ctz(bits))];
  }

  std::array<Slot, tuning::kLineSlots> slots;
};

/// The address of a segment's cache lines and their count, packed in one word to save a cache miss.
class Segment {
 public:
  /// Occupies the cache line before the first line of slots.
  struct alignas(kCacheLine) Header {
    Handle block;                // 0 if the segment has a mapping of its own.
    std::uint64_t next_retired;  // Links the list of the thread that retired the segment.
  };

  /// This many low bits of a hash choose the line where a probe begins. The directory uses the
  /// rest.
  static constexpr unsigned kHashBits = 12;
  static constexpr std::uint32_t kMaxLines = 65535;

  Segment() = default;
  constexpr explicit Segment(std::uint64_t bits) noexcept : bits_(bits) {}
  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }
  explicit operator bool() const noexcept { return bits_ != 0; }

  /// A segment of one frozen line, which is never freed.
  struct Shared {
    Header header{kSharedBlock, 0};
    SlotLine line{{Slot(kFrozenSlot)}};
  };
  explicit Segment(const Shared& shared) noexcept : Segment(&shared.line, 1) {}
  [[nodiscard]] bool is_shared() const noexcept { return header().block == kSharedBlock; }

  /// Nothing if there is no memory. `lines` is one less than a power of two.
  static Segment make(SlabCache& cache, std::uint32_t lines, std::span<const KeyId> keys) noexcept;
  void free(SlabAllocator& slabs) const noexcept;

  [[nodiscard]] std::uint32_t size() const noexcept {
    return static_cast<std::uint32_t>(bits_ >> kSizeShift);
  }
  [[nodiscard]] std::size_t bytes() const noexcept { return (size() + 1) * kCacheLine; }
  [[nodiscard]] std::span<SlotLine> lines() const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<SlotLine*>(bits_ % (std::uint64_t{1} << kSizeShift)), size()};
  }
  [[nodiscard]] Header& header() const noexcept {
    return reinterpret_cast<Header*>(lines().data())[-1];
  }
  [[nodiscard]] std::uint32_t home_of(std::uint32_t hash) const noexcept {
    return hash % (1U << kHashBits) * size() >> kHashBits;
  }

  /// Whether more than half of the lines are full.
  [[nodiscard]] bool crowded() const noexcept;
  /// Calls `visitor(id)` for each slot that is in use.
  void for_each(auto visitor) const {
    for (const SlotLine& line : lines()) {
      for (const Slot& slot : line.slots) {
        const KeyId id = slot.load(std::memory_order_seq_cst);
        if (id <= kFrozenSlot) break;
        visitor(id);
      }
    }
  }
  /// Ends all inserts, writes the keys to `out`, and returns how many. Any number of threads may
  /// call it, and all get the same keys.
  std::size_t freeze(std::span<KeyId> out) const noexcept;

 private:
  static constexpr unsigned kSizeShift = 48;
  static constexpr Handle kSharedBlock = 1;

  Segment(const SlotLine* lines, std::uint32_t size) noexcept
      : bits_(std::uint64_t{size} << kSizeShift | reinterpret_cast<std::uintptr_t>(lines)) {}

  std::uint64_t bits_ = 0;
};

}  // namespace reconq::detail
