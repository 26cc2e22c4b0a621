#include "queue/queue_state.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace reconq::detail {

QueueState::QueueState(const QueueOptions& options, const KeyType& type)
    : keys(memory.heap(), type, random_seed()),
      index(keys, options.expected_keys),
      seats(memory, ready),
      clock(options.clock, options.tick.nanoseconds().count()),
      max_keys_(static_cast<std::int64_t>(
          std::min<std::size_t>(options.max_keys, std::numeric_limits<std::int64_t>::max()))),
      bounded_(max_keys_ != std::numeric_limits<std::int64_t>::max()) {}

Change QueueState::transition(Call& call, KeyId id,
                              KeyState (KeyState::*step)() const noexcept) noexcept {
  const Change change =
      index.update(call.guard, IdProbe(id), [step](KeyState state) { return (state.*step)(); });
  commit(call, change);
  return change;
}

void QueueState::enlist(Call& call, std::span<const KeyId> ids, Arrival arrival) noexcept {
  const std::size_t pushed = ready.push(call.guard, call.seat.lane, call.seat.cursor, ids, arrival);
  consumers.notify(pushed);
  if (pushed != ids.size()) [[unlikely]] {
    unlist(call, ids.subspan(pushed));
  }
}

[[gnu::flatten]] void QueueState::enlist(Call& call, KeyId id, Arrival arrival) noexcept {
  if (arrival != Arrival::fresh || !ready.try_push(call.seat.lane, call.seat.cursor, id)) {
    return enlist(call, {&id, 1}, arrival);
  }
  ready.announce(call.seat.lane);
  consumers.notify();
}

void QueueState::unlist(Call& call, std::span<const KeyId> ids) noexcept {
  for (const KeyId id : ids) {
    record(call,
           index.update(call.guard, IdProbe(id), [](KeyState state) { return state.unlisted(); }));
  }
  doorbell.unlisted_keys.raise();
  consumers.notify(ids.size());
  doorbell.bell.notify();
}

bool QueueState::relist() noexcept {
  if (!doorbell.unlisted_keys.begin()) return false;
  for_each_key([this](Call& call, KeyId id, KeyState state) {
    if (state.ready() && !state.listed()) transition(call, id, &KeyState::relisted);
  });
  doorbell.unlisted_keys.end();
  consumers.notify_all();  // Those of a closed queue have waited for this before they give up.
  return true;
}

bool QueueState::relist_and_pop(Call& call, KeyId& id) noexcept {
  relist();
  bool found = ready.pop(call.guard, call.seat.cursor, {&id, 1}).count != 0;
  for (Index::Cursor cursor = 0; !found && cursor != Index::kEnd;) {
    cursor = index.visit(call.guard, cursor, [&](KeyId candidate, KeyState state) {
      if (found || !state.ready() || state.listed()) return;
      // Listing it puts its entry in this thread's hand, with no lane.
      id = candidate;
      found = index.update(call.guard, IdProbe(id), [](KeyState now) { return now.relisted(); })
                  .needs_entry();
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
