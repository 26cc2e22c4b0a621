// What a controller needs of the engine, besides starting and ending runs.
#include "queue/engine.hpp"

namespace reconq::detail {

void Engine::resume() noexcept {
  scheduler_.resume();
  state_.consumers.notify_all();
}

KeyPlan Engine::plan_of(KeyId id) noexcept {
  Call call = state_.call();
  return state_.plan_of(call, IdProbe(id));
}

std::optional<std::uint32_t> Engine::give_up_past(KeyId id, std::uint32_t limit) noexcept {
  // The end of the run reads the clock again. If the backoff ends in between, the key gets one more
  // retry than the limit.
  const Tick now = state_.clock.scale().floor(state_.clock.now());
  const auto over = [limit, now](const KeyPlan& plan) {
    if (plan.state.voided()) return false;
    const bool counts = limit == 0 || plan.backoff_end <= now;
    return (counts ? plan.state.failed() : plan.state).failures() > limit;
  };
  Call call = state_.call();
  const auto step = [&](const KeyPlan& plan) { return over(plan) ? plan.forgotten() : plan; };
  const KeyPlan before = state_.transition(call, id, step).before;
  return over(before) ? std::optional(before.state.failed().failures()) : std::nullopt;
}

Index::Cursor Engine::visit(Index::Cursor cursor,
                            const std::function<void(KeyId, const KeyPlan&)>& visitor) {
  Call call = state_.call();
  return state_.visit(call, cursor, std::cref(visitor));
}

bool Engine::watch(KeyId id, StopSignal& signal) {
  Call call = state_.call();
  const auto attach = [&](KeyPlan plan, KeyState) {
    plan.signal = &signal;
    return plan;
  };
  const PlanChange change = state_.replan<QueueState::Replan::update>(call, IdProbe(id), attach);
  state_.commit(call, change);
  return change.before.superseded;
}

void Engine::unwatch(KeyId id, StopSignal& signal) noexcept {
  Call call = state_.call();
  const auto detach = [](KeyPlan plan) {
    plan.signal = nullptr;
    return plan;
  };
  state_.transition(call, id, detach);
  call.guard.retire(signal);
}

}  // namespace reconq::detail
