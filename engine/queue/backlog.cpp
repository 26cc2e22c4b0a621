// The calls that walk all live keys for the user: for_each and retry_all.
#include "queue/engine.hpp"
#include "queue/key_info.hpp"

namespace reconq::detail {

void QueueCore::for_each(const std::function<void(KeyRef, KeyInfo&&)>& keep,
                         const std::function<void()>& flush) const {
  Engine& engine = *engine_;
  const QueueState::Walk walk(engine);
  Index::Cursor cursor = 0;
  do {
    {
      const Guard guard(engine.threads);
      engine.visit(guard.thread, cursor, [&](KeyId, const Index::Lookup& key) {
        const KeyState state = key.record.load_whole();
        if (!state.live()) return;
        keep(engine.index.records.key_of(key.record),
             info_of(engine, guard.thread, key.record, state));
      });
    }
    flush();
  } while (cursor != 0);
}

std::size_t QueueCore::retry_all() noexcept {
  Engine& engine = *engine_;
  const QueueState::Walk walk(engine);
  std::size_t ended = 0;
  engine.for_each_key([&](ThreadContext& thread, const Index::Lookup& key) {
    if (engine.phase() != Phase::open) return;
    const auto end_backoff = [](KeyState state) {
      return state.backing_off() ? state.fired() : state;
    };
    if (!engine.update(thread, key.record, end_backoff).before.backing_off()) return;
    ++ended;
    engine.wakeup.consumers.notify();
  });
  engine.scheduler.outage.hurry();
  return ended;
}

}  // namespace reconq::detail
