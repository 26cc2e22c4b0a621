// The ids of ready keys, in one lane for each producing thread. Lock-free; every call needs a
// Guard, or a bare pin for the short cuts.
//
// A lane keeps its thread's order. Across lanes, consumers serve the oldest first, by a coarse
// logical clock: the era, which moves on when any one lane has pushed kEraEntries in it. So
// producers rarely write a shared line, and a key is overtaken only by keys of about its own era.
//
// An entry cannot be removed, so cancel and promotion leave stale ones. compact() pops a lane's
// entries one at a time, and puts the live ones on a shelf that consumers serve before the rest of
// the lane. A pop that overlaps it may pass over the keys that it moves meanwhile, or find nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/mapped_array.hpp"
#include "base/seam.hpp"
#include "base/try_lock.hpp"
#include "base/tuning.hpp"
#include "index/key_state.hpp"
#include "memory/memory.hpp"
#include "ready/active_set.hpp"
#include "ready/fifo.hpp"

namespace reconq::detail {

class Lane {
 public:
  explicit Lane(std::uint32_t index) : index_(index) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  /// As Fifo::shrink, for each of its parts.
  bool shrink(Guard& guard) noexcept;
  /// Any thread may call it.
  [[nodiscard]] std::size_t size(const Guard& guard) const noexcept;

 private:
  friend class ReadyList;

  // Compaction fills the first shelf from the second, then from the main queue.
  struct Shelves {
    std::array<Fifo, 2> fifos;
    Atomic<std::uint32_t> first{0};  // seq_cst. It flips only while the second shelf is empty.
  };

  /// The queue that holds the oldest entry.
  Fifo& oldest(Guard& guard) noexcept {
    // seq_cst: pairs with the store in ReadyList::begin_lane(), ahead of any move.
    Shelves* shelves = shelves_.load(std::memory_order_seq_cst);
    return shelves == nullptr ? main_ : oldest_of(guard, *shelves);
  }
  Fifo& oldest_of(Guard& guard, Shelves& shelves) noexcept;
  Fifo::Front front(Guard& guard) noexcept;

  Fifo main_;
  Atomic<Shelves*> shelves_{nullptr};
  std::uint32_t index_;
};

/// What one thread remembers between calls.
struct LaneCursor {
  explicit LaneCursor(std::uint32_t thread) noexcept : stride((2 * thread + 1) * 0x9e3779b1U) {}

  Lane* source = nullptr;
  std::uint32_t quota = 0;
  Fifo::Stamp era = 0;
  std::uint32_t era_pushes = 0;
  std::uint32_t empty_looks = 0;
  std::uint32_t drained_looks = 0;  // In a row.
  std::uint32_t exits_seen = 0;
  std::uint32_t stride;  // Odd, so it permutes the lanes.
};

enum class Arrival : std::uint8_t {
  fresh,
  /// The key has just run, so it goes behind all keys of the current era.
  requeued,
};

class ReadyList {
 public:
  /// What compact() needs to know and tell. None of these may call compact().
  class Sieve {
   public:
    /// If the entry is stale, unlists its key and returns false.
    virtual bool keep(KeyId id) noexcept = 0;
    /// `shelved` is false if there was no memory, and the entry is gone.
    virtual void moved(KeyId id, bool shelved) noexcept = 0;

    Sieve() = default;
    Sieve(const Sieve&) = delete;
    Sieve& operator=(const Sieve&) = delete;
    virtual ~Sieve() = default;
  };

  /// The lane must outlive this list's last call.
  void attach(Lane& lane) noexcept;

  /// For the lane's own thread. Returns how many went in: all, unless memory ran out.
  std::size_t push(Guard& guard, Lane& lane, LaneCursor& cursor, std::span<const KeyId> ids,
                   Arrival arrival) noexcept {
    // Relaxed: the era only steers fairness.
    Fifo::Stamp era = era_.load(std::memory_order_relaxed);
    const std::size_t pushed =
        lane.main_.push(guard, ids, era + (arrival == Arrival::requeued ? 1 : 0));
    announce(lane);

    cursor.era_pushes =
        static_cast<std::uint32_t>((cursor.era == era ? cursor.era_pushes : 0) + pushed);
    cursor.era = era;
    if (cursor.era_pushes >= tuning::kEraEntries) {
      era_.compare_exchange_strong(era, era + 1, std::memory_order_relaxed,
                                   std::memory_order_relaxed);
    }
    return pushed;
  }

