// The engine's life: construction, shutdown and release.
#include "queue/engine.hpp"

namespace reconq::detail {

Engine::Engine(const QueueOptions& options, const KeyType& type)
    : QueueState(options, type),
      spin(options.spin.nanoseconds().count()),
      quiescence(*this),
      ready_ages(*this),
      housekeeper(*this, quiescence, ready_ages, options) {}

void Engine::shutdown() noexcept {
  const std::lock_guard lock(shutdown_mutex_);
  if (phase() != Phase::open) return;
  set_phase(Phase::closing);
  threads.wait_for_calls();

  if (threads.totals()[Gauge::delayed] != 0) {
    for_each_key([this](ThreadContext& thread, const Index::Lookup& key) {
      const auto close = [holds = holds_delays()](KeyState state) {
        return (holds ? state : state.without_delay()).without_debounce();
      };
      const Change change = update(thread, key.record, close);
      if (change.before.delayed() && !change.after.delayed())
        thread.counters.count(Event::dropped_delay);
      if (change.before.debouncing()) wakeup.consumers.notify();
    });
  }
  // A timer that has just fired may not have pushed its key.
  threads.wait_for_calls();

  set_phase(Phase::closed);
  wakeup.consumers.notify_all();
  quiescence.recheck();
}

std::size_t Engine::drop_owed_runs() noexcept {
  std::size_t dropped = 0;
  for_each_key([&](ThreadContext& thread, const Index::Lookup& key) {
    const auto drop = [](KeyState state) { return state.without_awaited_run().without_delay(); };
    const KeyState before = update(thread, key.record, drop).before;
    if (before.dirty()) ++dropped;
    if (before.delayed()) thread.counters.count(Event::dropped_delay);
  });
  const Guard guard(threads);
  note_withdrawal({});
  return dropped;
}

void Engine::withhold_ready_keys() noexcept {
  scheduler.set_withheld(true);
  quiescence.interrupt();
  wakeup.consumers.notify_sleepers();
  const Guard guard(threads);
  note_withdrawal({});
}

std::size_t Engine::hand_over(const std::function<void(ThreadContext&, Record)>& keep,
                              const std::function<void()>& flush) noexcept {
  withhold_ready_keys();
  threads.wait_for_calls();
  // A run that ends meanwhile is seen either in progress, or with the delay that it has asked for.
  for_each_key([&](ThreadContext& thread, const Index::Lookup& key) { keep(thread, key.record); },
               flush);
  set_holds_delays(false);
  threads.wait_for_calls();
  const std::size_t dropped = drop_owed_runs();
  scheduler.set_withheld(false);
  wakeup.consumers.notify_all();
  return dropped;
}

void Engine::update_loop_signal() noexcept {
  wakeup.watch();
  const auto has_entries = [this] {
    const Guard guard(threads);
    return scheduler.may_have_keys(guard.thread.scheduler) || wakeup.missing_entries.pending();
  };
  const auto has_keys = [this] { return threads.totals()[Gauge::ready] > 0; };
  // The entries may all be stale. The ready count proves that only if no call is in progress.
  if (has_entries() && (has_keys() || !threads.no_calls() || has_keys())) wakeup.consumers.notify();
}

[[gnu::noinline]] void Engine::note_withdrawal(Record record) noexcept {
  quiescence.recheck();
  if (phase() != Phase::open && scheduler.may_hold_back()) {
    // Consumers of a closed queue may be waiting for a key that a limit holds back. This fence
    // pairs with the one in Waiter::sleep().
    seam::full_fence();
    wakeup.consumers.notify_all();
  }
  if (RunObserver* barriers = observer.load(std::memory_order_seq_cst)) {
    barriers->withdrawn(record ? std::optional(id_of(record)) : std::nullopt);
  }
}

void Engine::release() noexcept {
  housekeeper.stop();
  set_phase(Phase::orphaned);
  threads.wait_for_calls();
  count_orphans(threads.totals()[Gauge::running]);
}

void Engine::count_orphans(std::int64_t count) noexcept {
  // Claims that end before release() has counted them make the count negative, so it cannot reach
  // zero early.
  // acq_rel: every earlier user of the engine happens-before its deletion.
  if (orphans_.fetch_add(count, std::memory_order_acq_rel) + count == 0) delete this;
}

}  // namespace reconq::detail
