#include "queue/plan_store.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <new>

#include "queue/tuning.hpp"

namespace reconq::detail {

struct PlanStore::DeadBatch : Garbage {
  DeadBatch(const PlanStore& owner, Handle records) noexcept
      : Garbage([](Garbage* garbage) noexcept {
          auto* self = static_cast<DeadBatch*>(garbage);
          for (Handle handle = self->first; handle != 0;) {
            Record& record = self->store.record_at(handle);
            handle = record.next_dead;
            Heap::free(&record);
          }
          Heap::free(self);
        }),
        store(owner),
        first(records) {}

  const PlanStore& store;
  Handle first;
};

[[gnu::noinline]] void PlanStore::read_rest(std::uint64_t bits, KeyPlan& plan) const noexcept {
  const auto number = [&](Record::Number which) {
    std::uint64_t value = 0;
    const Record& record = record_at(record_of(KeyState(bits)));
    std::memcpy(&value, record.contents() + which * sizeof value, sizeof value);
    return value;
  };
  plan.moved = (bits & kMoved) != 0;
  plan.superseded = (bits & kSuperseded) != 0;
  plan.urgent = (bits & kUrgent) != 0;
  if ((bits & kDeadline) != 0) {
    plan.state =
        KeyState(plan.state.bits() | number(Record::kDeadline) << KeyState::kDeadlineShift);
  }
  if ((bits & kDebounce) != 0) {
    plan.quiet_at = number(Record::kQuietAt);
    plan.debounce_limit = number(Record::kDebounceLimit);
  }
  if ((bits & kSignal) != 0) plan.signal = std::bit_cast<StopSignal*>(number(Record::kSignal));
}

Handle PlanStore::Draft::make(KeyState old, const KeyPlan& plan) noexcept {
  const std::array<std::uint64_t, Record::kNumbers> numbers{
      plan.state.deadline(), plan.quiet_at, plan.debounce_limit,
      std::bit_cast<std::uint64_t>(plan.signal)};
  std::size_t count = numbers.size();
  while (count != 0 && numbers[count - 1] == 0) --count;

  TenantName name;
  if (plan.tenancy == Tenancy::given) name = given_;
  if (plan.tenancy == Tenancy::kept) name = store_.tenant(old);
  return make(std::span(numbers).first(count), name);
}

void PlanStore::retire(Guard& guard, DeadRecords& dead, Handle record) const noexcept {
  // Relaxed reads: the CAS checks them. Release: pairs with the exchange in flush().
  Handle& next = record_at(record).next_dead;
  next = dead.first_.load(std::memory_order_relaxed);
  for (Handle seen = next; !dead.first_.compare_exchange_weak(
           seen, record, std::memory_order_release, std::memory_order_relaxed);) {
    next = seen;
  }
  if (++dead.count_ >= tuning::kDeadRecords && flush(guard, dead)) dead.count_ = 0;
}

[[gnu::noinline]] bool PlanStore::flush(Guard& guard, DeadRecords& dead) const noexcept {
  // Relaxed: a record that this misses comes with a change, which asks for another round.
  if (dead.first_.load(std::memory_order_relaxed) == 0) return true;
  void* memory = guard.allocate(sizeof(DeadBatch));
  if (memory == nullptr) return false;
  // Acquire: pairs with retire(), so each record was unlinked before the batch is retired.
  guard.retire(*::new (memory)
                   DeadBatch(*this, dead.first_.exchange(0, std::memory_order_acquire)));
  return true;
}

}  // namespace reconq::detail
