// The parts of a queue that calls and housekeeping share, and the duties that follow a key's
// change.
//
// Every operation has one shape. Under a Guard, it reads the key's state, works out the next one,
// prepare()s it, swaps it in, and commit()s the change. commit() cannot fail. If a lane or a timer
// inbox has no memory, the state still says what is owed, and a repair flag makes somebody walk the
// index to find it. All of this is lock-free.
//
// Shutdown and destruction rest on one rule: a call reads the phase after it pins. So whoever
// changes the phase and then waits for calls knows that every call has either ended or sees the new
// phase.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <reconq/detail/queue_core.hpp>

#include "base/clock.hpp"
#include "index/index.hpp"
#include "index/key_errors.hpp"
#include "queue/run_observer.hpp"
#include "queue/thread_context.hpp"
#include "queue/transitions.hpp"
#include "queue/wakeup.hpp"
#include "scheduler/scheduler.hpp"

namespace reconq::detail {

enum class Phase : std::uint8_t {
  open,
  closing,   ///< Adds are refused, but some that were accepted may not have pushed their keys.
  closed,    ///< Only the end of a claim can make a key ready.
  orphaned,  ///< The Queue is gone.
};

class QueueState {
 public:
  QueueState(const QueueOptions& options, const KeyType& type);

  [[nodiscard]] Phase phase() const noexcept { return phase_.load(std::memory_order_seq_cst); }
  void set_phase(Phase next) noexcept { phase_.store(next, std::memory_order_seq_cst); }

  /// With this set, a closed queue keeps its delays and fires none, until they are handed over.
  void set_holds_delays(bool holds) noexcept {
    holds_delays_.store(holds, std::memory_order_seq_cst);
  }
  [[nodiscard]] bool holds_delays() const noexcept {
    return holds_delays_.load(std::memory_order_seq_cst);  // As the phase.
  }

  /// Whether max_keys keys are live.
  [[nodiscard]] bool is_full() const noexcept { return bound_ && bound_->is_full(); }

  /// Completes the next state of a key: one that needs an entry gets its ticket.
  [[nodiscard, gnu::always_inline]] KeyState prepare(ThreadContext& thread, Record record,
                                                     KeyState before,
                                                     KeyState next) const noexcept {
    next = next.published();
    if (!next.ready() || next.ticket() != 0) return next;
    if (timings.get() != nullptr && !before.ready()) time_ready(thread, record);
    return next.with_ticket(thread.tickets.next());
  }

  /// Counts the change, pushes the key and posts its timers, as the change requires. The caller
  /// must have protected the record. If it returns true, the caller must wake a consumer.
  [[nodiscard, gnu::always_inline]] bool commit(ThreadContext& thread, Change change) noexcept {
    const auto [record, before, after] = change;
    count(thread, change);
    const bool keeps_entry = before.ready() && after.ready_with(before.ticket());
    if (before.ready() && !keeps_entry) [[unlikely]] {
      drop_entry(thread, record, before);
    }
    if (after.deadline() != 0 || after.debouncing()) post_timers(thread, record, before, after);
    if (!after.ready() || keeps_entry) return false;
    if (!scheduler.push(thread.scheduler, record, after)) [[unlikely]] {
      report_missing_entry(record, after);
    }
    return true;
  }

  /// The first part of commit(), which is all that the start of a run needs.
  [[gnu::always_inline]] void count(ThreadContext& thread, Change change) noexcept {
    thread.counters.count(change.before, change.after);
    if (bound_ && change.before.live() != change.after.live()) {
      bound_->count(thread.bound, change.after.live());
    }
    wakeup.note_change();
  }

