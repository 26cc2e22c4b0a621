// Finds the segment of a hash: a binary tree over the hash's top bits, with an array for each
// level.
//
// Hashes are evenly spread, so nearly all segments are at one or two levels. A search begins at the
// usual level, and so reads one or two entries however large the index is. It moves up from an
// entry that is not filled yet, and down from one that has split.
//
// Lock-free. A split takes effect with one CAS, which swaps a segment for a node that holds both of
// its halves. Any thread may then fill the two entries below. An entry is never emptied and a split
// never undone, which leaves under a byte for each key at the peak. Entries are seq_cst throughout,
// for the hazard pointers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "index/segment.hpp"

namespace reconq::detail {

class Directory {
 public:
  static constexpr unsigned kMaxDepth = 32 - Segment::kHashBits;

  /// A segment, and where it was found.
  struct Place {
    Atomic<std::uint64_t>* entry;
    Segment segment;

    /// Returns whether the directory still points to this segment.
    [[nodiscard]] bool is_current() const noexcept {
      return entry->load(std::memory_order_seq_cst) == segment.bits();
    }
    [[nodiscard]] bool replace(std::uint64_t successor) const noexcept {
      std::uint64_t expected = segment.bits();
      return entry->compare_exchange_strong(expected, successor, std::memory_order_seq_cst,
                                            std::memory_order_seq_cst);
    }
  };

  /// The shared segment that stands for every segment with no keys.
  [[nodiscard]] Segment empty() const noexcept { return Segment(empty_); }

  /// Begins with 2^`depth` empty segments.
  explicit Directory(unsigned depth);
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  ~Directory();

  [[gnu::always_inline]] Place locate(std::uint32_t hash) noexcept {
    const Place place = try_locate(hash);
    return place.segment ? place : search(hash, usual_depth_.load(std::memory_order_acquire));
  }
  /// Fast path of locate(). Returns a null segment unless it is at the usual level.
  [[gnu::always_inline]] Place try_locate(std::uint32_t hash) noexcept {
    // Acquire: pairs with the release in split(), which follows the making of that level.
    Atomic<std::uint64_t>& entry = entry_of(hash, usual_depth_.load(std::memory_order_acquire));
    const std::uint64_t seen = entry.load(std::memory_order_seq_cst);
    return {&entry, (seen & kSplitTag) == 0 ? Segment(seen) : Segment()};
  }

  /// How many of the hash's bits lead to this place.
  [[nodiscard]] unsigned depth_of(const Place& place, std::uint32_t hash) const noexcept;

  enum class Split : std::uint8_t { done, lost, no_memory };
  /// Replaces a segment, in which `hash` lies, with its two halves.
  Split split(SlabCache& cache, const Place& place, std::uint32_t hash,
              const std::array<Segment, 2>& halves) noexcept;

 private:
  /// The entries of the first levels are in this object. The others are mapped.
  static constexpr unsigned kInlineLevels = 6;
  static constexpr std::uint64_t kSplitTag = 1;

  static bool is_segment(std::uint64_t entry) noexcept {
    return entry != 0 && (entry & kSplitTag) == 0;
  }
  [[nodiscard]] Atomic<std::uint64_t>& entry_of(std::uint32_t hash, unsigned depth) const noexcept {
    // Relaxed: the caller knows of this level from usual_depth_, or from a split just above it.
    return levels_[depth].load(std::memory_order_relaxed)[std::uint64_t{hash} << depth >> 32U];
  }

  Place search(std::uint32_t hash, unsigned depth) noexcept;
  bool make_level(unsigned depth) noexcept;

  Atomic<unsigned> usual_depth_;
  std::array<Atomic<Atomic<std::uint64_t>*>, kMaxDepth + 1> levels_{};
  std::array<Atomic<std::uint64_t>, std::size_t{1} << kInlineLevels> inline_entries_{};
  Atomic<std::size_t> segments_;
  Segment::Shared empty_;
};

}  // namespace reconq::detail
