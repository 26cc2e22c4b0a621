#include "index/directory.hpp"

#include <bit>
#include <new>

namespace reconq::detail {
namespace {

using Halves = std::array<Segment, 2>;

constexpr std::size_t level_bytes(unsigned depth) noexcept { return sizeof(Segment) << depth; }

}  // namespace

// Relaxed: no other thread can reach the directory yet, or any more.
Directory::Directory(unsigned depth) : usual_depth_(depth), segments_(std::size_t{1} << depth) {
  for (unsigned level = 0; level < kInlineLevels; ++level) {
    levels_[level].store(&inline_entries_[std::size_t{1} << level], std::memory_order_relaxed);
  }
  if (!make_level(depth)) throw std::bad_alloc();
  for (std::size_t place = 0; place < std::size_t{1} << depth; ++place) {
    levels_[depth].load(std::memory_order_relaxed)[place].store(empty().bits(),
                                                                std::memory_order_relaxed);
  }
}

Directory::~Directory() {
  for (unsigned depth = kInlineLevels; depth <= kMaxDepth; ++depth) {
    if (auto* level = levels_[depth].load(std::memory_order_relaxed)) {
      seam::unmap(level, level_bytes(depth));
    }
  }
}

bool Directory::make_level(unsigned depth) noexcept {
  if (levels_[depth].load(std::memory_order_seq_cst) != nullptr) return true;
  void* memory = seam::map(level_bytes(depth), 0);
  if (memory == nullptr) return false;
  Atomic<std::uint64_t>* none = nullptr;
  if (!levels_[depth].compare_exchange_strong(none, static_cast<Atomic<std::uint64_t>*>(memory),
                                              std::memory_order_seq_cst,
                                              std::memory_order_seq_cst)) {
    seam::unmap(memory, level_bytes(depth));
  }
  return true;
}

[[gnu::noinline]] Directory::Place Directory::search(std::uint32_t hash, unsigned depth) noexcept {
  for (;;) {  // It moves up only until it first meets an entry that is filled.
    Atomic<std::uint64_t>& entry = entry_of(hash, depth);
    const std::uint64_t seen = entry.load(std::memory_order_seq_cst);
    if (is_segment(seen)) return {&entry, Segment(seen)};
    if (seen == 0) {
      --depth;
      continue;
    }
    Atomic<std::uint64_t>& child = entry_of(hash, ++depth);
    std::uint64_t unfilled = 0;
    if (child.load(std::memory_order_seq_cst) == 0) {
      const Segment half =
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          (*reinterpret_cast<Halves*>(seen - kSplitTag))[hash >> (32 - depth) & 1U];
      child.compare_exchange_strong(unfilled, half.bits(), std::memory_order_seq_cst,
                                    std::memory_order_seq_cst);
    }
  }
}

unsigned Directory::depth_of(const Place& place, std::uint32_t hash) const noexcept {
  unsigned depth = 0;
  // Relaxed: the caller has seen its own level.
  while (levels_[depth].load(std::memory_order_relaxed) == nullptr ||
         &entry_of(hash, depth) != place.entry) {
    ++depth;
  }
  return depth;
}

Directory::Split Directory::split(SlabCache& cache, const Place& place, std::uint32_t hash,
                                  const Halves& halves) noexcept {
  const unsigned level = depth_of(place, hash);
  if (!make_level(level + 1)) return Split::no_memory;
  const Handle block = cache.allocate(SizeClass::plain(sizeof halves));
  if (block == 0) return Split::no_memory;
  const auto* node = ::new (cache.slabs().address_of(block)) Halves(halves);
  if (!place.replace(reinterpret_cast<std::uintptr_t>(node) + kSplitTag)) {
    cache.slabs().free(block);
    return Split::lost;
  }
  search(hash, level);
  search(hash ^ 1U << (31 - level), level);

  // Relaxed: the count only chooses where searches begin. With 1.5 * 2^d segments, half of
  // the 2^d at level d have split, so level d + 1 has half of the hashes.
  const std::size_t count = segments_.fetch_add(1, std::memory_order_relaxed) + 1;
  const auto depth = static_cast<unsigned>(std::bit_width(count + count / 3)) - 1;
  if (depth == level + 1) usual_depth_.store(depth, std::memory_order_release);
  return Split::done;
}

}  // namespace reconq::detail
