// The entries of ready keys that have no tenant: a few lanes for each priority. Lock-free.
//
// A thread always pushes on the same lane, which keeps its keys in order. Consumers serve the lane
// whose first block is the oldest, so a key is overtaken only from blocks of about its own era.
//
// One word says which lanes may have entries. A producer announces its lane after each push, unless
// it finds it announced already. One thread at a time may withdraw lanes: it marks them as leaving,
// checks that they are empty, and removes those whose mark no announcement has wiped. So a lane
// with entries is never hidden, even while that thread is frozen. All of that is seq_cst.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/by_priority.hpp"
#include "base/try_lock.hpp"
#include "ready/lane.hpp"
#include "ready/tickets.hpp"

namespace reconq::detail {

class ReadyLanes {
 public:
  /// What one consumer remembers between calls.
  struct Cursor {
    /// It stays with a lane to the end of a block.
    struct Choice {
      Lane* lane = nullptr;
      std::uint32_t block = 0;
    };

    explicit Cursor(std::uint32_t thread) noexcept : turn(thread) { expect_only(sole_priority); }

    void expect_only(Priority priority) noexcept {
      sole_priority = priority;
      other_lanes = ~lower_half(lanes_of(priority));
    }

    ByPriority<Choice> choices{};
    /// While no lane of these is announced, only `sole_priority` can have entries.
    std::uint32_t other_lanes = 0;
    Priority sole_priority = Priority::normal;
    std::uint32_t turn;
    std::uint32_t empty_looks = 0;
    std::uint32_t exits_seen = 0;
  };

  explicit ReadyLanes(LaneContext& context) noexcept : context_(context) {}

  [[nodiscard]] Lane& lane(Priority priority, std::uint32_t number) noexcept {
    return lanes_[place_of(priority, number)].lane;
  }

  /// False if there is no memory.
  [[gnu::always_inline]] bool push(SlabCache& cache, Priority priority, Entry entry) noexcept {
    const std::uint32_t place = place_of(priority, Tickets::lane_of(entry.ticket));
    if (!lanes_[place].lane.push(context_, cache, entry, Lane::Blocks::large)) [[unlikely]] {
      return false;
    }
    if ((announced_.load(std::memory_order_seq_cst) >> place & (kPresent | kLeaving)) != kPresent)
        [[unlikely]] {
      announce(place);
    }
    return true;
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

  /// Nothing if each lane was empty at some point, or began with a ticket that is `excluded`.
  /// Otherwise the entry is of the lane that the cursor has chosen.
  [[gnu::always_inline]] Lane::Front front(Cursor& cursor, Priority priority,
                                           TicketRange excluded) noexcept {
    const Lane::Front found = front_of_choice(cursor, priority, excluded);
    return found ? found : choose(cursor, priority, excluded);
  }

  /// As front, but nothing as well if it is time to choose again.
  [[gnu::always_inline]] Lane::Front front_of_choice(const Cursor& cursor, Priority priority,
                                                     TicketRange excluded) const noexcept {
    const Cursor::Choice& choice = cursor.choices[priority];
    if (choice.lane == nullptr) [[unlikely]] {
      return {};
    }
    const Lane::Front found = choice.lane->front_in_block(context_, tuning::kLookAhead);
    const bool stays = found.block() == choice.block && !excluded.contains(found.entry.ticket);
    return stays ? found : Lane::Front();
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
  void announce(std::uint32_t place) noexcept;
  /// False if another thread is in the way.
  bool withdraw_empty_lanes() noexcept;

  LaneContext& context_;
  Atomic<std::uint64_t> announced_{0};
  TryLock withdrawing_;
  std::array<PaddedLane, kHighestFirst.size() * tuning::kLanes> lanes_;
};

}  // namespace reconq::detail
