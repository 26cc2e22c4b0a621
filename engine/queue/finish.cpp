#include "queue/finish.hpp"

#include <algorithm>
#include <exception>
#include <mutex>

#include <reconq/detail/log.hpp>

#include "base/random_at.hpp"

namespace reconq::detail {
namespace {

enum class Finisher : std::uint8_t { worker, other_thread, claim };

[[gnu::noinline, gnu::flatten]] void time_end(Engine& engine, ThreadContext& thread,
                                              RunId run) noexcept {
  const Nanos began = engine.timings.get()->open_runs.remove(run.timed_at(), run.record());
  if (ThreadTimes* own = thread.times.get_or_make()) {
    own->runs.count(engine.clock.now(own->clock) - began);
  }
}

/// Every run ends here. A null outcome leaves the failure count alone. Returns false if the key's
/// state is no longer `change.before`.
[[gnu::always_inline]] inline bool try_finish(Engine& engine, ThreadContext& thread, RunId run,
                                              const Outcome* outcome, bool has_text,
                                              RunDelay* delay, bool open, Change& change) noexcept {
  const Decision decision =
      engine.transitions.finish(change.record, change.before, run, outcome, has_text, delay, open);
  change.after = engine.prepare(thread, change.record, change.before, decision.next);
  // After the swap the key may be evicted, and the commit still reads its record.
  thread.keys.hazards.record.announce(run.record());
  if (!change.record.replace(change.before, change.after)) [[unlikely]] {
    return false;
  }
  // Count these before commit(), so that a thread that sees the run end sees them too.
  if (run.timed_at() != 0) time_end(engine, thread, run);
  if (decision.counted_failure) thread.counters.count(Event::retry);
  if (delay != nullptr && !open && !change.before.run_cancelled()) {
    thread.counters.count(Event::dropped_delay);
  }
  if (change.after.ready()) {
    engine.scheduler.lanes().yield_to_others(thread.scheduler.cursor, change.after.run_priority());
  }
  if (engine.commit(thread, change)) engine.wakeup.consumers.notify();
  if (engine.scheduler.has_caps()) {
    engine.scheduler.end_run(thread.scheduler, change.record, change.before, run.priority());
  }
  return true;
}

/// Ends a run that may need more than one try_finish(): it handles delays, error texts, outages,
/// barriers and failed CASes. The thread must be pinned.
struct Finish {
  Engine& engine;
  ThreadContext& thread;
  RunId run;
  /// The outcome as the user gave it.
  const Outcome* reported;
  Finisher finisher;
  bool open;
  /// What a custom backoff throws.
  std::exception_ptr& error;

  void go() const noexcept {
    const bool unavailable = reported != nullptr && reported->kind == Outcome::Kind::unavailable;
    if (unavailable || run.is_probe()) [[unlikely]] {
      return follow_outage(*this, unavailable);
    }
    with(reported, false);
  }

  /// Begins, continues or ends an outage.
  [[gnu::cold, gnu::noinline]] static void follow_outage(Finish finish, bool unavailable) noexcept {
    auto& [engine, thread, run, reported, finisher, open, error] = finish;
    Scheduler& scheduler = engine.scheduler;
    if (!unavailable) {
      scheduler.set_in_outage(false);
      engine.wakeup.consumers.notify_all();
      return finish.with(reported, false);
    }
    thread.counters.count(Event::unavailable);
    Outcome again{.kind = Outcome::Kind::after,
                  .priority = reported->priority,
                  .keeps_failures = true,
                  .error = reported->error};
    const Nanos floor = reported->not_before.nanoseconds().count();
    if (run.is_probe()) {
      scheduler.outage.go_on(floor, error);
    } else if (engine.index.records.at(run.record()).load().met_outage() &&
               !scheduler.in_outage() && scheduler.outage.may_wait_alone(run.record())) {
      // The backend has served another key since this one last reported it unavailable. So delay
      // only this key, and begin no outage.
      again.delay = std::chrono::nanoseconds(std::max(scheduler.outage.lone_delay(error), floor));
    } else if (scheduler.set_in_outage(true)) {
      scheduler.outage.begin(floor, error);
    }
    finish.with(&again, true);
  }

  void with(const Outcome* outcome, bool for_outage) const noexcept {
    if (outcome == nullptr || !RunDelay::is_asked_by(*outcome)) return with_delay(outcome, nullptr);
    RunDelay delay(*outcome, engine.clock.now(), engine.limiter,
                   outcome->jitter == 0 ? 0 : random_at(thread.random_seed, thread.random_draws++),
                   error);
    delay.for_outage = for_outage;
    with_delay(outcome, &delay);
  }

  void with_delay(const Outcome* outcome, RunDelay* delay) const noexcept {
    RunObserver* barriers = engine.observer.load(std::memory_order_seq_cst);
    const bool observed = barriers != nullptr && finisher != Finisher::claim;
    if (observed) barriers->lock();
    const Change change = swap(outcome, delay);
    if (observed) {
      barriers->ended(engine.id_of(change.record), Change(change), *reported);
      barriers->unlock();
    } else if (barriers != nullptr) {
      barriers->withdrawn(engine.id_of(change.record));
    }
    // Still pinned, since the queue may be destroyed as soon as this call ends.
    if (finisher != Finisher::worker) engine.quiescence.recheck();
  }

