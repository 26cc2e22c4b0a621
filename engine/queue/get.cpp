#include "queue/get.hpp"

#include <algorithm>

#include "queue/repair.hpp"

namespace reconq::detail {
namespace {

[[gnu::always_inline]] inline void keep_house(Engine& engine) noexcept {
  if (!engine.wakeup.bell.has_housekeeper()) [[unlikely]] {
    engine.housekeeper.stand_in_if_due();
  }
}

/// Returns the run's number in OpenRuns.
[[gnu::noinline, gnu::flatten]] std::uint8_t time_start(Engine& engine, ThreadContext& thread,
                                                        Record record) noexcept {
  ThreadTimes* own = thread.times.get_or_make();
  if (own == nullptr) return 0;
  const Nanos now = engine.clock.now(own->clock);
  if (const auto ready_at = engine.times.ready_at(record)) own->waits.count(now - *ready_at);
  return engine.timings.get()->open_runs.add(thread.number, record.handle(), now);
}

/// Consumers of a closed queue wait while a limit holds keys back. Wakes them once none is left.
[[gnu::noinline]] void wake_if_drained(Engine& engine) noexcept {
  if (engine.phase() == Phase::open) return;
  seam::full_fence();  // If two threads start keys at once, the later to fence sees both counts.
  if (engine.threads.totals()[Gauge::ready] <= 0) engine.wakeup.consumers.notify_all();
}

/// Counts a run that the scheduler has started, and fills in its handle.
[[gnu::always_inline]] inline void begin_run(Engine& engine, ThreadContext& thread, Change change,
                                             RunHandle& run) noexcept {
  // Tell the compiler which bits are set, so that counting skips those tests.
  change.before = change.before.known_ready();
  change.after = change.after.known_running();
  run.key = engine.index.records.key_of(change.record);
  run.failures = change.before.failures();
  engine.count(thread, change);
  run.id = {change.record.handle(), change.before.reasons(), change.before.run_priority(),
            engine.timings.get() != nullptr ? time_start(engine, thread, change.record)
                                            : std::uint8_t{0}};
}

/// The slowest path of a get. It can also start a probe during an outage, or a ready key that has
/// no lane entry because memory ran out.
[[gnu::noinline]] Take take_any_key(Engine& engine, ThreadContext& thread, TicketRange excluded,
                                    RunHandle& run) noexcept {
  Scheduler& scheduler = engine.scheduler;
  const bool probes = scheduler.in_outage();
  const bool repairs = !probes && excluded.count == 0 && engine.wakeup.missing_entries.pending() &&
                       !scheduler.paused();
  Change change;
  Take result = Take::started;
  if (probes) {
    result = scheduler.take_probe(thread.scheduler, excluded, change);
  } else if (!repairs || !repair_entries(engine, thread, &change)) {
    result = scheduler.take(thread.scheduler, excluded, change);
  }
  if (result != Take::started) return result;
  begin_run(engine, thread, change, run);
  if (probes) {
    run.id.mark_as_probe();
    // The fast path that ends a run ignores the probe mark. This bit forces the slow path.
    engine.update(thread, change.record, [](KeyState state) { return state.with_outage(true); });
  }
  if (scheduler.may_hold_back()) wake_if_drained(engine);
  return result;
}

/// Called when a get finds no key. Rearms the event loop's descriptor, and tries again if that, an
/// outage or a pending repair calls for it.
[[gnu::noinline]] Take look_further(Engine& engine, ThreadContext& thread, TicketRange excluded,
                                    RunHandle& run) noexcept {
  Wakeup& wakeup = engine.wakeup;
  const bool watches = wakeup.loop && excluded.count == 0 && !wakeup.consumers.is_watched();
  if (watches) wakeup.watch();
  if (!watches && !engine.scheduler.in_outage() && !wakeup.missing_entries.pending()) {
    return Take::nothing;
  }
  const Take result = take_any_key(engine, thread, excluded, run);
  if (watches && result != Take::nothing) wakeup.consumers.notify();  // There may be more.
  return result;
}

[[gnu::noinline, gnu::flatten]] Take choose_key(Engine& engine, ThreadContext& thread,
                                                TicketRange excluded, RunHandle& run) noexcept {
  Change change;
  const Take result = engine.scheduler.take(thread.scheduler, excluded, change);
  if (result != Take::started) [[unlikely]] {
    return result == Take::nothing ? look_further(engine, thread, excluded, run) : result;
  }
  begin_run(engine, thread, change, run);
  if (engine.scheduler.has_limits()) wake_if_drained(engine);
  return result;
}

[[gnu::always_inline]] inline Take take_key(Engine& engine, ThreadContext& thread,
                                            TicketRange excluded, RunHandle& run) noexcept {
  Change change;
  if (!engine.scheduler.try_take(thread.scheduler, excluded, change)) {
    return choose_key(engine, thread, excluded, run);
  }
  begin_run(engine, thread, change, run);
  return Take::started;
}

/// Whether a limit, an outage or a ReadySnapshot holds back some ready key of a closed queue.
bool holds_keys_back(Engine& engine) noexcept {
  if (engine.scheduler.is_in_pass()) return true;
  if (!engine.scheduler.may_hold_back()) return false;
  const Totals totals = engine.threads.totals();
  if (totals[Gauge::ready] > 0) return true;
  if (engine.threads.no_calls() && engine.threads.totals().changes == totals.changes) return false;
  // A call in progress may have made a key ready without counting it yet, so check every key.
  bool any = false;
  engine.for_each_key([&](ThreadContext&, const Index::Lookup& key) { any |= key.state.ready(); });
  return any;
}

/// One get that has found no key yet.
class Waiter {
 public:
  Waiter(Engine& engine, std::span<RunHandle> runs, Consumer consumer, Nanos deadline,
         const std::stop_token& stop) noexcept
      : engine_(engine), runs_(runs), consumer_(consumer), deadline_(deadline), stop_(stop) {}

