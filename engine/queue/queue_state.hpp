// The parts of a queue that calls and housekeeping share, and the steps that follow each change to
// a key's state.
//
// Every operation works the same way. It takes a Guard, which "pins" the thread: marks it as inside
// a call. It reads the key's state, computes the next one, prepare()s it, installs it with a CAS,
// and commit()s the change. commit() cannot fail. If a ready lane or a timer inbox has no memory,
// the state still records the work, and a repair flag makes a later walk over the index find it.
// All of this is lock-free.
//
// Shutdown and destruction rely on one rule: a call reads the phase after it pins. So once a thread
// has changed the phase and called wait_for_calls(), every call has either ended or sees the new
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

  /// While this is set, a closed queue keeps its delays without firing them, for
  /// Engine::hand_over().
  void set_holds_delays(bool holds) noexcept {
    holds_delays_.store(holds, std::memory_order_seq_cst);
  }
  [[nodiscard]] bool holds_delays() const noexcept {
    // seq_cst: follows the same rule as the phase, at the top of this file.
    return holds_delays_.load(std::memory_order_seq_cst);
  }

  /// Whether max_keys keys are live.
  [[nodiscard]] bool is_full() const noexcept { return bound_ && bound_->is_full(); }

  /// Finishes a key's next state before the CAS. A key that needs a lane entry gets a ticket, the
  /// number that ties it to that entry.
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

  /// Performs a whole operation on a record that the caller has protected: swaps in `step(state)`
  /// and commits it, unless the state is unchanged. The caller must wake a consumer if the key is
  /// now ready.
  template <class Step>
  [[gnu::always_inline]] Change update(ThreadContext& thread, Record record, Step step) noexcept {
    Change change{record, record.load(), {}};
    // Repeats when another call changed the key.
    while (!try_update(thread, change, step)) change.before = record.load();
    return change;
  }
  /// One attempt at update(). Returns false if the key's state is no longer `change.before`.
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

  /// Calls KeyErrors::set(), and counts the old error if it was dropped.
  void set_error(ThreadContext& thread, Record record, std::string_view text) noexcept {
    if (errors.set(thread.errors, record, text)) thread.counters.count(Event::dropped_error);
  }

  /// Sends a timer to the housekeeper, which owns the timing wheels.
  void post(ThreadContext& thread, const Timer& timer) noexcept;

  /// While a Walk exists, the Sweeper moves no record, so a walk over the index misses no key.
  class Walk {
   public:
    explicit Walk(QueueState& state) noexcept : state_(state) {
      // seq_cst: pairs with may_move_records(), by the same rule as the phase.
      state.walks_.fetch_add(1, std::memory_order_seq_cst);
      if (state.phase() != Phase::closed) state.threads.wait_for_calls();
    }
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;
    ~Walk() { state_.walks_.fetch_sub(1, std::memory_order_seq_cst); }

   private:
    QueueState& state_;
  };
  /// False during a Walk, and from shutdown on, since shutdown also walks the keys.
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

  /// Calls `visitor(thread, lookup)` for each live key. It pins for a few keys at a time, and calls
  /// `between()` unpinned after each group.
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

  // These are declared in the order in which they must be constructed.
  Atomic<RunObserver*> observer{nullptr};  // May be null. seq_cst: see RunObserver.
  Clock clock;
  /// The queue measures times from the moment that this is created.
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
