#include "ready/ready_lanes.hpp"

#include <bit>
#include <mutex>

#include "base/random_at.hpp"
#include "base/thread_index.hpp"

namespace reconq::detail {

ReadyLanes::Cursor::Cursor(ReadyLanes& lanes, std::uint32_t thread) noexcept
    : own_lanes((kPresent | kLeaving) << thread % tuning::kLanes), turn(thread) {
  for (const Priority priority : kHighestFirst) {
    tails[priority].lane = choices[priority].lane = &lanes.lane(priority, thread % tuning::kLanes);
  }
  expect_only(Priority::normal);
}

[[gnu::noinline]] bool ReadyLanes::push_further(Cursor::Place& tail, SlabCache& cache,
                                                Entry entry) noexcept {
  const bool pushed = tail.lane->push(context_, cache, entry, Lane::Blocks::large);
  tail.view = tail.lane->tail(context_);
  return pushed;
}

[[gnu::noinline]] Lane::Front ReadyLanes::choose(Cursor& cursor, Priority priority,
                                                 TicketRange excluded) noexcept {
  const std::uint64_t present = announced_.load(std::memory_order_seq_cst) & lanes_of(priority);
  const auto head_of = [this](std::uint32_t place) {
    return Cursor::Place{&lanes_[place].lane, lanes_[place].lane.head(context_), kPresent << place};
  };
  Lane::Front best;
  std::uint32_t best_rank = 0;
  std::uint32_t empty_lanes = 0;
  cursor.turn += 0x10001U;  // So that no two consumers draw the same series.
  for (std::uint64_t rest = present; rest != 0; rest &= rest - 1) {
    const auto place = static_cast<std::uint32_t>(std::countr_zero(rest));
    const Lane::Front front = lanes_[place].lane.front(context_, tuning::kLookAhead);
    empty_lanes += front ? 0U : 1U;
    if (!front || excluded.contains(front.entry.ticket)) continue;
    // The oldest wins. Lanes of one era take turns, in an order that differs between consumers.
    const std::uint32_t age = lanes_[place].lane.age(context_);
    // Break ties at random. A rotation would send most consumers to the lane after the longest run
    // of empty ones.
    const std::uint32_t draw = upper_half(random_at(cursor.turn, place));
    const std::uint32_t rank = age << (32 - Lane::kEraBits) | draw >> Lane::kEraBits;
    if (rank >= best_rank) {
      best_rank = rank;
      best = front;
      cursor.choices[priority] = head_of(place);
    }
  }
  if (!best && std::has_single_bit(present)) {
    cursor.choices[priority] = head_of(static_cast<std::uint32_t>(std::countr_zero(present)));
  } else if (!best) {
    cursor.choices[priority].view = {};
  }

  if (empty_lanes != 0) {
    cursor.empty_looks += empty_lanes;
    // The lane of a thread that has exited is not about to be used again, so it need not wait.
    const std::uint32_t exits = best ? cursor.exits_seen : thread_exits();
    const bool due = exits != cursor.exits_seen || cursor.empty_looks >= tuning::kEmptyLooks;
    if (due && withdraw_empty_lanes()) {
      cursor.empty_looks = 0;
      cursor.exits_seen = exits;
    }
  }
  return best;
}

[[gnu::noinline]] void ReadyLanes::announce(std::uint64_t lane_bit) noexcept {
  // Set the bit and clear the leaving mark in one CAS, since a lane has several producers. Clearing
  // the mark cancels a withdrawal in progress.
  std::uint64_t seen = announced_.load(std::memory_order_seq_cst);
  while (!announced_.compare_exchange_weak(seen, (seen | lane_bit) & ~(lane_bit * kLeaving),
                                           std::memory_order_seq_cst, std::memory_order_seq_cst)) {
  }
}

bool ReadyLanes::withdraw_empty_lanes() noexcept {
  const std::unique_lock role(withdrawing_, std::try_to_lock);
  if (!role) return false;
  const auto empty_among = [this](std::uint32_t lanes) {
    for (std::uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
      const auto place = static_cast<std::uint32_t>(std::countr_zero(rest));
      if (lanes_[place].lane.front(context_, 0)) lanes &= ~(1U << place);
    }
    return lanes;
  };
  const std::uint32_t marked = empty_among(lower_half(announced_.load(std::memory_order_seq_cst)));
  std::uint64_t seen = announced_.fetch_or(marked * kLeaving, std::memory_order_seq_cst);
  const std::uint32_t empty = empty_among(marked);
  seen |= marked * kLeaving;
  // Repeats when a lane was announced.
  while (!announced_.compare_exchange_weak(seen, lower_half(seen) & ~(empty & upper_half(seen)),
                                           std::memory_order_seq_cst, std::memory_order_seq_cst)) {
  }
  return true;
}

}  // namespace reconq::detail
