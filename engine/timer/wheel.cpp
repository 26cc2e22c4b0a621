#include "timer/wheel.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace reconq::detail {

void Wheel::insert(const Timer& timer, WheelHost& host) noexcept {
  const Tick due = std::max(timer.deadline(), now_);
  unsigned shift = 0;
  while ((due >> (shift + kLevelBits)) > (now_ >> (shift + kLevelBits)) + 1) shift += kLevelBits;

  Level& level = levels_[shift / kLevelBits];
  const std::size_t slot = (due >> shift) % kSlots;
  Chunk* chunk = level.slots[slot];
  if (chunk == nullptr || chunk->count == chunk->timers.size()) {
    const Handle block = host.cache.allocate(SizeClass::plain(sizeof(Chunk)));
    if (block == 0) {
      host.dropped(timer);
      return;
    }
    chunk = ::new (host.cache.slabs().address_of(block)) Chunk;
    chunk->block = block;
    chunk->next = std::exchange(level.slots[slot], chunk);
    chunk->count = 0;
    level.occupied[slot / 64] |= std::uint64_t{1} << (slot % 64);
  }
  chunk->timers[chunk->count++] = timer;
  ++size_;
}

bool Wheel::advance(Tick target, std::size_t budget, WheelHost& host) noexcept {
  std::size_t spent = 0;
  // First empty the slots whose time has begun, earliest first. `now_` stops at each until it is
  // empty.
  while (size_ != 0) {
    Tick start = kNever;
    unsigned level = 0;
    for (unsigned candidate = 0; candidate < kLevels; ++candidate) {
      if (const Tick first = first_start(candidate); first < start) {
        start = first;
        level = candidate;
      }
    }
    if (start > target) break;
    if (spent >= budget) return true;
    now_ = std::max(now_, start);
    spent += empty_chunk(level, start, host);
  }
  now_ = std::max(now_, target);

  // Then cascade each level's next slot early. Start at the top level, since its timers may land in
  // the next slot of the level below.
  for (unsigned level = kLevels - 1; level > 0; --level) {
    const unsigned shift = level * kLevelBits;
    const Tick start = ((now_ >> shift) + 1) << shift;
    while (levels_[level].slots[(start >> shift) % kSlots] != nullptr) {
      if (spent >= budget) return true;
      spent += empty_chunk(level, start, host);
    }
  }
  return false;
}

Tick Wheel::next_work() const noexcept {
  Tick next = first_start(0);
  for (unsigned level = 1; level < kLevels; ++level) {
    if (const Tick start = first_start(level); start != kNever) {
      next = std::min(next, start - (Tick{1} << (level * kLevelBits)));
    }
  }
  return next;
}

Tick Wheel::next_due_work() const noexcept {
  Tick next = first_start(0);
  for (unsigned level = 1; level < kLevels; ++level) {
    const Tick start = first_start(level);
    if (start >= next + (Tick{1} << (level * kLevelBits)) || start == kNever) continue;
    const Chunk& chunk = *levels_[level].slots[(start >> (level * kLevelBits)) % kSlots];
    if (chunk.next != nullptr) next = start - (Tick{1} << (level * kLevelBits));
    // The following slot may hold many timers, which must begin to cascade in time.
    if (levels_[level].slots[((start >> (level * kLevelBits)) + 1) % kSlots] != nullptr) {
      next = std::min(next, start);
    }
    for (const Timer& timer : std::span(chunk.timers).first(chunk.count)) {
      next = std::min(next, timer.deadline());
    }
  }
  return next;
}

bool Wheel::clear(SlabAllocator& slabs, std::size_t budget) noexcept {
  for (Level& level : levels_) {
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      for (Chunk*& top = level.slots[slot]; top != nullptr;) {
        if (budget == 0) return false;
        budget -= std::min<std::size_t>(budget, top->count);
        size_ -= top->count;
        slabs.free(std::exchange(top, top->next)->block);
      }
      level.occupied[slot / 64] &= ~(std::uint64_t{1} << (slot % 64));
    }
  }
  return true;
}

Tick Wheel::first_start(unsigned level) const noexcept {
  const auto& occupied = levels_[level].occupied;
  if ((occupied[0] | occupied[1]) == 0) return kNever;

  const unsigned shift = level * kLevelBits;
  const Tick current = now_ >> shift;
  // The ring begins at the current slot, so at most three words of it need a look.
  for (Tick slot = current;; slot = (slot | 63) + 1) {
    if (const std::uint64_t ahead = occupied[slot % kSlots / 64] >> (slot % 64); ahead != 0) {
      return (slot + static_cast<Tick>(std::countr_zero(ahead))) << shift;
    }
  }
}

std::size_t Wheel::empty_chunk(unsigned level, Tick start, WheelHost& host) noexcept {
  Level& from = levels_[level];
  const std::size_t slot = (start >> (level * kLevelBits)) % kSlots;
  Chunk* chunk = std::exchange(from.slots[slot], from.slots[slot]->next);
  if (chunk->next == nullptr) from.occupied[slot / 64] &= ~(std::uint64_t{1} << (slot % 64));

  const std::span<const Timer> timers(chunk->timers.data(), chunk->count);
  size_ -= timers.size();
  if (level == 0) {
    host.fire(timers);
  } else {
    for (const Timer& timer : timers) insert(timer, host);
  }
  host.cache.slabs().free(chunk->block);
  return timers.size();
}

}  // namespace reconq::detail
