// The parts of a queue that calls and housekeeping share, and the duties that follow a key's
// change.
//
// Every operation has one shape: under a Call or a short cut's pin, change the key's word in the
// index, then commit() the change. commit() cannot fail. If a lane or a timer inbox has no memory,
// the word still says what is owed, and a repair flag makes somebody walk the index to find it. All
// is lock-free but wait_for_calls().
//
// replan() can change any key. The calls that must be fast first try a step on the bare KeyState,
// and leave a word that is planned() as it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include <reconq/detail/queue_core.hpp>

#include "base/clock.hpp"
#include "base/event_count.hpp"
#include "index/index.hpp"
#include "index/key_store.hpp"
#include "index/plan_store.hpp"
#include "memory/memory.hpp"
#include "queue/counters.hpp"
#include "queue/doorbell.hpp"
#include "queue/seats.hpp"
#include "queue/timings.hpp"
#include "ready/ready_list.hpp"

namespace reconq::detail {

class QueueState {
 public:
  QueueState(const QueueOptions& options, const KeyType& type);

  [[nodiscard]] Call call() noexcept { return {seats, memory}; }
  /// See Seats::pin_quickly.
  [[nodiscard]] Seat* pin_quickly() const noexcept { return seats.pin_quickly(memory); }

  /// Counts the change, pushes the key and posts its timer, as the change requires.
  [[gnu::always_inline]] void commit(Call& call, const Change& change,
                                     Arrival arrival = Arrival::fresh) noexcept {
    if (change.before == change.after) return;
    record(call, change);
    if (change.needs_entry()) enlist(call, change.id, arrival);
    if (change.needs_timer()) post_timer(call, change.id, change.after.deadline());
  }

  [[gnu::always_inline]] void commit(Call& call, const PlanChange& change,
                                     Arrival arrival = Arrival::fresh) noexcept {
    record(call, change);
    // A stale entry that comes back to life needs no call: no consumer passes one by.
    if (change.needs_entry()) enlist(call, change.id, arrival, change.after.priority);
    const auto post = [&](Tick before, Tick after) {
      if (after != before && has_timer(after)) post_timer(call, change.id, after);
    };
    post(change.before.state.deadline(), change.after.state.deadline());
    post(change.before.quiet_at, change.after.quiet_at);
  }

  /// The first part of commit(), for a caller that pushes a batch of keys itself.
  template <class AnyChange>
  [[gnu::always_inline]] void record(Call& call, const AnyChange& change) noexcept {
    call.seat.counters.count(change.before, change.after);
    if (bounded() && change.before.live() != change.after.live()) [[unlikely]] {
      // Relaxed: the bound allows for adds that are in progress.
      live_keys_.fetch_add(change.after.live() ? 1 : -1, std::memory_order_relaxed);
    }
    doorbell.note_change();
  }

  /// As record, for a change that is one of the steps.
  [[gnu::always_inline]] void record(Seat& seat, Step step) noexcept {
    seat.counters.count(step);
    if (step != Step::started && bounded()) [[unlikely]] {
      // Relaxed: as above.
      live_keys_.fetch_add(step == Step::ended ? -1 : 1, std::memory_order_relaxed);
    }
    doorbell.note_change();
  }

  enum class Replan : std::uint8_t {
    upsert,   ///< Inserts an absent key, and throws std::bad_alloc with no effect.
    update,   ///< Throws likewise.
    at_least  ///< Never throws: with no memory, it drops a new stamp, or all but KeyPlan::bare().
  };

  /// Replaces the key's plan with `step` of it, as Index::update does. The caller must commit that.
  template <Replan Kind, class Probe, class Step>
  [[gnu::always_inline]] PlanChange replan(Call& call, Probe&& probe, Step step,
                                           const TenantName& given = {}) {
    PlanStore::Draft draft(plans, call.guard, given);
    PlanChange change;
    const auto on_word = [&](KeyState word) __attribute__((always_inline)) {
      change.before = plans.read(word);
      change.after = step(change.before, word);
      change.after.settle();
      if (timings && change.after.state.ready() && change.after.ready_stamp == 0) [[unlikely]] {
        change.after.ready_stamp = timings->stamp();
      }
      // Repeats at most twice: a bare plan needs no memory.
      while (!draft.write(word, change.before, change.after)) [[unlikely]] {
        if constexpr (Kind != Replan::at_least) throw std::bad_alloc();
        const bool stamped = change.after.ready_stamp != 0 && change.before.ready_stamp == 0;
        change.after.ready_stamp = 0;
        if (!stamped) change.after = change.after.bare();
      }
      return word;
    };
    Change swapped;
    if constexpr (Kind == Replan::upsert) {
      swapped = index.upsert(call.guard, probe, on_word);
    } else {
      swapped = index.update(call.guard, probe, on_word);
      if (swapped.before == KeyState() && swapped.after == KeyState()) return {};
    }
    draft.publish(swapped, call.seat.dead_records);
    change.id = swapped.id;
    return change;
  }

  /// Changes the plan of the key with this id, and commits that. For paths that need not be fast.
  template <class Step>
  PlanChange transition(Call& call, KeyId id, const Step& step) noexcept {
    return transition(call, id, &step, [](const void* context, const KeyPlan& plan) noexcept {
      return (*static_cast<const Step*>(context))(plan);
    });
  }

