// The calls that name a key and do not add it: forget, cancel, failures and inspect.
#include <optional>

#include "queue/engine.hpp"
#include "queue/key_info.hpp"

namespace reconq::detail {
namespace {

/// Swaps in `step(state)` for a key, even if the state is unchanged. If the key is absent, neither
/// returned state is live. The record stays under the hazard pointer.
template <class Step>
Change change_key(Engine& engine, ThreadContext& thread, KeyRef key, Step step) {
  for (;;) {  // Repeats when another call changed the key.
    const Index::Lookup found = engine.index.find(thread.keys, key);
    if (!found.state.live()) return {};
    const Change change{found.record, found.state, step(found.state)};
    if (!found.record.replace(change.before, change.after)) continue;
    if (change.after != change.before) static_cast<void>(engine.commit(thread, change));
    if (change.before.has_error() && !change.after.has_error() && !change.after.running() &&
        engine.errors.forget(found.record)) {
      thread.counters.count(Event::dropped_error);
    }
    return change;
  }
}

KeyState unchanged(KeyState state) noexcept { return state; }

}  // namespace

void QueueCore::forget(KeyRef key) {
  const Guard guard(engine_->threads);
  change_key(*engine_, guard.thread, key, [](KeyState state) {
    return state.forgotten().with_error(false).cleaned_if_idle().published();
  });
}

bool QueueCore::cancel(KeyRef key) {
  const Guard guard(engine_->threads);
  const Change change = change_key(*engine_, guard.thread, key,
                                   [](KeyState state) { return state.cancelled().published(); });
  if (!change.before.live()) return false;
  guard.thread.counters.count(Event::cancel);
  engine_->note_withdrawal(change.record);
  return true;
}

std::uint32_t QueueCore::failures(KeyRef key) const {
  const Guard guard(engine_->threads);
  return change_key(*engine_, guard.thread, key, unchanged).before.failures();
}

std::optional<KeyInfo> QueueCore::inspect(KeyRef key) const {
  Engine& engine = *engine_;
  const Guard guard(engine.threads);
  const auto [record, state, after] = change_key(engine, guard.thread, key, unchanged);
  if (!state.live()) return std::nullopt;
  return info_of(engine, guard.thread, record, state);
}

}  // namespace reconq::detail
