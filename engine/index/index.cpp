#include "index/index.hpp"

#include <memory>
#include <new>
#include <utility>

namespace reconq::detail {
namespace {

// Leaves room for a Ref's tag.
constexpr std::align_val_t kSegmentAlignment{128};

// Only a hash that collides en masse makes a segment outgrow the heap's blocks.
constexpr bool fits_heap(unsigned size_bits) noexcept {
  return (std::size_t{1} << size_bits) <= Heap::kMaxBlock;
}

}  // namespace

// Builds what replaces a segment. All of it is private until publish(), so its accesses are
// relaxed.
class Index::Successor {
 public:
  Successor(Guard& guard, const KeyStore& keys) noexcept : guard_(guard), keys_(keys) {}
  Successor(const Successor&) = delete;
  Successor& operator=(const Successor&) = delete;

  ~Successor() {
    destroy(built_, false);
    if (reserve_ == nullptr) return;
    if (reserve_boxed_) {
      ::operator delete(reserve_, kSegmentAlignment);
    } else {
      guard_.free(reserve_, std::size_t{1} << reserve_bits_);
    }
  }

  /// Sets memory aside, so that building a segment of this size cannot fail.
  bool reserve(unsigned size_bits, Purpose purpose) noexcept {
    reserve_bits_ = size_bits;
    reserve_boxed_ = !fits_heap(size_bits);
    reserve_ = allocate(size_bits);
    // Slabs that are full of idle keys get no room until a sweep has dropped some.
    if (reserve_ == nullptr && purpose == Purpose::shrink) {
      reserve_boxed_ = true;
      reserve_ = ::operator new(std::size_t{1} << size_bits, kSegmentAlignment, std::nothrow);
    }
    return reserve_ != nullptr;
  }

  bool build_segment(std::span<const Slot> from, unsigned size_bits) noexcept {
    built_ = make_segment(size_bits);
    if (built_ == 0) return false;
    for_survivors(from, [ref = built_](KeyId id, KeyState state) { put(ref, id, state); });
    return true;
  }

  /// Leaves the reserve alone, for a build_segment after a failure.
  bool build_branch(std::span<const Slot> from, unsigned bits) noexcept {
    auto* branch = new (std::nothrow) Branch;
    if (branch == nullptr) return false;
    built_ = reinterpret_cast<Ref>(branch) + kBranchTag;

    std::array<std::size_t, std::size_t{1} << tuning::kBranchBits> counts{};
    for_survivors(from, [&](KeyId id, KeyState) { ++counts[child_of(hash_of(id), bits)]; });
    for (std::size_t child = 0; child < counts.size(); ++child) {
      if (counts[child] == 0) continue;
      const unsigned size_bits = size_bits_for(counts[child]);
      const Ref segment = format(allocate(size_bits), size_bits, !fits_heap(size_bits));
      if (segment == 0) {
        destroy(std::exchange(built_, 0), false);
        return false;
      }
      branch->children[child].store(segment, std::memory_order_relaxed);
    }
    for_survivors(from, [&](KeyId id, KeyState state) {
      const auto& child = branch->children[child_of(hash_of(id), bits)];
      put(child.load(std::memory_order_relaxed), id, state);
    });
    return true;
  }

  /// With nothing built, this empties the entry. Losing is fine: the winner built the same keys.
  void publish(Atomic<Ref>& entry, Ref old) noexcept {
    if (!entry.compare_exchange_strong(old, built_, std::memory_order_seq_cst,
                                       std::memory_order_seq_cst)) {
      return;
    }
    built_ = 0;
    if (old != 0) guard_.retire(*segment_of(old));
  }

 private:
  template <class Visitor>
  static void for_survivors(std::span<const Slot> slots, Visitor visitor) noexcept {
    struct Survivor {
      KeyId marked;
      KeyState state;
    };
    // Gathered first, since a branch on each slot would be mispredicted half the time.
    std::array<Survivor, 64> found;
    while (!slots.empty()) {
      const std::size_t size = std::min(slots.size(), found.size());
      std::size_t count = 0;
      for (const Slot& slot : slots.first(size)) {
        const KeyState state = slot.state();
        found[count] = {slot.id.load(std::memory_order_seq_cst), state};
        count += state == KeyState() ? 0U : 1U;
      }
      for (const Survivor& key : std::span(found).first(count)) visitor(key.marked, key.state);
      slots = slots.subspan(size);
    }
  }

