#include "memory/memory.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace reconq::detail {

Memory::Cache::Cache(Heap& heap) noexcept
    : Garbage([](Garbage* self) noexcept { delete static_cast<Cache*>(self); }), blocks(heap) {}

void Memory::join(Participant& participant) noexcept {
  // Relaxed reads: the CAS checks them. seq_cst: pairs with participants().
  participant.next_ = participants_.load(std::memory_order_relaxed);
  while (!participants_.compare_exchange_weak(
      participant.next_, &participant, std::memory_order_seq_cst, std::memory_order_relaxed)) {
  }
}

void Memory::retire(Garbage& garbage) noexcept {
  // Relaxed reads: the CAS checks them. Release: pairs with the exchange in collect().
  garbage.next_garbage = incoming_.load(std::memory_order_relaxed);
  while (!incoming_.compare_exchange_weak(garbage.next_garbage, &garbage, std::memory_order_release,
                                          std::memory_order_relaxed)) {
  }
}

bool Memory::began_before(const Participant& participant, std::uint64_t epoch) noexcept {
  // seq_cst: pairs with pin() and unpin().
  const std::uint64_t pin = participant.pin_.load(std::memory_order_seq_cst);
  return pin != 0 && pin < epoch;
}

bool Memory::grace_has_passed() const noexcept {
  for (const Participant* other = participants(); other != nullptr; other = other->next_) {
    if (began_before(*other, waiting_epoch_)) return false;
  }
  return true;
}

Memory::Progress Memory::collect(std::size_t& budget) noexcept {
  for (; budget != 0; --budget) {
    std::unique_lock role(collector_, std::try_to_lock);
    if (!role) return Progress::blocked;
    if (safe_ == nullptr) {
      if (waiting_ == nullptr) {
        // Acquire: pairs with retire(), so the unlinking precedes the new epoch.
        waiting_ = incoming_.exchange(nullptr, std::memory_order_acquire);
        if (waiting_ == nullptr) return Progress::clean;
        // seq_cst: pairs with the load in pin().
        waiting_epoch_ = epoch_.fetch_add(1, std::memory_order_seq_cst) + 1;
      }
      if (!grace_has_passed()) return Progress::blocked;
      safe_ = std::exchange(waiting_, nullptr);
    }
    Garbage* garbage = std::exchange(safe_, safe_->next_garbage);
    // One thread could not free as fast as many allocate.
    role.unlock();
    garbage->reclaim(garbage);
  }
  return Progress::more;
}

void Memory::retire_caches() noexcept {
  for (Participant* other = participants(); other != nullptr; other = other->next_) {
    // seq_cst: unlinks the cache from Guard::allocate, and pairs with make_cache().
    if (Cache* cache = other->cache_.exchange(nullptr, std::memory_order_seq_cst)) retire(*cache);
  }
}

void Memory::reclaim_all() noexcept {
  retire_caches();
  std::size_t unlimited = SIZE_MAX;
  collect(unlimited);
}

void Memory::wait_for_calls(const Participant* self) noexcept {
  // seq_cst: a call that pins at this epoch or later sees all that this thread wrote before.
  const std::uint64_t epoch = epoch_.fetch_add(1, std::memory_order_seq_cst) + 1;
  for (const Participant* other = participants(); other != nullptr; other = other->next_) {
    for (unsigned turn = 0; other != self && began_before(*other, epoch); ++turn) seam::relax(turn);
  }
}

void Guard::free(void* block, std::size_t bytes) noexcept {
  // seq_cst: as in allocate().
  if (Memory::Cache* cache = self_.cache_.load(std::memory_order_seq_cst)) {
    cache->blocks.free(block, bytes);
  } else {
    Heap::free(block);
  }
}

Memory::Cache* Guard::make_cache() noexcept {
  auto* cache = new (std::nothrow) Memory::Cache(memory_.heap_);
  // seq_cst: pairs with the exchange in retire_caches().
  self_.cache_.store(cache, std::memory_order_seq_cst);
  return cache;
}

void Guard::pay_for_garbage() noexcept {
  // More than this call retired, so that garbage stays bounded with no housekeeping at all. What it
  // cannot pay now is carried over, up to what one call should be made to do.
  constexpr std::size_t kMaxArrears = 8;
  std::size_t debt = self_.arrears_ + 2 * std::exchange(self_.retired_, 0) + 2;
  const bool blocked = memory_.collect(debt) == Memory::Progress::blocked;
  self_.arrears_ = blocked ? std::min(debt, kMaxArrears) : 0;
}

}  // namespace reconq::detail
