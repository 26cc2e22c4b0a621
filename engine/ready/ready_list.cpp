#include "ready/ready_list.hpp"

#include <mutex>
#include <new>

#include "base/thread_index.hpp"

namespace reconq::detail {
namespace {

// Stamps this far ahead of a consumer's reading of the era still count as young. Any other stamp
// counts as old, so wrapping can hurry a lane but never starve it.
constexpr Fifo::Stamp kEraMargin = 1U << 20U;

// So few are never worth withdrawing.
constexpr std::uint32_t kFewEmptyLanes = 2;

}  // namespace

Lane::~Lane() {
  // Relaxed: no other thread is left.
  delete shelves_.load(std::memory_order_relaxed);
}

bool Lane::shrink(Guard& guard) noexcept {
  bool done = main_.shrink(guard);
  // seq_cst: as in oldest().
  if (Shelves* shelves = shelves_.load(std::memory_order_seq_cst)) {
    for (Fifo& shelf : shelves->fifos) done &= shelf.shrink(guard);
  }
  return done;
}

std::size_t Lane::size(const Guard& guard) const noexcept {
  std::size_t entries = main_.size(guard);
  // seq_cst: as in oldest().
  if (const Shelves* shelves = shelves_.load(std::memory_order_seq_cst)) {
    for (const Fifo& shelf : shelves->fifos) entries += shelf.size(guard);
  }
  return entries;
}

Fifo& Lane::oldest_of(Guard& guard, Shelves& shelves) noexcept {
  const std::uint32_t first = shelves.first.load(std::memory_order_seq_cst);
  if (shelves.fifos[first].front(guard).count != 0) return shelves.fifos[first];
  if (shelves.fifos[1 - first].front(guard).count != 0) return shelves.fifos[1 - first];
  return main_;
}

Fifo::Front Lane::front(Guard& guard) noexcept {
  for (;;) {  // Repeats when another consumer emptied a shelf, which says nothing of the rest.
    Fifo& fifo = oldest(guard);
    const Fifo::Front front = fifo.front(guard);
    if (front.count != 0 || &fifo == &main_) return front;
  }
}

void ReadyList::attach(Lane& lane) noexcept {
  // Release: pairs with lane_at().
  lanes_[lane.index_].store(&lane, std::memory_order_release);
  active_.make_room_for(lane.index_);
}

bool ReadyList::drained() const noexcept {
  bool drained = true;
  std::uint32_t lanes = 0;
  active_.for_each([&](std::uint32_t index) {
    // Beyond a few, select() must see them, to withdraw them. seq_cst: as in Lane::oldest().
    drained = drained && ++lanes <= kFewEmptyLanes &&
              lane_at(index)->shelves_.load(std::memory_order_seq_cst) == nullptr &&
              lane_at(index)->main_.drained();
  });
  return drained;
}

[[gnu::noinline]] bool ReadyList::select(Guard& guard, LaneCursor& cursor) noexcept {
  // Relaxed: the era only steers fairness.
  const Fifo::Stamp era = era_.load(std::memory_order_relaxed);
  const std::uint32_t previous = cursor.source == nullptr ? 0 : cursor.source->index_;
  std::uint64_t best = 0;
  std::uint32_t empty_lanes = 0;
  active_.for_each([&](std::uint32_t index) {
    Lane* lane = lane_at(index);
    const Fifo::Front front = lane->front(guard);
    if (front.count == 0) {
      ++empty_lanes;
      return;
    }
    // The oldest wins, and lanes of one age take turns. Each consumer has its own order, or those
    // that met at one lane would move on together.
    const std::uint32_t turn = (previous - index) * cursor.stride;
    const std::uint64_t rank = std::uint64_t{era + kEraMargin - front.stamp} << 32U | turn;
    if (rank >= best) {
      best = rank;
      cursor.source = lane;
      cursor.quota = std::min(front.count, tuning::kLaneQuota);
    }
  });
  if (empty_lanes > kFewEmptyLanes) {
    cursor.empty_looks += empty_lanes;
    // The lane of a thread that has exited is not about to be used again, so it need not wait.
    const std::uint32_t exits = cursor.quota == 0 ? thread_exits() : cursor.exits_seen;
    const bool due = exits != cursor.exits_seen || cursor.empty_looks >= tuning::kEmptyLooks;
    if (due && withdraw_empty_lanes(guard)) {
      cursor.empty_looks = 0;
      cursor.exits_seen = exits;
    }
  }
  return cursor.quota != 0;
}

[[gnu::noinline]] bool ReadyList::withdraw_empty_lanes(Guard& guard) noexcept {
  const std::unique_lock role(chores_, std::try_to_lock);
  if (!role) return false;
  active_.for_each([&](std::uint32_t index) {
    const auto is_empty = [&] { return lane_at(index)->front(guard).count == 0; };
    if (is_empty()) active_.withdraw(index, is_empty);
  });
  return true;
}

bool ReadyList::compact(Guard& guard, Sieve& sieve) noexcept {
  const std::unique_lock role(chores_, std::try_to_lock);
  if (!role) return false;
  const bool allowed = !forbidden_.load(std::memory_order_seq_cst);
  compacting_.store(allowed, std::memory_order_relaxed);

  for (std::uint32_t step = 0; allowed && step < tuning::kCompactStep; ++step) {
    if (entries_left_ == 0 && !begin_next_lane(guard)) {
      compacting_.store(false, std::memory_order_relaxed);
      break;
    }
    // Relaxed: only this role writes them.
    Lane::Shelves& shelves = *compacted_->shelves_.load(std::memory_order_relaxed);
    const std::uint32_t first = shelves.first.load(std::memory_order_relaxed);

    Fifo& second = shelves.fifos[1 - first];
    Fifo& source = second.front(guard).count != 0 ? second : compacted_->main_;
    const Fifo::Stamp stamp = source.front(guard).stamp;
    KeyId id = 0;
    // Counted even if a consumer got there first: either way, one old entry is gone.
    --entries_left_;
    if (source.pop(guard, {&id, 1}).count == 0) {
      if (&source != &second) entries_left_ = 0;
    } else if (sieve.keep(id)) {
      sieve.moved(id, shelves.fifos[first].push(guard, {&id, 1}, stamp) == 1);
    }
  }
  return true;
}

bool ReadyList::begin_next_lane(Guard& guard) noexcept {
  while (next_lane_ < active_.limit()) {
    compacted_ = lane_at(next_lane_++);
    entries_left_ = compacted_ == nullptr ? 0 : begin_lane(guard, *compacted_);
    if (entries_left_ != 0) return true;
  }
  next_lane_ = 0;
  return false;
}

std::size_t ReadyList::begin_lane(Guard& guard, Lane& lane) noexcept {
  if (lane.front(guard).count == 0) return 0;
  // Relaxed loads: only this role writes them. seq_cst stores: pair with Lane::oldest().
  Lane::Shelves* shelves = lane.shelves_.load(std::memory_order_relaxed);
  if (shelves == nullptr) {
    try {
      shelves = new Lane::Shelves;
    } catch (const std::bad_alloc&) {
      return 0;
    }
    lane.shelves_.store(shelves, std::memory_order_seq_cst);
  }
  const std::uint32_t filled = shelves->first.load(std::memory_order_relaxed);
  shelves->first.store(1 - filled, std::memory_order_seq_cst);
  return shelves->fifos[filled].size(guard) + lane.main_.size(guard);
}

}  // namespace reconq::detail
