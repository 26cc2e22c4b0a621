// The key index: a trie of hash bits over small open-addressed segments. A slot holds a key's id
// and its state word side by side, so an operation costs one cache miss.
//
// Any thread may call anything: under a Guard, or under a bare pin for the short cuts. An id is
// written once and never removed. One routine grows, splits and shrinks a segment, and drops its
// idle keys: freeze every word, copy the others to a private successor, and publish that with one
// CAS. Frozen words are final, so every thread computes the same survivors, and a thread that meets
// one does the work itself instead of waiting.
//
// Every call is lock-free, and does work bounded by a segment's size. The one exception is a thread
// that meets a frozen word and cannot allocate: it waits for the thread that began the freeze,
// which reserved the memory to finish. So only upsert and sweep can fail for lack of memory.
//
// Every access to a directory entry or a published slot is seq_cst, or on x86 one of view_line's
// vector loads, which the processor orders alike. Entries need that for the Guard. On a word, each
// CAS continues one release sequence, which the freeze and the publishing CAS carry into the
// successor: all that was written before an add is visible to the run that follows.
//
// Branches stay until the index goes. They take under one byte for each key at the peak.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/seam.hpp"
#include "base/tuning.hpp"
#include "index/key_state.hpp"
#include "index/key_store.hpp"
#include "index/slot.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

class Index {
 public:
  struct Home {
    const Atomic<std::uintptr_t>* entry;
    std::uintptr_t ref;
    Slot* line;
  };
  /// A place in a walk over all keys: the lowest hash not yet visited.
  using Cursor = std::uint64_t;
  static constexpr Cursor kEnd = Cursor{1} << 32U;

  Index(const KeyStore& keys, std::size_t expected_keys) noexcept;
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index();

  /// Replaces the key's state with `step` of it. `step` may run more than once. If the key is
  /// absent, nothing happens. Throws only what the probe's comparison throws.
  template <class Probe, class Step>
  [[gnu::always_inline]] Change update(Guard& guard, Probe&& probe, Step step) {
    return apply<false>(guard, probe, step);
  }

  /// As update, but an absent key is inserted as idle first. If it throws, no state has changed.
  template <class Probe, class Step>
  [[gnu::always_inline]] Change upsert(Guard& guard, Probe&& probe, Step step) {
    return apply<true>(guard, probe, step);
  }

  /// Finds and prefetches the line where a key's probe begins. Needs no guard: branches are never
  /// freed, and the segment is not read.
  [[gnu::always_inline]] Home prefetch(std::uint32_t hash) noexcept {
    const Home home = locate(hash);
    seam::prefetch_to_write(home.line);
    return home;
  }

  /// With no slot, nothing is known.
  struct Spot {
    Slot* slot = nullptr;
    KeyId marked = 0;  ///< The key's, or 0 if it is absent and would go in this slot.
  };

  /// A short search, for a thread that has pinned since prefetch() gave it `home`.
  template <class Probe>
  [[gnu::always_inline]] static Spot glance(const Home& home, const Probe& probe) {
    // Pairs with publish(): a segment that is still in place after the pin outlives it.
    if (home.ref == 0 || home.entry->load(std::memory_order_seq_cst) != home.ref) [[unlikely]] {
      return {};
    }
    return scan(home, probe);
  }

  /// A short cut for a pinned thread. It may fail for no good reason, and then changes nothing.
  [[gnu::always_inline]] bool try_swap(KeyId id, KeyState from, KeyState to) noexcept {
    return try_swap(locate(hash_of(id)), id, from, to);
  }

  /// Likewise, but null if it fails.
  [[gnu::always_inline]] Slot* try_find(KeyId id) noexcept {
    const Home home = locate(hash_of(id));
    const Spot spot = home.ref == 0 ? Spot() : scan(home, IdProbe(id));
    return spot.marked == 0 ? nullptr : spot.slot;
  }

  /// For a `home` that was found under this pin. If its segment has gone since, it is frozen.
  [[gnu::always_inline]] static bool try_swap(const Home& home, KeyId id, KeyState from,
                                              KeyState to) noexcept {
    if (home.ref == 0) [[unlikely]] {
      return false;
    }
    const Spot spot = scan(home, IdProbe(id));
    return spot.marked != 0 && spot.slot->try_swap(from, to);
  }

  /// A frozen word will do: it was the key's state at some point during this call.
  template <class Probe>
  KeyState read(Guard& guard, Probe&& probe) {
    const Slot* slot = find<false>(guard, probe, false).slot;
    return slot == nullptr ? KeyState() : slot->state();
  }

  /// Calls `visitor(id, state)` for each key of one segment that is not idle, and returns the next
  /// cursor. A walk from 0 to kEnd sees each key once, in a state that it had during the walk.
  template <class Visitor>
  Cursor visit(const Guard& /*guard*/, Cursor cursor, Visitor visitor) {
    const Place place = descend(static_cast<std::uint32_t>(cursor));
    if (place.ref != 0) {
      const KeyId top_bit = (cursor << 32U) | ~IdProbe::kMark;
      for (const Slot& slot : slots_of(place.ref)) {
        const KeyState state = slot.state();
        if (state != KeyState()) visitor(slot.id.load(std::memory_order_seq_cst) & top_bit, state);
      }
    }
    return cursor + (kEnd >> place.bits);
  }

