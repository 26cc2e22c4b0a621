#include "queue/repair.hpp"

#include <utility>

namespace reconq::detail {
namespace {

/// Returns whether a get can find the key now, if it is ready.
bool give_entry(QueueState& state, ThreadContext& thread, Record record) noexcept {
  for (;;) {  // Repeats when another call changed the key.
    const KeyState before = record.load();
    if (!before.ready()) return true;
    if (before.ticket() != 0) return state.scheduler.repair_round(thread.scheduler, record, before);
    const Change change{record, before, state.prepare(thread, record, before, before)};
    if (!record.replace(before, change.after)) continue;
    static_cast<void>(state.commit(thread, change));
    return !record.load().ready_with(0);
  }
}

}  // namespace

bool repair_entries(QueueState& state, ThreadContext& thread, Change* started) noexcept {
  RepairFlag& flag = state.wakeup.missing_entries;
  // A get walks even while another thread is repairing, since that thread may be stalled.
  const bool lowered = flag.begin();
  if (!lowered && started == nullptr) return false;

  // The walk begins where the last one stopped, so that taking such keys one by one does not cost
  // a whole walk for each. Relaxed: any id will do.
  const Index::Cursor first = state.repair_cursor.load(std::memory_order_relaxed);
  Index::Cursor cursor = first;
  bool failed = false;
  bool found = false;
  bool repaired = false;
  for (bool wrapped = false; !wrapped || cursor < first;) {
    state.repair_cursor.store(cursor, std::memory_order_relaxed);
    state.visit(thread, cursor, [&](KeyId, const Index::Lookup& key) {
      if (found || !key.state.ready()) return;
      const bool has_entry = give_entry(state, thread, key.record);
      repaired |= has_entry;
      failed |= !has_entry;
      found = !has_entry && started != nullptr &&
              state.scheduler.take_this(thread.scheduler, key.record, key.record.load(), *started);
    });
    if (found) break;
    if (cursor == 0 && std::exchange(wrapped, true)) break;
  }

  if (failed) flag.raise();
  if (lowered) flag.end();
  // The consumers of a closed queue do not give up while a repair is pending.
  if (lowered && !failed) {
    state.wakeup.consumers.notify_all();
  } else if (found || ((repaired || failed) && started == nullptr)) {
    state.wakeup.consumers.notify();
  }
  return found;
}

}  // namespace reconq::detail
