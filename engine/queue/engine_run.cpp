// The start and the end of a run.
#include <algorithm>

#include <reconq/detail/log.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

/// Logs what a custom backoff threw. Made before the Call, so that the log's handler runs unpinned.
struct BackoffError {
  BackoffError() = default;
  BackoffError(const BackoffError&) = delete;
  BackoffError& operator=(const BackoffError&) = delete;
  ~BackoffError() {
    if (thrown) [[unlikely]] {
      log_exception("queue", {}, "a custom backoff threw, so the retry has the default one",
                    thrown);
    }
  }

  std::exception_ptr thrown;
};

}  // namespace

bool Engine::start(Call& call, KeyId id, RunHandle& lease) noexcept {
  const Starter& starter = scheduler_.starter();
  if (state_.timings) return starter.start(call, id, Priority::normal, lease);
  const auto step = [&](KeyState state) { return state.started(starter.drops_delay()); };
  const Change change =
      state_.index.update(call.guard, IdProbe(id), QueueState::unless_planned(step));
  if (change.before.planned()) [[unlikely]] {
    return starter.start(call, id, Priority::normal, lease);
  }
  if (change.before == kPlainlyReady) {
    state_.record(call.seat, Step::started);
  } else {
    state_.record(call, change);
    if (change.after.running() == change.before.running()) return false;
  }
  lease = state_.keys.lease(id, change.before.failures());
  return true;
}

[[gnu::noinline]] bool Engine::start_in_full(Seat& pinned, KeyId id, RunHandle& lease,
                                             Consumer consumer) {
  if (Call call(pinned, state_.memory); start(call, id, lease)) {
    if (needs_cells(consumer)) lease.key = call.seat.cells.take();
    return true;
  }
  return try_get_in_full(lease, consumer);
}

[[gnu::noinline]] bool Engine::try_get_in_full(RunHandle& lease, Consumer consumer) {
  const bool needs_cell = needs_cells(consumer);
  Call call = state_.call();
  if (needs_cell) call.seat.cells.reserve(1);
  if (consumer.off_duty()) return false;

  for (;;) {  // Repeats past stale entries.
    if (!scheduler_.plain()) {
      if (scheduler_.start(call, lease)) break;
      return false;
    }
    KeyId id = 0;
    const Fifo::Popped popped = state_.pop(call, Priority::normal, {&id, 1});
    if (popped.count == 0 && !pop_unlisted(call, id)) return false;
    if (popped.upcoming != 0) state_.prefetch(popped.upcoming);
    if (start(call, id, lease)) break;
  }
  if (needs_cell) lease.key = call.seat.cells.take();
  return true;
}

std::size_t Engine::take(std::span<RunHandle> leases, Consumer consumer) {
  if (leases.size() == 1) return try_get(leases[0], consumer) ? 1 : 0;
  return try_get_many(leases, consumer);
}

std::size_t Engine::get(std::span<RunHandle> leases, Consumer consumer, Duration timeout,
                        const std::stop_token& stop) {
  if (!consumer.worker() && stop.stop_requested()) return 0;
  if (const std::size_t count = take(leases, consumer); count != 0) return count;
  if (consumer.worker()) quiescence_.recheck();
  return wait_and_take(leases, consumer, real_deadline(timeout), stop);
}

std::size_t Engine::linger(Seat* seat, std::span<RunHandle> leases, Consumer consumer,
                           Nanos deadline, const std::stop_token& stop) {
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

std::size_t Engine::wait_and_take(std::span<RunHandle> leases, Consumer consumer, Nanos deadline,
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
        const bool closed = gives_up(consumer) && !scheduler_.paused();
        const bool timed_out = deadline != kForever && seam::now() >= deadline;
        if (const std::size_t count = take(leases, consumer); count != 0) return count;
        if (closed && !scheduler_.holds_back()) return 0;
        if (timed_out) break;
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

[[gnu::noinline]] PlanChange Engine::end_planned(Call& call, KeyId id, const Outcome* outcome,
                                                 Phase phase, std::exception_ptr& error) noexcept {
  Ending ending(outcome, phase == Phase::open, state_.clock, forget_after_, limiter_, call.seat,
                error);
  scheduler_.expect(ending.priority(), false);
  if (state_.timings) state_.timings->run_ending(id);
  const PlanChange change = state_.replan<QueueState::Replan::at_least>(
      call, IdProbe(id), [&](const KeyPlan& plan, KeyState) { return rules_.ended(plan, ending); });
  ending.count(call.seat.counters, change.before.state);
  state_.commit(call, change, Arrival::requeued);
  return change;
}

[[gnu::always_inline]] inline void Engine::end(Call& call, KeyId id, const Outcome* outcome,
                                               Ticket ticket, Phase phase, RunObserver* observer,
                                               std::exception_ptr& error) noexcept {
  if (observer != nullptr) [[unlikely]] {
    const std::lock_guard lock(*observer);
    observer->ended(end_planned(call, id, outcome, phase, error), *outcome);
  } else if (ticket == 0 && !rules_.shape_ends() && (outcome == nullptr || !outcome->priority)) {
    Ending ending(outcome, phase == Phase::open, state_.clock, forget_after_, limiter_, call.seat,
                  error);
    const auto step = [&](KeyState state)
                          __attribute__((always_inline)) { return ending.of(state); };
    const Change change =
        state_.index.update(call.guard, IdProbe(id), QueueState::unless_planned(step));
    if (!change.before.planned()) [[likely]] {
      ending.count(call.seat.counters, change.before);
      return state_.commit(call, change, Arrival::requeued);
    }
    end_planned(call, id, outcome, phase, error);
  } else {
    end_planned(call, id, outcome, phase, error);
  }
  scheduler_.end(ticket);
}

[[gnu::noinline]] void Engine::end_in_full(KeyId id, const Outcome& outcome,
                                           Ticket ticket) noexcept {
  BackoffError error;
  Call call = state_.call();
  end(call, id, &outcome, ticket, phase(), observer(), error.thrown);
}

void Engine::end_elsewhere(KeyId id, const Outcome& outcome, Ticket ticket) noexcept {
  end_held_run(id, nullptr, &outcome, ticket, true);
}

[[gnu::noinline]] void Engine::end_held_run(KeyId id, void* cell, const Outcome* outcome,
                                            Ticket ticket, bool observed) noexcept {
  {
    BackoffError error;
    Call call = state_.call();
    if (const Phase current = phase(); current != Phase::orphaned) [[likely]] {
      if (cell != nullptr) call.seat.cells.give(cell);
      RunObserver* const barriers = observer();
      end(call, id, outcome, ticket, current, observed ? barriers : nullptr, error.thrown);
      if (!observed && barriers != nullptr) barriers->withdrawn(id);
      // Still pinned, since the queue may be destroyed as soon as this call ends.
      quiescence_.recheck();
      return;
    }
  }
  CellPool::destroy(cell);
  add_orphans(-1);
}

}  // namespace reconq::detail
