// The engine's life: construction, shutdown and release.
#include "queue/engine.hpp"

namespace reconq::detail {

Engine::Engine(const QueueOptions& options, const KeyType& type)
    : QueueState(options, type),
      spin(options.spin.nanoseconds().count()),
      quiescence(*this),
      housekeeper(*this, quiescence, options) {}

void Engine::shutdown() noexcept {
  const std::lock_guard lock(shutdown_mutex_);
  if (phase() != Phase::open) return;
  set_phase(Phase::closing);
  threads.wait_for_calls();

  if (threads.totals()[Gauge::delayed] != 0) {
    for_each_key([this](ThreadContext& thread, const Index::Lookup& key) {
      const auto close = [](KeyState state) { return state.closed(); };
      const Change change = update(thread, key.record, close);
      if (change.before.delayed()) thread.counters.count(Event::dropped_delay);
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
    const auto drop = [](KeyState state) { return state.without_awaited_run(); };
    if (update(thread, key.record, drop).before.dirty()) ++dropped;
  });
  const Guard guard(threads);
  note_withdrawal({});
  return dropped;
}

[[gnu::noinline]] void Engine::note_withdrawal(Record record) noexcept {
  quiescence.recheck();
  if (phase() != Phase::open && scheduler.has_limits()) {
    // Consumers wait for the keys that a limit holds back. The fence pairs with their own.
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
  // Claims that end before release() has counted them take this below zero, never to it.
  // acq_rel: every earlier user of the engine happens-before its deletion.
  if (orphans_.fetch_add(count, std::memory_order_acq_rel) + count == 0) delete this;
}

}  // namespace reconq::detail