  /// Drops the idle keys of one segment, shrinks it, and moves the cursor on. False if there was no
  /// memory to.
  bool sweep(Guard& guard, Cursor& cursor) noexcept;

 private:
  // The slots follow this header. A key's probe begins at the start of a line.
  struct alignas(kCacheLine) Segment : Garbage {
    Segment(const KeyStore& store, unsigned bits, bool is_boxed) noexcept;

    const KeyStore& keys;
    std::uint32_t size_bits;
    Atomic<std::uint32_t> long_probes{0};  // Relaxed: it only decides when to rebuild.
    bool boxed;                            // It came from operator new, and not from a slab.
  };
  static_assert(sizeof(Segment) == kCacheLine);

  /// What a directory entry holds: 0, a Branch's address plus 1, or a Segment's address plus twice
  /// the log2 of its size, which spares a miss on its header.
  using Ref = std::uintptr_t;
  static constexpr Ref kBranchTag = 1;
  static constexpr Ref kTagMask = 127;

  struct Branch {
    std::array<Atomic<Ref>, std::size_t{1} << tuning::kBranchBits> children{};
  };

  struct Place {
    Atomic<Ref>* entry;
    Ref ref;        // Not a branch.
    unsigned bits;  // Of the hash, used up on the way.
  };

  enum class Purpose : std::uint8_t {
    shrink,
    fit,      ///< As large as the survivors need, and no smaller than now.
    enlarge,  ///< Larger than now.
  };
  class Successor;

  // NOLINTBEGIN(performance-no-int-to-ptr)
  static Branch* branch_of(Ref ref) noexcept { return reinterpret_cast<Branch*>(ref - kBranchTag); }
  static Segment* segment_of(Ref ref) noexcept {
    return reinterpret_cast<Segment*>(ref & ~kTagMask);
  }
  // NOLINTEND(performance-no-int-to-ptr)
  static unsigned size_bits_of(Ref ref) noexcept { return (ref & kTagMask) >> 1U; }
  static constexpr std::size_t capacity_of(unsigned size_bits) noexcept {
    return ((std::size_t{1} << size_bits) - sizeof(Segment)) / sizeof(Slot);
  }
  static std::span<Slot> slots_of(Ref ref) noexcept {
    return {reinterpret_cast<Slot*>(segment_of(ref) + 1), capacity_of(size_bits_of(ref))};
  }
  // The directory uses the hash from the top, and a segment from the bottom.
  static std::size_t home_of(std::uint32_t hash, Ref ref) noexcept {
    constexpr unsigned kBits = 32 - tuning::kMaxDirectoryBits;
    static constexpr auto kLinesOfTag = [] {
      std::array<std::uint32_t, kTagMask + 1> lines{};
      for (unsigned bits = 6; bits < 38; ++bits)
        lines[std::size_t{2} * bits] = (1U << (bits - 6)) - 1;
      return lines;
    }();
    return (std::size_t{hash % (1U << kBits)} * kLinesOfTag[ref & kTagMask] >> kBits) * kLineSlots;
  }
  static std::size_t child_of(std::uint32_t hash, unsigned bits) noexcept {
    return (hash << bits) >> (32 - tuning::kBranchBits);
  }

  Place descend(std::uint32_t hash) noexcept {
    Place place{&root_[hash >> (32 - tuning::kRootBits)], 0, tuning::kRootBits};
    // Unrolled, each level's shift is a constant.
#pragma GCC unroll 16
    for (; place.bits < tuning::kMaxDirectoryBits; place.bits += tuning::kBranchBits) {
      place.ref = place.entry->load(std::memory_order_seq_cst);
      if ((place.ref & kBranchTag) == 0) return place;
      place.entry = &branch_of(place.ref)->children[child_of(hash, place.bits)];
    }
    place.ref = place.entry->load(std::memory_order_seq_cst);
    return place;
  }

  [[gnu::always_inline]] Home locate(std::uint32_t hash) noexcept {
    const Place place = descend(hash);
    if (place.ref == 0) [[unlikely]] {
      return {place.entry, 0, nullptr};
    }
    return {place.entry, place.ref, slots_of(place.ref).data() + home_of(hash, place.ref)};
  }

  /// Looks at the first few lines of a key's probe, and gives up at anything unusual.
  template <class Probe>
  [[gnu::always_inline]] static Spot scan(const Home& home, const Probe& probe) {
    for (Slot* line = home.line;;) {
      const LineView view = view_line(line, probe.hash());
      if (view.same_hash != 0) {
        Slot* slot = first_of(line, view.same_hash);
        const KeyId marked = slot->id.load(std::memory_order_seq_cst);
        if (!probe.matches(marked)) [[unlikely]] {
          return {};
        }
        if (marked == 0) __builtin_unreachable();
        return {slot, marked};
      }
      if (view.occupied != LineView::kAll) [[likely]] {
        return {first_of(line, ~view.occupied), 0};
      }
      line += kLineSlots;
      if (line == std::to_address(slots_of(home.ref).end()) ||
          line == home.line + (tuning::kScanLines * kLineSlots)) {
        return {};
      }
    }
  }

