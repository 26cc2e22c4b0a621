#include "index/plan_store.hpp"

#include <array>
#include <bit>
#include <span>

namespace reconq::detail {

[[gnu::noinline]] void PlanStore::read_rest(std::uint64_t bits, KeyPlan& plan) const noexcept {
  const auto number = [&](Number which) {
    return PlanRecord::at(heap_, record_of(KeyState(bits))).number(which);
  };
  plan.moved = (bits & kMoved) != 0;
  plan.superseded = (bits & kSuperseded) != 0;
  plan.urgent = (bits & kUrgent) != 0;
  if ((bits & KeyState::kResync) != 0 && (plan.state.owed() || (bits & kDebounce) != 0)) {
    plan.state = KeyState(plan.state.bits() & ~KeyState::kResync);
    plan.resync = true;
    plan.own_priority = std::exchange(plan.priority, Priority::low);
  }
  if (plan.state.failures() != 0) plan.backoff_end = backoff_end_in(record_of(KeyState(bits)));
  if ((bits & kDeadline) != 0) {
    plan.state = KeyState(plan.state.bits() | number(kDeadlineAt) << KeyState::kDeadlineShift);
  }
  if ((bits & kDebounce) != 0) {
    plan.quiet_at = number(kQuietAt);
    plan.debounce_limit = number(kDebounceLimit);
  }
  if ((bits & kNote) == 0) return;
  if (const std::uint64_t note = number(kNoteAt); (note & 1U) != 0) {
    plan.ready_stamp = static_cast<Nanos>(note >> 1U);
  } else {
    plan.signal = std::bit_cast<StopSignal*>(note);
  }
}

Handle PlanStore::Draft::make(KeyState old, const KeyPlan& plan) noexcept {
  const std::array<std::uint64_t, kNumbers> numbers{
      plan.state.deadline(), plan.quiet_at, plan.debounce_limit, note_of(plan), plan.backoff_end};
  std::size_t count = numbers.size();
  while (count != 0 && numbers[count - 1] == 0) --count;

  TenantName name;
  if (plan.tenancy == Tenancy::given) name = given_;
  if (plan.tenancy == Tenancy::kept) name = store_.tenant(old);
  fresh_ = PlanRecord::make(guard_, std::span(numbers).first(count), name);
  return fresh_ == nullptr ? 0 : Heap::handle_of(fresh_);
}

}  // namespace reconq::detail