  /// A short cut for a pinned thread and a fresh key. It may refuse for no good reason. After a
  /// push, the caller must announce() the lane, unless it is announced().
  [[gnu::always_inline]] bool try_push(Lane& lane, LaneCursor& cursor, KeyId id) noexcept {
    // Relaxed: as in push().
    const Fifo::Stamp era = era_.load(std::memory_order_relaxed);
    if (cursor.era != era || cursor.era_pushes >= tuning::kEraEntries - 1) [[unlikely]] {
      return false;
    }
    const bool pushed = lane.main_.try_push(id, era);
    if (pushed) ++cursor.era_pushes;
    return pushed;
  }
  [[nodiscard]] bool announced(const Lane& lane) const noexcept {
    return active_.announced(lane.index_);
  }
  void announce(const Lane& lane) noexcept { active_.announce(lane.index_); }

  /// A short cut for a pinned thread. It may pop nothing for no good reason.
  [[gnu::always_inline]] static Fifo::Popped try_pop(LaneCursor& cursor, KeyId& out) noexcept {
    // seq_cst: as in Lane::oldest().
    if (cursor.quota == 0 || cursor.source->shelves_.load(std::memory_order_seq_cst) != nullptr)
        [[unlikely]] {
      return {};
    }
    const Fifo::Popped popped = cursor.source->main_.try_pop(out);
    cursor.quota -= static_cast<std::uint32_t>(popped.count);
    return popped;
  }

  /// False only where pop() would pop nothing.
  bool may_pop(Guard& guard, LaneCursor& cursor) noexcept {
    if (cursor.quota != 0) return true;
    if (unused()) return false;
    if (!drained()) {
      cursor.drained_looks = 0;
      return select(guard, cursor);
    }
    // A priority that stays empty then costs one load.
    if (++cursor.drained_looks % tuning::kDrainedLooks == 0) withdraw_empty_lanes(guard);
    return false;
  }
  /// If so, every lane was empty.
  [[nodiscard]] bool unused() const noexcept { return active_.empty(); }

  /// Unless it overlaps compact(), pops nothing only if each lane was empty at some point.
  Fifo::Popped pop(Guard& guard, LaneCursor& cursor, std::span<KeyId> out) noexcept {
    // Repeats when other consumers emptied the lane.
    while (cursor.quota != 0 || select(guard, cursor)) {
      const Fifo::Popped popped = cursor.source->oldest(guard).pop(
          guard, out.first(std::min<std::size_t>(out.size(), cursor.quota)));
      if (popped.count != 0) {
        cursor.quota -= static_cast<std::uint32_t>(popped.count);
        return popped;
      }
      cursor.quota = 0;
    }
    return {};
  }

  /// Relaxed: it only spares a call to compact().
  [[nodiscard]] bool compacting() const noexcept {
    return compacting_.load(std::memory_order_relaxed);
  }

  /// Does a few steps of a pass over all lanes, and begins one if need be. False if another thread
  /// is in the way.
  bool compact(Guard& guard, Sieve& sieve) noexcept;

  /// seq_cst: pairs with the load in compact(), which follows its caller's pin.
  void forbid_compaction() noexcept { forbidden_.store(true, std::memory_order_seq_cst); }

 private:
  /// A short cut for a few lanes. If true, each was empty.
  [[nodiscard]] bool drained() const noexcept;
  bool select(Guard& guard, LaneCursor& cursor) noexcept;
  /// False if another thread is in the way.
  bool withdraw_empty_lanes(Guard& guard) noexcept;
  bool begin_next_lane(Guard& guard) noexcept;
  static std::size_t begin_lane(Guard& guard, Lane& lane) noexcept;

  [[nodiscard]] Lane* lane_at(std::uint32_t index) const noexcept {
    // Acquire: pairs with the release in attach().
    return lanes_[index].load(std::memory_order_acquire);
  }

  MappedArray<Lane*, tuning::kMaxThreads> lanes_;
  ActiveSet active_;
  alignas(kCacheLine) Atomic<Fifo::Stamp> era_{0};

  // One role both withdraws and compacts, so that no lane looks empty because of a key in hand.
  alignas(kCacheLine) TryLock chores_;  // Owns the fields below.
  Atomic<bool> compacting_{false};
  Atomic<bool> forbidden_{false};
  std::uint32_t next_lane_ = 0;
  Lane* compacted_ = nullptr;
  std::size_t entries_left_ = 0;
};

}  // namespace reconq::detail