  Change swap(const Outcome* outcome, RunDelay* delay) const noexcept {
    const Record record = engine.index.records.at(run.record());
    const KeyState state = record.load();
    const bool has_text = outcome != nullptr && !outcome->error.empty();
    Change change{record, state.known_as(KeyState::Usual::running), {}};
    if (delay != nullptr && open && !has_text && state.is(KeyState::Usual::running) &&
        try_finish(engine, thread, run, outcome, false, delay, true, change)) [[likely]] {
      return change;
    }

    if (outcome != nullptr && !state.run_cancelled() &&
        (has_text || (state.has_error() && outcome->succeeds()))) {
      engine.set_error(thread, record, outcome->error.view());
    }
    const bool holds = !open && delay != nullptr && engine.holds_delays();
    if (holds) delay->forbid_zero();
    do {  // Repeats when an add or a timer changed the key.
      change.before = record.load();
    } while (!try_finish(engine, thread, run, outcome, has_text, delay, open || holds, change));
    return change;
  }
};

[[gnu::noinline, gnu::flatten]] void finish_any(Engine& engine, RunId run, const Outcome* outcome,
                                                Finisher finisher) noexcept {
  std::exception_ptr error;
  Phase phase{};
  {
    const Guard guard(engine.threads);
    phase = engine.phase();
    if (phase != Phase::orphaned) [[likely]] {
      Finish{engine, guard.thread, run, outcome, finisher, phase == Phase::open, error}.go();
    }
  }
  if (phase == Phase::orphaned) [[unlikely]] {
    engine.end_orphan();
  } else if (error) [[unlikely]] {
    log_exception("queue", {}, "a custom backoff threw, so the retry has the default one", error);
  }
}

/// Ends a run with no delay and no error text. It first tries a fast path for a key that is running
/// and nothing else, for which the compiler drops most of try_finish().
template <Finisher By>
[[gnu::noinline, gnu::flatten]] void finish_simply(Engine& engine, RunId run,
                                                   const Outcome* outcome) noexcept {
  if (By != Finisher::claim && outcome == nullptr) __builtin_unreachable();
  {
    const Guard guard(engine.threads);
    const Record record = engine.index.records.at(run.record());
    const KeyState state = record.load();
    Change change{record, state.known_as(KeyState::Usual::running), {}};
    if (state.is(KeyState::Usual::running) && engine.phase() == Phase::open &&
        engine.observer.load(std::memory_order_seq_cst) == nullptr &&
        try_finish(engine, guard.thread, run, outcome, false, nullptr, true, change)) [[likely]] {
      if (By != Finisher::worker) engine.quiescence.recheck();
      return;
    }
  }
  finish_any(engine, run, outcome, By);
}

template <Finisher By>
[[gnu::always_inline]] inline void finish(Engine& engine, RunId run,
                                          const Outcome* outcome) noexcept {
  if (outcome != nullptr && (RunDelay::is_asked_by(*outcome) || !outcome->error.empty())) {
    return finish_any(engine, run, outcome, By);
  }
  finish_simply<By>(engine, run, outcome);
}

}  // namespace

void finish_claim(Engine& engine, RunId run, const Outcome* outcome) noexcept {
  finish<Finisher::claim>(engine, run, outcome);
}

void finish_on_worker(Engine& engine, RunId run, const Outcome& outcome) noexcept {
  finish<Finisher::worker>(engine, run, &outcome);
}

void finish_elsewhere(Engine& engine, RunId run, const Outcome& outcome) noexcept {
  finish<Finisher::other_thread>(engine, run, &outcome);
}

std::optional<std::uint32_t> give_up_past(Engine& engine, RunId run, std::uint32_t limit) noexcept {
  // The end of the run reads the clock again. If the backoff ends in between, the key gets one more
  // retry than the limit.
  const Nanos now = engine.clock.now();
  const Record record = engine.index.records.at(run.record());
  bool over = false;
  const auto step = [&](KeyState state) {
    const bool counts = limit == 0 || engine.transitions.backoff_left(record, state, now) == 0;
    over = !state.run_cancelled() && (counts ? state.failed() : state).failures() > limit;
    return over ? state.forgotten() : state;
  };
  const Guard guard(engine.threads);
  const KeyState before = engine.update(guard.thread, record, step).before;
  return over ? std::optional(before.failed().failures()) : std::nullopt;
}

bool watch(Engine& engine, RunId run, const StopSignal::Shared& signal) {
  const Guard guard(engine.threads);
  const Handle block = StopSignal::put_in_block(guard.thread.slabs, signal);
  const auto attach = [block](KeyState state) {
    return state.run_superseded() ? state : state.with_stop_signal(block);
  };
  const Change change = engine.update(guard.thread, engine.index.records.at(run.record()), attach);
  if (change.before.run_superseded()) StopSignal::take_from_block(engine.slabs, block);
  return change.before.run_superseded();
}

void unwatch(Engine& engine, RunId run) noexcept {
  const Guard guard(engine.threads);
  const auto detach = [run](KeyState state) { return state.with_run_reasons(run.reasons()); };
  const Change change = engine.update(guard.thread, engine.index.records.at(run.record()), detach);
  if (const Handle block = change.before.stop_signal(); block != 0) {
    StopSignal::take_from_block(engine.slabs, block);
  }
}

}  // namespace reconq::detail
