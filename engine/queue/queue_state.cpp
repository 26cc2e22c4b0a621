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
  doorbell.unlisted_keys.raise();
  consumers.notify(ids.size());
  doorbell.bell.notify();
}

bool QueueState::relist() noexcept {
  if (!doorbell.unlisted_keys.begin()) return false;
  for_each_key([this](Call& call, KeyId id, const KeyPlan& plan) {
    if (!plan.unlisted()) return;
    transition(call, id, [](const KeyPlan& now) { return now.with(now.state.relisted()); });
  });
  doorbell.unlisted_keys.end();
  consumers.notify_all();  // Those of a closed queue have waited for this before they give up.
  return true;
}

[[gnu::noinline]] bool QueueState::pop_unlisted(Call& call, Priority line, KeyId& id) noexcept {
  relist();
  bool found = pop(call, line, {&id, 1}).count != 0;
  for (Index::Cursor cursor = 0; !found && cursor != Index::kEnd;) {
    cursor = visit(call, cursor, [&](KeyId candidate, const KeyPlan& plan) {
      if (found || !plan.unlisted() || plan.priority != line) return;
      // Listing it puts its entry in this thread's hand, with no lane.
      id = candidate;
      const PlanChange change =
          replan<Replan::at_least>(call, IdProbe(id), [line](const KeyPlan& now, KeyState) {
            return now.priority == line ? now.with(now.state.relisted()) : now;
          });
      record(call, change);
      found = change.needs_entry();
    });
  }
  return found;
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
