// The start and the end of a run.
#include <algorithm>

#include "queue/engine.hpp"

namespace reconq::detail {

bool Engine::start(Call& call, KeyId id, Lease& lease) noexcept {
  const Change change = state_.index.update(call.guard, IdProbe(id), [this](KeyState state) {
    return state.started(drop_delay_at_start_);
  });
  if (change.before == kPlainlyReady) {
    state_.record(call.seat, Step::started);
  } else {
    state_.record(call, change);
    if (!change.after.running()) return false;
  }
  lease = state_.keys.lease(id, change.before.failures());
  return true;
}

bool Engine::start(KeyId id, Lease& lease) noexcept {
  Call call = state_.call();
  return start(call, id, lease);
}

[[gnu::noinline]] bool Engine::start_in_full(Seat& pinned, KeyId id, Lease& lease,
                                             Consumer consumer) {
  if (Call call(pinned, state_.memory); start(call, id, lease)) {
    if (needs_cells(consumer)) lease.key = call.seat.cells.take();
    return true;
  }
  return try_get_in_full(lease, consumer);
}

[[gnu::noinline]] bool Engine::try_get_in_full(Lease& lease, Consumer consumer) {
  const bool needs_cell = needs_cells(consumer);
  Call call = state_.call();
  if (needs_cell) call.seat.cells.reserve(1);

  for (;;) {  // Repeats past cancelled entries.
    KeyId id = 0;
    const Fifo::Popped popped = state_.ready.pop(call.guard, call.seat.cursor, {&id, 1});
    if (popped.count == 0 && !state_.pop_unlisted(call, id)) return false;
    if (popped.upcoming != 0) prefetch(popped.upcoming);
    if (start(call, id, lease)) break;
  }
  if (needs_cell) lease.key = call.seat.cells.take();
  return true;
}

std::size_t Engine::take(std::span<Lease> leases, Consumer consumer) {
  if (leases.size() == 1) return try_get(leases[0], consumer) ? 1 : 0;
  return try_get_many(leases, consumer);
}

std::size_t Engine::get(std::span<Lease> leases, Consumer consumer, Duration timeout,
                        const std::stop_token& stop) {
  if (stop.stop_requested()) return 0;
  if (const std::size_t count = take(leases, consumer); count != 0) return count;
  if (consumer == Consumer::worker) quiescence_.recheck();
  return wait_and_take(leases, consumer, real_deadline(timeout), stop);
}

std::size_t Engine::linger(Seat* seat, std::span<Lease> leases, Consumer consumer, Nanos deadline,
                           const std::stop_token& stop) {
  if (spin_ != 0) {
    const Nanos spin_end = std::min(deadline, saturating_add(seam::now(), spin_));
    while (!stop.stop_requested() && !gives_up(consumer) && seam::now() < spin_end) {
      if (const std::size_t count = take(leases, consumer); count != 0) return count;
      seam::spin_hint();
    }
  }
  // When keys come faster than threads can be woken, and cores are short, each wake-up would take
  // the core from a producer for the sake of one key. Yielding once lets a batch build up.
  if (seat == nullptr || seat->yields_left == 0 || deadline != kForever) return 0;
  seam::yield();
  const std::size_t count = stop.stop_requested() ? 0 : take(leases, consumer);
  seat->yields_left = count == 0 ? 0 : static_cast<std::uint8_t>(seat->yields_left - 1);
  return count;
}

std::size_t Engine::wait_and_take(std::span<Lease> leases, Consumer consumer, Nanos deadline,
                                  const std::stop_token& stop) {
  Seat* seat = state_.seats.find_quickly();
  if (const std::size_t count = linger(seat, leases, consumer, deadline, stop); count != 0)
    return count;

  // The fences pair with each other, since the stop flag itself is not seq_cst.
  const std::stop_callback on_stop(stop, [this]() noexcept {
    seam::full_fence();
    state_.consumers.notify_all();
  });
  try {
    for (;;) {
      {
        const EventCount::Wait wait(state_.consumers);
        seam::full_fence();
        if (stop.stop_requested()) break;
        const bool last_look =
            gives_up(consumer) || (deadline != kForever && seam::now() >= deadline);
        if (const std::size_t count = take(leases, consumer); count != 0 || last_look) return count;
        const Nanos asleep = seam::now();
        wait.sleep(deadline);
        if (seat != nullptr) {
          seat->yields_left =
              seam::now() - asleep < tuning::kBriefSleep ? tuning::kYieldsPerSleep : 0;
        }
      }
      if (stop.stop_requested()) break;
      // Not as a waiter, so that the next add wakes somebody else.
      if (const std::size_t count = take(leases, consumer); count != 0) return count;
    }
  } catch (...) {
    state_.consumers.notify();
    throw;
  }
  // This thread may have been woken for a key that it will not take.
  state_.consumers.notify();
  return 0;
}

std::vector<KeyId> Engine::pop_all() {
  state_.relist();
  const Totals now = totals();
  std::vector<KeyId> ids(now.size(Gauge::ready) + now.size(Gauge::stale));
  Call call = state_.call();
  std::size_t popped = 0;
  while (popped < ids.size()) {
    const std::size_t count =
        state_.ready.pop(call.guard, call.seat.cursor, std::span(ids).subspan(popped)).count;
    if (count == 0) break;
    popped += count;
  }
  ids.resize(popped);
  return ids;
}

bool Engine::voided(KeyId id) noexcept {
  Call call = state_.call();
  return state_.index.read(call.guard, IdProbe(id)).voided();
}

inline KeyState Engine::ended_plainly(KeyState state) const noexcept {
  state = state.ended();
  if (forget_after_ == kForever || !state.only_failures()) return state;
  return state.expiring_at(state_.clock.scale().deadline(state_.clock.now(), forget_after_));
}

[[gnu::always_inline]] inline void Engine::end(Call& call, KeyId id, const Outcome* outcome,
                                               Phase phase) noexcept {
  if (delays(outcome)) return end_with_delay(call, id, *outcome, phase == Phase::open);
  const Change change = state_.index.update(call.guard, IdProbe(id), [&](KeyState state) {
    if (state == kPlainlyRunning) return KeyState();
    return outcome == nullptr || state.voided() ? ended_plainly(state) : state.forgotten().ended();
  });
  if (change.before == kPlainlyRunning) {
    state_.record(call.seat, Step::ended);
  } else {
    state_.commit(call, change, Arrival::requeued);
  }
}

void Engine::end_with_delay(Call& call, KeyId id, const Outcome& outcome, bool open) noexcept {
  const bool retry = outcome.kind == Outcome::Kind::retry;
  const Nanos now = state_.clock.now();
  const Nanos floor = outcome.not_before.nanoseconds().count();
  const std::uint64_t random = random_at(call.seat.random_seed, call.seat.random_draws++);
  Limiter::Draw backoff(limiter_, now);

  const Change change = state_.index.update(call.guard, IdProbe(id), [&](KeyState state) {
    if (state.voided()) return ended_plainly(state);
    state = retry ? state.failed() : state.forgotten();
    if (!open) return ended_plainly(state);

    Nanos delay = retry ? backoff.delay(state.failures()) : outcome.delay.nanoseconds().count();
    if (outcome.jitter != 0) delay = jittered(delay, outcome.jitter, random);
    state = scheduled(state.ended(), now, std::max(delay, floor));
    return floor <= 0 ? state : state.pushed_back_to(state_.clock.scale().deadline(now, floor));
  });
  // First, so that whoever sees the run end sees these too.
  if (!change.before.voided()) {
    if (retry) call.seat.counters.count(Event::retry);
    if (!open) call.seat.counters.count(Event::dropped_delay);
  }
  state_.commit(call, change, Arrival::requeued);
}

[[gnu::noinline]] void Engine::end_in_full(KeyId id, const Outcome* outcome) noexcept {
  Call call = state_.call();
  end(call, id, outcome, phase());
}

[[gnu::noinline]] void Engine::end_claim_in_full(KeyId id, const void* key,
                                                 const Outcome* outcome) noexcept {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the cell was never const.
  void* cell = state_.keys.integers() ? const_cast<void*>(key) : nullptr;
  {
    Call call = state_.call();
    if (const Phase current = phase(); current != Phase::orphaned) [[likely]] {
      if (cell != nullptr) call.seat.cells.give(cell);
      end(call, id, outcome, current);
      // Still pinned, since the queue may be destroyed as soon as this call ends.
      quiescence_.recheck();
      return;
    }
  }
  CellPool::destroy(cell);
  add_orphans(-1);
}

}  // namespace reconq::detail
