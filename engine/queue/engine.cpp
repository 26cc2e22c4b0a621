// The engine's life: construction, shutdown and release.
#include "queue/engine.hpp"

#include <chrono>

#include "base/require.hpp"

namespace reconq::detail {
namespace {

void check_options(const QueueOptions& options) {
  using std::chrono::hours;
  using std::chrono::microseconds;
  require(options.max_keys >= 1, "QueueOptions::max_keys must be at least 1");
  require(
      options.pending_delay == PendingDelay::keep || options.pending_delay == PendingDelay::clear,
      "QueueOptions::pending_delay must be keep or clear");
  // A finer tick would run out of deadline bits within a process's life.
  require(options.tick >= microseconds(100) && options.tick <= hours(1),
          "QueueOptions::tick must be from 100 microseconds to 1 hour");
  require(options.spin >= Duration(), "QueueOptions::spin must not be negative");
  require(options.forget_after > Duration(), "QueueOptions::forget_after must be positive");
  check_scheduling(options);
}

}  // namespace

Engine* Engine::make(const QueueOptions& options, const KeyType& type) {
  check_options(options);
  return new Engine(options, type);
}

Engine::Engine(const QueueOptions& options, const KeyType& type)
    : spin_(options.spin.nanoseconds().count()),
      forget_after_(options.forget_after.nanoseconds().count()),
      limiter_(options.backoff),
      state_(options, type),
      rules_(options, state_.clock.scale()),
      scheduler_(state_, options),
      quiescence_(state_),
      housekeeper_(state_, scheduler_, quiescence_, options) {}

void Engine::count(Event event) noexcept { state_.call().seat.counters.count(event); }

void Engine::shutdown() noexcept {
  const std::lock_guard lock(shutdown_mutex_);
  if (phase() != Phase::open) return;
  phase_.store(Phase::closing, std::memory_order_seq_cst);
  // Consumers will give up on an empty queue, so no key may be in the compactor's hand.
  for (ReadyList& list : state_.ready) list.forbid_compaction();
  state_.wait_for_calls();

  if (totals()[Gauge::delayed] != 0) {
    state_.for_each_key([this](Call& call, KeyId id, const KeyPlan& plan) {
      if (plan.summary().delayed() &&
          state_.transition(call, id, std::mem_fn(&KeyPlan::closed)).before.state.delayed()) {
        call.seat.counters.count(Event::dropped_delay);
      }
    });
  }
  // A timer that has just fired may not have pushed its key.
  state_.wait_for_calls();

  scheduler_.close();
  phase_.store(Phase::closed, std::memory_order_seq_cst);
  state_.consumers.notify_all();
  quiescence_.recheck();
}

std::size_t Engine::drop_owed_runs() noexcept {
  std::size_t dropped = 0;
  const auto drop = [](const KeyPlan& plan) { return plan.with(plan.state.without_owed_run()); };
  state_.for_each_key([&](Call& call, KeyId id, const KeyPlan& plan) {
    if (plan.state.owed() && state_.transition(call, id, drop).before.state.owed()) ++dropped;
  });
  const Call call = state_.call();
  note_withdrawal(std::nullopt);
  return dropped;
}

void Engine::note_withdrawal(std::optional<KeyId> id) noexcept {
  quiescence_.recheck();
  if (phase() != Phase::open) scheduler_.close();
  if (RunObserver* barriers = observer()) barriers->withdrawn(id);
}

void Engine::for_each_running(const std::function<void(const RunHandle&)>& visitor) {
  state_.for_each_key([&](Call& /*call*/, KeyId id, const KeyPlan& plan) {
    if (plan.state.running()) visitor(state_.keys.lease(id, plan.state.failures()));
  });
}

void Engine::release() noexcept {
  housekeeper_.stop();
  phase_.store(Phase::orphaned, std::memory_order_seq_cst);
  state_.wait_for_calls();
  state_.seats.wait_for_spare();
  add_orphans(totals()[Gauge::running]);
}

void Engine::add_orphans(std::int64_t count) noexcept {
  // Claims that end before release() has counted them take this below zero, never to it.
  // acq_rel: every earlier user of the engine happens-before its deletion.
  if (orphans_.fetch_add(count, std::memory_order_acq_rel) + count == 0) delete this;
}

}  // namespace reconq::detail
