#include "queue/queue_state.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace reconq::detail {

QueueState::QueueState(const QueueOptions& options, const KeyType& type)
    : keys(memory.heap(), type, random_seed()),
      plans(memory.heap(), random_seed()),
      index(keys, options.expected_keys),
      seats(memory, ready),
      clock(options.clock, options.tick.nanoseconds().count()),
      timings(options.measure_times ? std::make_unique<Timings>(clock) : nullptr),
      max_keys_(static_cast<std::int64_t>(
          std::min<std::size_t>(options.max_keys, std::numeric_limits<std::int64_t>::max()))),
      timers_per_key_(options.debounce.quiet > Duration() ? 2 : 1),
      bounded_(max_keys_ != std::numeric_limits<std::int64_t>::max()),
      readies_new_keys_(!bounded_ && options.debounce.quiet == Duration() && !timings) {}

PlanChange QueueState::transition(Call& call, KeyId id, const void* context,
                                  PlanStep step) noexcept {
  const PlanChange change = replan<Replan::at_least>(
      call, IdProbe(id), [&](const KeyPlan& plan, KeyState) { return step(context, plan); });
  commit(call, change);
  return change;
}

[[gnu::noinline]] bool QueueState::keep_entry(Call& call, KeyId id, Priority line) noexcept {
  const auto step = [line](const KeyPlan& plan) { return plan.without_stale_entry(line); };
  return transition(call, id, step).after.entries.has(line);
}

void QueueState::enlist(Call& call, std::span<const KeyId> ids, Arrival arrival,
                        Priority line) noexcept {
  const std::size_t pushed =
      ready[line].push(call.guard, call.seat.lanes[line], call.seat.cursors[line], ids, arrival);
  consumers.notify(pushed);
  if (pushed != ids.size()) [[unlikely]] {
    unlist(call, ids.subspan(pushed), line);
  }
}

[[gnu::flatten]] void QueueState::enlist(Call& call, KeyId id, Arrival arrival,
                                         Priority line) noexcept {
  Lane& lane = call.seat.lanes[line];
  if (arrival != Arrival::fresh || !ready[line].try_push(lane, call.seat.cursors[line], id)) {
    return enlist(call, {&id, 1}, arrival, line);
  }
  ready[line].announce(lane);
  consumers.notify();
}

void QueueState::unlist(Call& call, std::span<const KeyId> ids, Priority line) noexcept {
  for (const KeyId id : ids) {
    transition(call, id, [line](const KeyPlan& plan) { return plan.without_entry(line); });
  }
  unlisted_in_[line].raise();
  doorbell.unlisted_keys.raise();
  consumers.notify(ids.size());
  doorbell.bell.notify();
}

template <class Stop>
bool QueueState::walk_unlisted(Stop stop) noexcept {
  // Acquire: pairs with the store below, so this sees the split that began a segment there.
  // Segments never merge, so the walk comes round to that very cursor.
  const Index::Cursor first = unlisted_at_.load(std::memory_order_acquire);
  Index::Cursor cursor = first;
  do {
    Call current = call();
    bool stopped = false;
    const Index::Cursor next = visit(current, cursor, [&](KeyId id, const KeyPlan& plan) {
      stopped = stopped || (plan.unlisted() && stop(current, id, plan));
    });
    if (stopped) {
      unlisted_at_.store(cursor, std::memory_order_release);
      return true;
    }
    cursor = next % Index::kEnd;
  } while (cursor != first);
  return false;
}

bool QueueState::relist(bool hurried) noexcept {
  if (!doorbell.unlisted_keys.begin()) return false;
  PrioritySet failed;
  walk_unlisted([&](Call& call, KeyId id, const KeyPlan& plan) {
    if (failed.has(plan.priority)) return false;
    transition(call, id, [](const KeyPlan& now) { return now.with(now.state.relisted()); });
    failed = failed.with(plan.priority, plan_of(call, IdProbe(id)).unlisted());
    return hurried && !failed.empty();
  });
  if (!failed.empty()) doorbell.unlisted_keys.raise();
  doorbell.unlisted_keys.end();
  consumers.notify_all();  // Those of a closed queue have waited for this before they give up.
  return true;
}

[[gnu::noinline]] bool QueueState::pop_unlisted(Call& call, Priority line, KeyId& id) noexcept {
  RepairFlag& any = unlisted_in_[line];
  // A repair wakes this consumer too. It would spin on keys that a cap or the rate holds back.
  const auto has_any = [this](Priority other) { return unlisted_in_[other].pending(); };
  if (!any.pending() && std::ranges::any_of(kHighestFirst, has_any)) return false;
  relist(true);
  if (pop(call, line, {&id, 1}).count != 0) return true;
  if (!any.pending()) return false;
  const bool lowered = any.begin();
  const bool found = walk_unlisted([&](Call& current, KeyId candidate, const KeyPlan& plan) {
    if (plan.priority != line) return false;
    // Listing it puts its entry in this thread's hand, with no lane.
    id = candidate;
    const PlanChange change =
        replan<Replan::at_least>(current, IdProbe(id), [line](const KeyPlan& now, KeyState) {
          return now.priority == line ? now.with(now.state.relisted()) : now;
        });
    record(current, change);
    return change.needs_entry();
  });
  if (lowered && found) any.raise();
  if (lowered) any.end();
  return found;
}

std::size_t QueueState::count_entries(const Call& call) const noexcept {
  std::size_t entries = 0;
  seats.for_each([&](Seat& seat) {
    for (const Lane& lane : seat.lanes) entries += lane.size(call.guard);
  });
  return entries;
}

void QueueState::post_timer(Call& call, KeyId id, Tick deadline) noexcept {
  const std::array<std::uint64_t, 2> timer{id, deadline};
  if (call.seat.timers.try_push(id, deadline, 0) ||
      call.seat.timers.push(call.guard, timer, 0) == timer.size()) [[likely]] {
    doorbell.note_timer(deadline);
  } else {
    doorbell.unposted_timers.raise();
    doorbell.bell.notify();
  }
}

}  // namespace reconq::detail
