// The calls that walk all live keys for the user: for_each and retry_all.
#include "queue/engine.hpp"
#include "queue/key_info.hpp"

namespace reconq::detail {

void QueueCore::for_each(const std::function<void(KeyRef, KeyInfo&&)>& keep,
                         const std::function<void()>& flush) const {
  Engine& engine = *engine_;
  const QueueState::Walk walk(engine);
  const auto copy = [&](ThreadContext& thread, const Index::Lookup& key) {
    const KeyState state = key.record.load_whole();
    if (!state.live()) return;
    keep(engine.index.records.key_of(key.record), info_of(engine, thread, key.record, state));
  };
  engine.for_each_key(copy, flush);
}

std::size_t QueueCore::retry_all() noexcept {
  Engine& engine = *engine_;
  const QueueState::Walk walk(engine);
  std::size_t ended = 0;
  engine.for_each_key([&](ThreadContext& thread, const Index::Lookup& key) {
    if (engine.phase() != Phase::open) return;
    const auto waits = [](KeyState state) {
      return state.backing_off() || (state.met_outage() && state.delayed() && !state.in_play());
    };
    const auto end_wait = [&](KeyState state) { return waits(state) ? state.fired() : state; };
    if (!waits(engine.update(thread, key.record, end_wait).before)) return;
    ++ended;
    engine.wakeup.consumers.notify();
  });
  engine.scheduler.outage.hurry();
  return ended;
}

}  // namespace reconq::detail