  /// Puts the probe's key in an empty slot. Returns the slot's id, or 0 if another thread was
  /// first.
  template <class Probe>
  [[gnu::always_inline]] static KeyId install(Guard& guard, Slot& slot, Probe& probe) {
    const KeyId id = probe.make_id(guard);
    if (!slot.try_occupy(id)) return 0;
    probe.inserted();
    return id | IdProbe::kMark;
  }

  /// As find_by_probing, which it needs only if scan() does not settle the matter.
  template <bool Insert, class Probe>
  [[gnu::always_inline]] Spot find(Guard& guard, Probe& probe, bool set_back) {
    if (const Home home = locate(probe.hash()); home.ref != 0) [[likely]] {
      const Spot spot = scan(home, probe);
      if (spot.marked != 0) return spot;
      if (spot.slot != nullptr) {
        if constexpr (!Insert) return {};
        if (const KeyId marked = install(guard, *spot.slot, probe); marked != 0) [[likely]] {
          return {spot.slot, marked};
        }
      }
    }
    return find_by_probing<Insert>(guard, probe, set_back);
  }

  /// A key that is missing from a segment was missing when the segment was reached, frozen or not.
  ///
  /// A rebuild drops a key that is inserted but still idle. So that calls cannot undo each other
  /// for ever, one that has been `set_back` begins a rebuild only of a full segment, and enlarges
  /// any full one that it rebuilds or helps with.
  template <bool Insert, class Probe>
  [[gnu::noinline]] Spot find_by_probing(Guard& guard, Probe& probe, bool set_back) {
    for (;;) {  // Repeats after a rebuild, by this thread or another.
      const Place place = descend(probe.hash());
      if (place.ref != 0) {
        const std::span<Slot> slots = slots_of(place.ref);
        std::size_t at = home_of(probe.hash(), place.ref);
        for (std::size_t distance = 0; distance < slots.size(); ++distance) {
          Slot& slot = slots[at];
          KeyId marked = slot.id.load(std::memory_order_seq_cst);
          if (marked == 0) {
            if constexpr (!Insert) return {nullptr, 0};
            if (!set_back && crowded(place.ref, distance)) break;
            marked = install(guard, slot, probe);
            if (marked != 0) return {&slot, marked};
            marked = slot.id.load(std::memory_order_seq_cst);
          }
          if (probe.matches(marked)) return {&slot, marked};
          if (++at == slots.size()) at = 0;
        }
      }
      if constexpr (!Insert) return {nullptr, 0};
      make_room(guard, place.entry, place.ref, place.bits,
                set_back ? Purpose::enlarge : Purpose::fit);
      set_back = true;
    }
  }

  template <bool Insert, class Probe, class Step>
  [[gnu::always_inline]] Change apply(Guard& guard, Probe& probe, Step& step) {
    for (bool set_back = false;; set_back = true) {  // Repeats after a rebuild.
      const Spot found = find<Insert>(guard, probe, set_back);
      if (found.slot == nullptr) return {};
      std::uint64_t seen = found.slot->word.load(std::memory_order_seq_cst);
      while ((seen & KeyState::kFrozen) == 0) {  // Repeats when another call changed the key.
        const KeyState next = step(KeyState(seen));
        // Written even when unchanged, so that a merged add still publishes the caller's writes.
        if (found.slot->word.compare_exchange_weak(seen, next.bits(), std::memory_order_seq_cst,
                                                   std::memory_order_seq_cst)) {
          return {probe.id_from(found.marked), KeyState(seen), next};
        }
      }
      help(guard, probe.hash(), set_back);
    }
  }

  /// Counting every insert would cost a second miss. Long probes mark the same point: a large
  /// segment has had this many when it is about 70% full.
  static bool crowded(Ref ref, std::size_t distance) noexcept {
    const std::size_t capacity = capacity_of(size_bits_of(ref));
    return distance > std::min<std::size_t>(16, capacity / 4) &&
           segment_of(ref)->long_probes.fetch_add(1, std::memory_order_relaxed) > capacity / 128;
  }

  [[gnu::noinline]] void make_room(Guard& guard, Atomic<Ref>* entry, Ref ref, unsigned bits,
                                   Purpose purpose);
  [[gnu::cold, gnu::noinline]] void help(Guard& guard, std::uint32_t hash, bool set_back) noexcept;
  /// False if memory ran short. The segment is then either untouched or replaced at its old size.
  bool rebuild(Guard& guard, const Place& place, Purpose purpose) noexcept;

  static unsigned size_bits_for(std::size_t keys) noexcept;
  static void release_keys(Ref ref, bool idle_only) noexcept;
  static void free_segment(Segment* segment) noexcept;
  static void destroy(Ref ref, bool with_keys) noexcept;

  const KeyStore& keys_;
  unsigned first_size_bits_;
  alignas(kCacheLine) std::array<Atomic<Ref>, std::size_t{1} << tuning::kRootBits> root_{};
};

}  // namespace reconq::detail
