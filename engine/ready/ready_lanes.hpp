// The entries of ready keys that have no tenant: a few lanes for each priority. Lock-free.
//
// A thread always pushes on the same lane, which keeps its keys in order. Consumers serve the lane
// whose first block is the oldest, so a key is overtaken only by keys in blocks of about the same
// age (see LaneContext::era).
//
// The bitmask `announced_` says which lanes may have entries. After each push, a producer
// "announces" its lane by setting its bit, unless it is set already. One thread at a time may clear
// bits: it marks empty lanes as leaving, checks that they are still empty, and clears those whose
// mark no producer has removed. So a lane with entries is never hidden, even if that thread stalls.
// All of that is seq_cst.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/by_priority.hpp"
#include "base/thread_index.hpp"
#include "base/try_lock.hpp"
#include "ready/lane.hpp"
#include "ready/tickets.hpp"

namespace reconq::detail {

class ReadyLanes {
 public:
  /// What one thread remembers between calls.
  struct Cursor {
    struct Place {
      Lane* lane = nullptr;
      Lane::View view;
      std::uint64_t bit = 0;  // The lane's bit in `announced_`.
    };

    Cursor(ReadyLanes& lanes, std::uint32_t thread) noexcept;

    void expect_only(Priority priority) noexcept {
      sole_choice = &choices[priority];
      other_lanes = ~lower_half(lanes_of(priority));
    }

    /// The lanes on which this thread pushes, and their bits in `announced_`.
    ByPriority<Place> tails{};
    std::uint64_t own_lanes;
    /// The lanes from which this thread pops. It stays with a lane until the end of a block.
    ByPriority<Place> choices{};
    /// While none of `other_lanes` is announced, only this choice's priority can have entries.
    const Place* sole_choice = nullptr;
    std::uint32_t other_lanes = 0;
    std::uint32_t turn;
    std::uint32_t empty_looks = 0;
    std::uint32_t exits_seen = 0;
  };

  explicit ReadyLanes(LaneContext& context) noexcept : context_(context) {}

  [[nodiscard]] Lane& lane(Priority priority, std::uint32_t number) noexcept {
    return lanes_[place_of(priority, number)].lane;
  }

  /// False if there is no memory.
  [[gnu::always_inline]] bool push(Cursor& cursor, SlabCache& cache, Priority priority,
                                   Entry entry) noexcept {
    Cursor::Place& tail = cursor.tails[priority];
    if (!tail.lane->try_push(tail.view, entry) && !push_further(tail, cache, entry)) [[unlikely]] {
      return false;
    }
    const std::uint64_t bits = cursor.own_lanes << place_of(priority, 0);
    if ((announced_.load(std::memory_order_seq_cst) & bits) != lower_half(bits)) [[unlikely]] {
      announce(lower_half(bits));
    }
    return true;
  }

  /// Call before pushing a key that has just run or waited, so that it goes behind those of other
  /// lanes and not into a block that was begun long ago.
  void yield_to_others(const Cursor& cursor, Priority priority) const noexcept {
    cursor.tails[priority].lane->renew(context_.era.load(std::memory_order_relaxed) + 1);
  }

  /// The priorities that may have entries.
  [[nodiscard, gnu::always_inline]] PrioritySet priorities() const noexcept {
    const std::uint64_t lanes = announced_.load(std::memory_order_seq_cst);
    return PrioritySet()
        .with(Priority::low, (lanes & lanes_of(Priority::low)) != 0)
        .with(Priority::normal, (lanes & lanes_of(Priority::normal)) != 0)
        .with(Priority::high, (lanes & lanes_of(Priority::high)) != 0);
  }

  [[nodiscard, gnu::always_inline]] bool has_only_expected(const Cursor& cursor) const noexcept {
    return (announced_.load(std::memory_order_seq_cst) & cursor.other_lanes) == 0;
  }

  /// Returns the front entry of the lane that the cursor chooses. Returns nothing if every lane was
  /// empty at some point in the call, or began with an `excluded` ticket.
  [[gnu::always_inline]] Lane::Front front(Cursor& cursor, Priority priority,
                                           TicketRange excluded) noexcept {
    const Lane::Front found = front_of(cursor.choices[priority], excluded);
    return found ? found : choose(cursor, priority, excluded);
  }

  /// Whether front() would give an entry.
  [[gnu::always_inline]] bool has_front(Cursor& cursor, Priority priority,
                                        TicketRange excluded) noexcept {
    const Cursor::Place& choice = cursor.choices[priority];
    const Lane::Front found = choice.lane->try_front(context_, choice.view, 0);
    if (found && !excluded.contains(found.entry.ticket)) [[likely]] {
      return true;
    }
    // A lane stays announced for a while after its last entry has gone.
    const bool only_lane_is_empty =
        !found && found.position != 0 &&
        (announced_.load(std::memory_order_seq_cst) & lanes_of(priority)) == choice.bit;
    if (only_lane_is_empty && ++cursor.empty_looks < tuning::kEmptyLooks &&
        cursor.exits_seen == thread_exits())
      return false;
    return static_cast<bool>(choose(cursor, priority, excluded));
  }

  /// Fast path of front(). It also returns nothing when it is time to choose a lane again.
  [[gnu::always_inline]] Lane::Front front_of(const Cursor::Place& choice,
                                              TicketRange excluded) const noexcept {
    const Lane::Front found = choice.lane->try_front(context_, choice.view, tuning::kLookAhead);
    return excluded.contains(found.entry.ticket) ? Lane::Front() : found;
  }

  static void pop(const Cursor& cursor, Priority priority, Lane::Front front) noexcept {
    cursor.choices[priority].lane->pop(front);
  }

 private:
  // A lane has a bit in each half of the word.
  static constexpr std::uint64_t kPresent = 1;
  static constexpr std::uint64_t kLeaving = std::uint64_t{1} << 32U;

  /// Gives a lane's consumers one cache line, and its producers the next.
  struct alignas(kCacheLine) PaddedLane {
    std::array<std::byte, kCacheLine - Lane::kHeadBytes> padding{};
    Lane lane;
  };

  static constexpr std::uint32_t place_of(Priority priority, std::uint32_t number) noexcept {
    return static_cast<std::uint32_t>(priority) * tuning::kLanes + number;
  }
  static constexpr std::uint64_t lanes_of(Priority priority) noexcept {
    return ((kPresent << tuning::kLanes) - 1) << place_of(priority, 0);
  }

  Lane::Front choose(Cursor& cursor, Priority priority, TicketRange excluded) noexcept;
  bool push_further(Cursor::Place& tail, SlabCache& cache, Entry entry) noexcept;
  void announce(std::uint64_t lane_bit) noexcept;
  /// Clears the bits of empty lanes. Returns false if another thread is already doing so.
  bool withdraw_empty_lanes() noexcept;

  LaneContext& context_;
  Atomic<std::uint64_t> announced_{0};
  TryLock withdrawing_;
  std::array<PaddedLane, kHighestFirst.size() * tuning::kLanes> lanes_;
};

}  // namespace reconq::detail
