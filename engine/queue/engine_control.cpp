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

void Engine::unwatch(KeyId id) noexcept {
  Call call = state_.call();
  const auto detach = [](KeyPlan plan) {
    plan.signal = nullptr;
    return plan;
  };
  call.guard.retire(*state_.transition(call, id, detach).before.signal);
}

}  // namespace reconq::detail