  /// The whole shape, for a record that the caller has protected: swaps in `step(state)` and
  /// commits that, unless it is the same state. The caller must wake a consumer if the key is now
  /// ready.
  template <class Step>
  [[gnu::always_inline]] Change update(ThreadContext& thread, Record record, Step step) noexcept {
    Change change{record, record.load(), {}};
    // Repeats when another call changed the key.
    while (!try_update(thread, change, step)) change.before = record.load();
    return change;
  }
  /// One try at that. False if the key's state is not `change.before`.
  template <class Step>
  [[gnu::always_inline]] bool try_update(ThreadContext& thread, Change& change,
                                         Step step) noexcept {
    change.after = change.before.in_index() ? step(change.before) : change.before;
    if (change.after == change.before) return true;
    change.after = prepare(thread, change.record, change.before, change.after);
    if (!change.record.replace(change.before, change.after)) return false;
    static_cast<void>(commit(thread, change));
    return true;
  }

  /// As KeyErrors::set.
  void set_error(ThreadContext& thread, Record record, std::string_view text) noexcept {
    if (errors.set(thread.errors, record, text)) thread.counters.count(Event::dropped_error);
  }

  /// Hands a timer to the owner of the wheels.
  void post(ThreadContext& thread, const Timer& timer) noexcept;

  /// While it lives, no record moves, so a walk misses no key.
  class Walk {
   public:
    explicit Walk(QueueState& state) noexcept : state_(state) {
      state.walks_.fetch_add(1, std::memory_order_seq_cst);  // As the phase.
      if (state.phase() != Phase::closed) state.threads.wait_for_calls();
    }
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;
    ~Walk() { state_.walks_.fetch_sub(1, std::memory_order_seq_cst); }

   private:
    QueueState& state_;
  };
  /// Shutdown walks the keys too.
  [[nodiscard]] bool may_move_records() const noexcept {
    return phase() == Phase::open && walks_.load(std::memory_order_seq_cst) == 0;
  }

  /// Calls `visitor(id, lookup)` for the next few live keys, each under the hazard pointer.
  template <class Visitor>
  void visit(ThreadContext& thread, Index::Cursor& cursor, Visitor visitor) {
    Index::Batch batch;
    for (const KeyId id : index.list_live(thread.keys, cursor, batch)) {
      if (const Index::Lookup found = index.find(thread.keys, id); found.record) visitor(id, found);
    }
  }

  /// Calls `visitor(thread, lookup)` for each live key. Each few keys are a call of their own,
  /// after which it calls `between()`.
  template <class Visitor, class Between>
  void for_each_key(Visitor visitor, const Between& between) {
    Index::Cursor cursor = 0;
    do {
      {
        const Guard guard(threads);
        visit(guard.thread, cursor,
              [&](KeyId, const Index::Lookup& found) { visitor(guard.thread, found); });
      }
      between();
    } while (cursor != 0);
  }
  template <class Visitor>
  void for_each_key(Visitor visitor) {
    for_each_key(visitor, [] {});
  }

  [[nodiscard]] KeyId id_of(Record record) const noexcept {
    return join_halves(index.records.hash_of(record), record.handle());
  }

  // In the order in which they are made.
  Atomic<RunObserver*> observer{nullptr};  // May be null. seq_cst: see RunObserver.
  Clock clock;
  /// Times are measured from when this is made.
  Lazy<Timings> timings;
  Limiter limiter;
  SlabAllocator slabs;
  Index index;
  KeyErrors errors;
  KeyTimes times;
  const Transitions transitions;
  Wakeup wakeup;
  Scheduler scheduler;
  TimerInboxes inboxes;
  ThreadContexts threads;
  Atomic<Index::Cursor> repair_cursor{0};

 private:
  void time_ready(ThreadContext& thread, Record record) const noexcept;
  void drop_entry(ThreadContext& thread, Record record, KeyState before) noexcept;
  void post_timers(ThreadContext& thread, Record record, KeyState before, KeyState after) noexcept;
  [[gnu::cold]] void report_missing_entry(Record record, KeyState ready) noexcept;

  alignas(kCacheLine) Atomic<Phase> phase_{Phase::open};
  Atomic<bool> holds_delays_{false};
  Atomic<std::uint32_t> walks_{0};
  const std::unique_ptr<KeyBound> bound_;  // Null if there is no max_keys.
};

}  // namespace reconq::detail