  /// As transition, for a `step` that takes a KeyState too. Returns the summary.
  template <class Probe, class Step>
  [[gnu::always_inline]] Change update(Call& call, Probe& probe, Step step) {
    const Change change = index.update(call.guard, probe, unless_planned(step));
    if (change.before.planned()) [[unlikely]] {
      return transition(call, change.id, step).summary();
    }
    commit(call, change);
    return change;
  }

  template <class Step>
  static constexpr auto unless_planned(Step step) noexcept {
    return [step](KeyState state)
               __attribute__((always_inline)) { return state.planned() ? state : step(state); };
  }

  template <class Probe>
  KeyPlan plan_of(Call& call, Probe&& probe) {
    return plans.read(index.read(call.guard, probe));
  }

  /// For the thread that has this entry in hand. If it is stale, lets go of it and returns false.
  bool keep_entry(Call& call, KeyId id, Priority line) noexcept;

  /// Pushes keys that this thread has listed, and wakes consumers.
  [[gnu::noinline]] void enlist(Call& call, std::span<const KeyId> ids, Arrival arrival,
                                Priority line = Priority::normal) noexcept;
  [[gnu::noinline]] void enlist(Call& call, KeyId id, Arrival arrival,
                                Priority line = Priority::normal) noexcept;

  /// What the start of this key's run will read.
  Index::Home prefetch(KeyId id) noexcept {
    if (!keys.integers()) keys.prefetch(static_cast<Handle>(id));
    return index.prefetch(hash_of(id));
  }

  Fifo::Popped pop(Call& call, Priority line, std::span<KeyId> out) noexcept {
    return ready[line].pop(call.guard, call.seat.cursors[line], out);
  }

  [[gnu::noinline]] void post_timer(Call& call, KeyId id, Tick deadline) noexcept;

  /// For keys that are listed but could not be pushed.
  [[gnu::cold]] void unlist(Call& call, std::span<const KeyId> ids, Priority line) noexcept;

  /// Pushes such keys, and returns whether there were any. It leaves the rest of a priority once
  /// there is no memory for one, and in a hurry it leaves all the rest.
  bool relist(bool hurried = false) noexcept;

  /// For a consumer that found the lanes empty and the flag raised. Gets it such a key even if
  /// memory is still short.
  [[gnu::cold]] bool pop_unlisted(Call& call, Priority line, KeyId& id) noexcept;

  /// In all lanes. The gauges leave out those that a key has disowned for lack of memory.
  [[nodiscard]] std::size_t count_entries(const Call& call) const noexcept;

  /// As Index::visit, with `visitor(id, plan)`.
  template <class Visitor>
  Index::Cursor visit(Call& call, Index::Cursor cursor, Visitor visitor) {
    return index.visit(call.guard, cursor,
                       [&](KeyId id, KeyState word) { visitor(id, plans.read(word)); });
  }

  /// Calls `visitor(call, id, plan)` for each key that is not idle. Each segment is a Call of its
  /// own.
  template <class Visitor>
  void for_each_key(Visitor visitor) {
    for (Index::Cursor cursor = 0; cursor != Index::kEnd;) {
      Call current = call();
      cursor = visit(current, cursor,
                     [&](KeyId id, const KeyPlan& plan) { visitor(current, id, plan); });
    }
  }

  /// No more timers than this can be valid.
  [[nodiscard]] std::int64_t most_timers(std::int64_t live_keys) const noexcept {
    return timers_per_key_ * live_keys;
  }

  /// Whether an add of an idle key just makes it ready.
  [[nodiscard]] bool readies_new_keys() const noexcept { return readies_new_keys_; }
  [[nodiscard]] bool bounded() const noexcept { return bounded_; }
  [[nodiscard]] bool at_bound() const noexcept {
    // Relaxed: as in record().
    return live_keys_.load(std::memory_order_relaxed) >= max_keys_;
  }

  void wait_for_calls() noexcept { memory.wait_for_calls(seats.find()); }

  Memory memory;
  KeyStore keys;
  PlanStore plans;
  Index index;
  ByPriority<ReadyList> ready;
  Seats seats;
  Clock clock;
  /// Null unless times are measured. If they are, whoever makes a key ready must stamp it.
  const std::unique_ptr<Timings> timings;

 private:
  using PlanStep = KeyPlan (*)(const void* context, const KeyPlan& plan) noexcept;
  [[gnu::noinline]] PlanChange transition(Call& call, KeyId id, const void* context,
                                          PlanStep step) noexcept;

  /// Goes once round the index, until `stop(call, id, plan)` is true of an unlisted key. The next
  /// walk begins there, so that taking such keys one by one does not cost a walk for each.
  template <class Stop>
  bool walk_unlisted(Stop stop) noexcept;

  std::int64_t max_keys_;
  std::int64_t timers_per_key_;
  bool bounded_;
  bool readies_new_keys_;
  alignas(kCacheLine) Atomic<std::int64_t> live_keys_{0};  // Kept only if bounded.
  Atomic<Index::Cursor> unlisted_at_{0};
  ByPriority<RepairFlag> unlisted_in_;  // Pending while that priority may have an unlisted key.

 public:
  alignas(kCacheLine) EventCount consumers;
  alignas(kCacheLine) Doorbell doorbell;
};

}  // namespace reconq::detail
