#include "queue/key_info.hpp"

#include <algorithm>

namespace reconq::detail {
namespace {

KeyPhase phase_of(KeyState state) noexcept {
  if (state.running()) return KeyPhase::running;
  if (state.ready()) return KeyPhase::ready;
  if (state.debouncing()) return KeyPhase::debouncing;
  if (state.backing_off()) return KeyPhase::backing_off;
  return state.delayed() ? KeyPhase::delayed : KeyPhase::failed;
}

}  // namespace

KeyInfo info_of(QueueState& queue, ThreadContext& thread, Record record, KeyState state) {
  KeyInfo info{.state = phase_of(state),
               .run_again = state.running() && state.dirty(),
               .failures = state.failures(),
               .priority = state.priority(),
               .reasons = state.reasons()};
  if (state.has_tenant()) {
    info.tenant = queue.scheduler.tenants.name_of(queue.index.records.tenant_of(record));
  }
  if (state.has_error()) info.last_error = queue.errors.get(thread.errors, record);
  if (state.delayed() || state.debouncing()) {
    const Tick due = std::min(state.delayed() ? state.deadline() : kNever,
                              state.debouncing() ? queue.times.debounce_end(record) : kNever);
    info.due.emplace(std::chrono::nanoseconds(queue.clock.scale().start_of(due)));
  }
  return info;
}

}  // namespace reconq::detail
