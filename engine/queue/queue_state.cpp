#include "queue/queue_state.hpp"

#include <algorithm>
#include <limits>

namespace reconq::detail {
namespace {

constexpr std::size_t kUnbounded = std::numeric_limits<std::int64_t>::max();

}  // namespace

QueueState::QueueState(const QueueOptions& options, const KeyType& type)
    : clock(options.clock, options.tick.nanoseconds().count()),
      timings(options.measure_times),
      limiter(options.backoff),
      index(slabs, type, random_seed(), options.expected_keys),
      errors(index.records, random_seed()),
      times(index.records, options),
      transitions(options, clock, times),
      wakeup(options, index),
      scheduler(index.records, clock, wakeup.consumers, wakeup.next_token, wakeup.missing_entries,
                options),
      threads(index, errors.index, scheduler, options.measure_times),
      bound_(options.max_keys < kUnbounded
                 ? std::make_unique<KeyBound>(static_cast<std::int64_t>(options.max_keys))
                 : nullptr) {}

[[gnu::noinline, gnu::flatten]] void QueueState::time_ready(ThreadContext& thread,
                                                            Record record) const noexcept {
  ThreadTimes* own = thread.times.get_or_make();
  times.set_ready_at(thread.slabs, record, own != nullptr ? clock.now(own->clock) : clock.now());
}

[[gnu::noinline]] void QueueState::drop_entry(ThreadContext& thread, Record record,
                                              KeyState before) noexcept {
  thread.counters.count(Event::stale_entry);
  scheduler.count_stale_entry(thread.scheduler, record, before);
}

// Each priority has its own wheel, so a key whose priority rises posts its timer again. Extending a
// debounce posts nothing: the old timer finds the later time when it fires.
[[gnu::noinline, gnu::flatten]] void QueueState::post_timers(ThreadContext& thread, Record record,
                                                             KeyState before,
                                                             KeyState after) noexcept {
  if (after.deadline() != before.deadline() || after.priority() > before.priority()) {
    post(thread, {record.handle(), after.deadline(), Timer::Kind::deadline, after.priority()});
  }
  if (after.debouncing() &&
      (!before.debouncing() || after.run_priority() > before.run_priority())) {
    post(thread, {record.handle(), times.debounce_end(record), Timer::Kind::debounce,
                  after.run_priority()});
  }
}

void QueueState::post(ThreadContext& thread, const Timer& timer) noexcept {
  if (!has_timer(timer.deadline())) return;
  // If the backlog is this large, most of its timers are stale. Stop posting, so that the inboxes
  // stop growing: a walk over the index finds the valid timers more cheaply.
  const std::int64_t backlog = inboxes.backlog() - tuning::kGarbageSlack;
  const bool overflows = backlog > 0 && backlog > 2 * index.capacity();
  if (!overflows && inboxes.post(thread.inbox, timer)) [[likely]] {
    // With a large backlog, wake housekeeping now. Otherwise an event loop would not see the
    // backlog until its first timer is due.
    wakeup.note_timer(backlog > 0 ? 0 : timer.deadline(), clock.scale());
  } else {
    wakeup.missing_timers.raise();
  }
}

[[gnu::noinline]] void QueueState::report_missing_entry(Record record, KeyState ready) noexcept {
  for (KeyState state = record.load(); state.ready_with(ready.ticket()); state = record.load()) {
    if (record.replace(state, state.with_ticket(0))) break;
  }
  wakeup.missing_entries.raise();
}

}  // namespace reconq::detail