  std::size_t wait() noexcept {
    if (const std::size_t count = linger(); count != 0) return count;
    // The fence pairs with that in sleep(), since the stop flag itself is not seq_cst.
    const std::stop_callback on_stop(stop_, [this]() noexcept {
      seam::full_fence();
      engine_.wakeup.consumers.notify_all();
    });
    const std::size_t count = sleep();
    // Only a few consumers are woken at once, however many keys come, so each wakes the next if a
    // key is left. With no housekeeper, another consumer must also take over the timers.
    const Guard guard(engine_.threads);
    guard.thread.yields_left = slept_briefly_ ? tuning::kYieldsPerSleep : 0;
    if (engine_.wakeup.consumers.has_waiters() &&
        (engine_.scheduler.may_have_keys(guard.thread.scheduler) ||
         engine_.wakeup.missing_entries.pending() || !engine_.wakeup.bell.has_housekeeper())) {
      engine_.wakeup.consumers.notify();
    }
    return count;
  }

 private:
  [[nodiscard]] bool stopped() const noexcept {
    if (consumer_.linger_end != kForever &&
        (engine_.phase() != Phase::open || engine_.clock.now() >= consumer_.linger_end ||
         engine_.wakeup.urgent_adds.load(std::memory_order_seq_cst) != consumer_.urgent_adds)) {
      return true;
    }
    return stop_.stop_requested() || consumer_.off_duty() ||
           (!consumer_.is_worker() && engine_.scheduler.withheld());
  }

  /// Call this before checking the lanes: if it is true, that check sees every accepted add.
  [[nodiscard]] bool closed() const noexcept {
    return !consumer_.is_worker() && engine_.phase() == Phase::closed &&
           !engine_.scheduler.paused();
  }

  Taken take() noexcept { return take_keys(engine_, runs_, consumer_); }

  /// Spins or yields before sleeping, in case a key comes soon.
  std::size_t linger() noexcept {
    if (engine_.spin != 0) {
      const Nanos spin_end = std::min(deadline_, saturating_add(seam::now(), engine_.spin));
      while (!stopped() && !closed() && seam::now() < spin_end) {
        keep_house(engine_);
        if (const std::size_t count = take().count; count != 0) return count;
        seam::spin_hint();
      }
    }
    // When keys come faster than threads can be woken, and cores are short, each wake-up would take
    // the core from a producer for the sake of one key. Yielding once lets a batch build up.
    if (deadline_ != kForever || !spend_yield()) return 0;
    seam::yield();
    return stopped() ? 0 : take().count;
  }

  [[nodiscard]] bool spend_yield() const noexcept {
    const Guard guard(engine_.threads);
    if (guard.thread.yields_left == 0) return false;
    --guard.thread.yields_left;
    return true;
  }

