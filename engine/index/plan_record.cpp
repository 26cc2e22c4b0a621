#include "index/plan_record.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/tuning.hpp"

namespace reconq::detail {
namespace {

struct DeadBatch : Garbage {
  DeadBatch(const Heap& owner, Handle records) noexcept
      : Garbage([](Garbage* garbage) noexcept {
          auto* self = static_cast<DeadBatch*>(garbage);
          PlanRecord::free_chain(self->heap, self->first);
          Heap::free(self);
        }),
        heap(owner),
        first(records) {}

  const Heap& heap;
  Handle first;
};

}  // namespace

PlanRecord* PlanRecord::make(Guard& guard, std::span<const std::uint64_t> numbers,
                             const TenantName& name, std::uint64_t holders) noexcept {
  const std::size_t size = sizeof(PlanRecord) + numbers.size_bytes() + name.text.size();
  // A block of two lines begins on one.
  const std::size_t shared_size = kCacheLine + std::max(size, kCacheLine);
  auto* block = static_cast<std::byte*>(guard.allocate(holders == 0 ? size : shared_size));
  if (block == nullptr) return nullptr;
  if (holders != 0) {
    ::new (block) Sharing{Atomic<std::uint64_t>(holders), {}};
    block += kCacheLine;
  }

  auto* record = ::new (block) PlanRecord;
  record->name_hash_ = name.hash;
  record->name_size_ = static_cast<std::uint16_t>(name.text.size());
  record->numbers_ = static_cast<std::uint8_t>(numbers.size());
  record->shared_ = holders != 0;
  auto* contents = reinterpret_cast<char*>(record + 1);
  if (!numbers.empty()) std::memcpy(contents, numbers.data(), numbers.size_bytes());
  name.text.copy(contents + numbers.size_bytes(), name.text.size());
  return record;
}

std::uint64_t PlanRecord::number(std::size_t index) const noexcept {
  std::uint64_t value = 0;
  if (index < numbers_) std::memcpy(&value, contents() + index * sizeof value, sizeof value);
  return value;
}

void PlanRecord::free_chain(const Heap& heap, Handle first) noexcept {
  while (first != 0) {
    PlanRecord& record = at(heap, first);
    first = record.next_dead;
    record.free();
  }
}

[[gnu::noinline]] void DeadRecords::bury(Guard& guard, const Heap& heap, Handle record) noexcept {
  // Relaxed reads: the CAS checks them. Release: pairs with the exchange in flush().
  Handle seen = first_.load(std::memory_order_relaxed);
  do {
    PlanRecord::at(heap, record).next_dead = seen;
  } while (!first_.compare_exchange_weak(seen, record, std::memory_order_release,
                                         std::memory_order_relaxed));
  if (++count_ >= tuning::kDeadRecords && flush(guard, heap)) count_ = 0;
}

bool DeadRecords::flush(Guard& guard, const Heap& heap) noexcept {
  // Relaxed: a record that this misses comes with a change, which asks for another round.
  if (first_.load(std::memory_order_relaxed) == 0) return true;
  void* memory = guard.allocate(sizeof(DeadBatch));
  if (memory == nullptr) return false;
  // Acquire: pairs with bury(), so each record was unlinked before the batch is retired.
  guard.retire(*::new (memory) DeadBatch(heap, first_.exchange(0, std::memory_order_acquire)));
  return true;
}

}  // namespace reconq::detail