  static void put(Ref ref, KeyId marked, KeyState state) noexcept {
    const std::span<Slot> slots = slots_of(ref);
    // A line fills from its start, so counting finds its first empty slot without a branch.
    for (std::size_t line = home_of(hash_of(marked), ref);;) {
      std::size_t used = 0;
      for (const Slot& slot : slots.subspan(line).first<kLineSlots>()) {
        used += slot.id.load(std::memory_order_relaxed) >> 63U;
      }
      if (used != kLineSlots) {
        slots[line + used].id.store(marked, std::memory_order_relaxed);
        slots[line + used].word.store(state.bits(), std::memory_order_relaxed);
        return;
      }
      line = line + kLineSlots == slots.size() ? 0 : line + kLineSlots;
    }
  }

  void* allocate(unsigned size_bits) noexcept {
    const std::size_t bytes = std::size_t{1} << size_bits;
    return fits_heap(size_bits) ? guard_.allocate(bytes)
                                : ::operator new(bytes, kSegmentAlignment, std::nothrow);
  }

  Ref make_segment(unsigned size_bits) noexcept {
    if (reserve_ != nullptr && reserve_bits_ == size_bits) {
      return format(std::exchange(reserve_, nullptr), size_bits, reserve_boxed_);
    }
    return format(allocate(size_bits), size_bits, !fits_heap(size_bits));
  }

  Ref format(void* memory, unsigned size_bits, bool boxed) const noexcept {
    if (memory == nullptr) return 0;
    const Ref ref =
        reinterpret_cast<Ref>(::new (memory) Segment(keys_, size_bits, boxed)) + Ref{2} * size_bits;
    std::ranges::uninitialized_default_construct(slots_of(ref));
    return ref;
  }