  std::size_t sleep() noexcept {
    for (;;) {
      {
        const EventCount::Wait wait(engine_.wakeup.consumers);
        seam::full_fence();
        if (stopped()) return 0;
        const bool was_closed = closed() && !engine_.wakeup.missing_entries.pending() &&
                                !engine_.scheduler.is_in_pass();
        const bool timed_out = deadline_ != kForever && seam::now() >= deadline_;
        const Nanos next_work = engine_.housekeeper.stand_in();
        const std::uint32_t outages = engine_.scheduler.outage.count();
        const bool was_in_outage = engine_.scheduler.in_outage();
        const Taken taken = take();
        if (taken.count != 0) return taken.count;
        if (taken.again) continue;
        if (timed_out) return 0;
        if (was_closed && !holds_keys_back(engine_)) {
          // An outage that has just ended may have hidden keys from take().
          if (engine_.scheduler.outage.count() == outages &&
              engine_.scheduler.in_outage() == was_in_outage) {
            return 0;
          }
          continue;
        }
        const Nanos asleep = seam::now();
        wait.sleep(std::min(deadline_, next_work));
        slept_briefly_ = seam::now() - asleep < tuning::kBriefSleep;
      }
      if (stopped()) return 0;
      // Take the key after the Wait has ended, so that the next add wakes another consumer.
      if (const std::size_t count = take().count; count != 0) return count;
    }
  }

  Engine& engine_;
  const std::span<RunHandle> runs_;
  const Consumer consumer_;
  const Nanos deadline_;
  const std::stop_token& stop_;
  bool slept_briefly_ = false;
};

}  // namespace

[[gnu::noinline, gnu::flatten]] Taken take_keys(Engine& engine, std::span<RunHandle> runs,
                                                const Consumer& consumer) noexcept {
  const Guard guard(engine.threads);
  if (consumer.off_duty()) return {};
  for (std::size_t count = 0; count < runs.size(); ++count) {
    const Take result = take_key(engine, guard.thread, {}, runs[count]);
    if (result != Take::started) return {count, result == Take::again};
  }
  return {runs.size()};
}

std::size_t get(Engine& engine, std::span<RunHandle> runs, const Consumer& consumer,
                Duration timeout, const std::stop_token& stop) {
  if (stop.stop_requested()) return 0;
  keep_house(engine);
  if (const std::size_t count = take_keys(engine, runs, consumer).count; count != 0) return count;
  if (consumer.is_worker()) engine.quiescence.recheck();
  return Waiter(engine, runs, consumer, real_deadline(timeout), stop).wait();
}

[[gnu::flatten]] bool QueueCore::try_get(RunHandle& run) noexcept {
  Engine& engine = *engine_;
  keep_house(engine);
  const Guard guard(engine.threads);
  return take_key(engine, guard.thread, {}, run) == Take::started;
}

std::size_t QueueCore::try_get_many(std::span<RunHandle> runs) noexcept {
  keep_house(*engine_);
  return take_keys(*engine_, runs, Consumer()).count;
}

std::size_t QueueCore::get(std::span<RunHandle> runs, Duration timeout,
                           const std::stop_token& stop) {
  return detail::get(*engine_, runs, Consumer(), timeout, stop);
}

ReadySnapshot::ReadySnapshot(Engine& engine) noexcept : engine_(engine) {
  const Guard guard(engine.threads);
  repair_entries(engine, guard.thread, nullptr);
  engine.scheduler.begin_pass();
  first_later_ticket_ = engine.threads.ticket_counter.load(std::memory_order_relaxed);
  engine.threads.discard_tickets();
}

ReadySnapshot::~ReadySnapshot() {
  const Guard guard(engine_.threads);
  engine_.scheduler.end_pass(guard.thread.scheduler);
  if (engine_.phase() != Phase::open) engine_.wakeup.consumers.notify_all();
}

bool ReadySnapshot::start(RunHandle& run) noexcept {
  // Allows for the tickets that other threads take while this call looks.
  constexpr std::uint32_t kMargin = 1U << 20U;
  for (;;) {  // Repeats past stale entries.
    const Guard guard(engine_.threads);
    const std::uint32_t next = engine_.threads.ticket_counter.load(std::memory_order_relaxed);
    const TicketRange later{first_later_ticket_, next - first_later_ticket_ + kMargin};
    const Take result = take_key(engine_, guard.thread, later, run);
    if (result != Take::again) return result == Take::started;
  }
}

}  // namespace reconq::detail
