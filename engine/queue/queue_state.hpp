// The parts of a queue that calls and housekeeping share, and the duties that follow a key's
// change.
//
// Every operation has one shape: under a Call or a short cut's pin, change the key's word in the
// index, then commit() the change. commit() cannot fail. If a lane or a timer inbox has no memory,
// the word still says what is owed, and a repair flag makes somebody walk the index to find it. All
// is lock-free but wait_for_calls().
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <reconq/detail/queue_core.hpp>

#include "queue/clock.hpp"
#include "queue/counters.hpp"
#include "queue/doorbell.hpp"
#include "queue/event_count.hpp"
#include "queue/index.hpp"
#include "queue/key_store.hpp"
#include "queue/memory.hpp"
#include "queue/ready_list.hpp"
#include "queue/seats.hpp"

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

  /// The first part of commit(), for a caller that pushes a batch of keys itself.
  [[gnu::always_inline]] void record(Call& call, const Change& change) noexcept {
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

  /// Changes the key with this id, and commits the change. For paths that need not be fast.
  Change transition(Call& call, KeyId id, KeyState (KeyState::*step)() const noexcept) noexcept;

  /// Pushes keys that this thread has listed, and wakes consumers.
  [[gnu::noinline]] void enlist(Call& call, std::span<const KeyId> ids, Arrival arrival) noexcept;
  [[gnu::noinline]] void enlist(Call& call, KeyId id, Arrival arrival) noexcept;

  [[gnu::noinline]] void post_timer(Call& call, KeyId id, Tick deadline) noexcept;

  /// For keys that are listed but could not be pushed.
  [[gnu::cold]] void unlist(Call& call, std::span<const KeyId> ids) noexcept;

  /// Pushes such keys, if there are any, and returns whether there were.
  bool relist() noexcept;

  /// For a consumer that found the lanes empty. Gets it such a key even if memory is still short.
  [[nodiscard]] bool pop_unlisted(Call& call, KeyId& id) noexcept {
    return doorbell.unlisted_keys.raised() && relist_and_pop(call, id);
  }

  /// Calls `visitor(call, id, state)` for each key that is not idle. Each segment is a Call of its
  /// own.
  template <class Visitor>
  void for_each_key(Visitor visitor) {
    for (Index::Cursor cursor = 0; cursor != Index::kEnd;) {
      Call current = call();
      cursor = index.visit(current.guard, cursor,
                           [&](KeyId id, KeyState state) { visitor(current, id, state); });
    }
  }

  [[nodiscard]] bool bounded() const noexcept { return bounded_; }
  [[nodiscard]] bool at_bound() const noexcept {
    // Relaxed: as in record().
    return live_keys_.load(std::memory_order_relaxed) >= max_keys_;
  }

  void wait_for_calls() noexcept { memory.wait_for_calls(seats.find()); }

  Memory memory;
  KeyStore keys;
  Index index;
  ReadyList ready;
  Seats seats;
  Clock clock;

 private:
  [[gnu::cold]] bool relist_and_pop(Call& call, KeyId& id) noexcept;

  std::int64_t max_keys_;
  bool bounded_;
  alignas(kCacheLine) Atomic<std::int64_t> live_keys_{0};  // Kept only if bounded.

 public:
  alignas(kCacheLine) EventCount consumers;
  alignas(kCacheLine) Doorbell doorbell;
};

}  // namespace reconq::detail