  Guard& guard_;
  const KeyStore& keys_;
  Ref built_ = 0;
  void* reserve_ = nullptr;
  unsigned reserve_bits_ = 0;
  bool reserve_boxed_ = false;
};

// The keys that were idle when frozen are those that the successor left out. That includes any that
// a late thread inserted after the freeze, which is why they are found only now.
Index::Segment::Segment(const KeyStore& store, unsigned bits, bool is_boxed) noexcept
    : Garbage([](Garbage* garbage) noexcept {
        auto* self = static_cast<Segment*>(garbage);
        release_keys(reinterpret_cast<Ref>(self) + Ref{2} * self->size_bits, true);
        free_segment(self);
      }),
      keys(store),
      size_bits(bits),
      boxed(is_boxed) {}

Index::Index(const KeyStore& keys, std::size_t expected_keys) noexcept
    : keys_(keys),
      first_size_bits_(size_bits_for(std::min(expected_keys >> tuning::kRootBits,
                                              capacity_of(tuning::kMaxSegmentBits) / 2))) {}

Index::~Index() {
  // Relaxed: no other thread is left.
  for (const Atomic<Ref>& entry : root_) destroy(entry.load(std::memory_order_relaxed), true);
}

unsigned Index::size_bits_for(std::size_t keys) noexcept {
  unsigned size_bits = tuning::kMinSegmentBits;
  while (capacity_of(size_bits) < 2 * keys) ++size_bits;
  return size_bits;
}

void Index::release_keys(Ref ref, bool idle_only) noexcept {
  const KeyStore& keys = segment_of(ref)->keys;
  if (keys.integers()) return;
  const auto for_released = [&](auto action) {
    for (const Slot& slot : slots_of(ref)) {
      const KeyId marked = slot.id.load(std::memory_order_seq_cst);
      if (marked != 0 && (!idle_only || slot.state() == KeyState())) {
        action(static_cast<Handle>(marked));
      }
    }
  };
  for_released([&](Handle handle) { keys.prefetch(handle); });
  for_released([&](Handle handle) { keys.release(handle); });
}

void Index::free_segment(Segment* segment) noexcept {
  if (segment->boxed) {
    ::operator delete(segment, kSegmentAlignment);
  } else {
    Heap::free(segment);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the directory.
void Index::destroy(Ref ref, bool with_keys) noexcept {
  if ((ref & kBranchTag) != 0) {
    const std::unique_ptr<Branch> branch(branch_of(ref));
    // Relaxed: no other thread can reach it.
    for (const auto& child : branch->children) {
      destroy(child.load(std::memory_order_relaxed), with_keys);
    }
  } else if (ref != 0) {
    if (with_keys) release_keys(ref, false);
    free_segment(segment_of(ref));
  }
}

void Index::make_room(Guard& guard, Atomic<Ref>* entry, Ref ref, unsigned bits, Purpose purpose) {
  if (ref != 0) {
    if (!rebuild(guard, {entry, ref, bits}, purpose)) throw std::bad_alloc();
    return;
  }
  Successor first(guard, keys_);
  if (!first.build_segment({}, bits == tuning::kRootBits ? first_size_bits_ : size_bits_for(1))) {
    throw std::bad_alloc();
  }
  first.publish(*entry, 0);
}

void Index::help(Guard& guard, std::uint32_t hash, bool set_back) noexcept {
  const Place place = descend(hash);
  if (place.ref == 0) return;
  const std::span<Slot> slots = slots_of(place.ref);
  if ((slots[0].word.load(std::memory_order_seq_cst) & KeyState::kFrozen) == 0) return;
  const auto occupied = [](const Slot& slot) {
    return slot.id.load(std::memory_order_seq_cst) != 0;
  };
  rebuild(guard, place,
          set_back && std::ranges::all_of(slots, occupied) ? Purpose::enlarge : Purpose::fit);
}

bool Index::sweep(Guard& guard, Cursor& cursor) noexcept {
  const Place place = descend(static_cast<std::uint32_t>(cursor));
  cursor += kEnd >> place.bits;
  if (place.ref == 0) return true;

  std::size_t kept = 0;
  bool any_idle = false;
  for (const Slot& slot : slots_of(place.ref)) {
    const bool idle = slot.state() == KeyState();
    kept += idle ? 0 : 1;
    any_idle |= idle && slot.id.load(std::memory_order_seq_cst) != 0;
  }
  const bool tight = !any_idle && kept != 0 && size_bits_for(kept) >= size_bits_of(place.ref);
  return tight || rebuild(guard, place, Purpose::shrink);
}

bool Index::rebuild(Guard& guard, const Place& place, Purpose purpose) noexcept {
  const std::span<Slot> slots = slots_of(place.ref);
  const unsigned old_bits = size_bits_of(place.ref);
  const auto replaced = [&] { return place.entry->load(std::memory_order_seq_cst) != place.ref; };

  // Slot 0 freezes first, and only a thread with a reserve freezes it.
  Successor next(guard, keys_);
  const bool first = (slots[0].word.load(std::memory_order_seq_cst) & KeyState::kFrozen) == 0;
  if (first && !next.reserve(old_bits, purpose)) return false;

  for (std::size_t line = 0; line < slots.size(); line += kLineSlots)
    seam::prefetch_to_write(&slots[line]);
  std::size_t survivors = 0;
  for (Slot& slot : slots) {
    if (first || (slot.word.load(std::memory_order_seq_cst) & KeyState::kFrozen) == 0) {
      slot.word.fetch_or(KeyState::kFrozen, std::memory_order_seq_cst);
    }
    survivors += slot.state() == KeyState() ? 0U : 1U;
  }
  if (replaced()) return true;

  const unsigned needed_bits =
      std::max(size_bits_for(survivors), purpose == Purpose::enlarge ? old_bits + 1 : 0);
  bool built = true;
  if (purpose == Purpose::shrink) {
    if (survivors != 0) built = next.build_segment(slots, std::min(needed_bits, old_bits));
  } else if (needed_bits > tuning::kMaxSegmentBits && place.bits < tuning::kMaxDirectoryBits) {
    built = next.build_branch(slots, place.bits);
  } else {
    // Shrinking is left to housekeeping, or steady churn would rebuild tiny segments without pause.
    const bool small = place.bits == tuning::kRootBits && old_bits < tuning::kChurnSegmentBits;
    built = next.build_segment(slots, std::max(needed_bits, old_bits + (small ? 1 : 0)));
  }

  // With a reserve, the first try succeeds.
  for (unsigned turn = 0; !built && !next.build_segment(slots, old_bits); ++turn) {
    if (replaced()) return true;
    seam::relax(turn);
  }
  next.publish(*place.entry, place.ref);
  return built;
}

}  // namespace reconq::detail
