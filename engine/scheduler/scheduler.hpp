// Holds the ready keys, and chooses the next to run. Any thread may call it while pinned, that is,
// while it holds a Guard.
//
// With priorities alone, a get picks among the ready lanes and is lock-free. From the first tenant
// on, and with caps or a dispatch rate, it goes through the FairQueue and takes its lock.
//
// The mode is set before the first key that needs it changes state, and a get reads it after it
// pins, and after it registers as a sleeper. All of that is seq_cst.
#pragma once

#include <cstdint>

#include "scheduler/fair_queue.hpp"
#include "scheduler/outage.hpp"

namespace reconq::detail {

class Scheduler {
 public:
  Scheduler(const RecordStore& records, const Clock& clock, EventCount& consumers,
            Alarm& next_token, RepairFlag& missing_entries, const QueueOptions& options);

  [[nodiscard]] ReadyLanes& lanes() noexcept { return ready_; }

  /// Call before a key is given a tenant.
  void expect_tenant(SchedulerClient& client) noexcept {
    if ((mode() & kFair) == 0) begin_taking_turns(client);
  }

  /// The caller must then wait for calls, or wake the consumers.
  void pause() noexcept { set_mode(kPaused, true); }
  void resume() noexcept { set_mode(kPaused, false); }
  /// Pauses the queue for shutdown. resume() does not end this pause.
  void set_withheld(bool withheld) noexcept { set_mode(kWithheld, withheld); }
  [[nodiscard]] bool withheld() const noexcept { return (mode() & kWithheld) != 0; }
  [[nodiscard]] bool paused() const noexcept { return (mode() & (kPaused | kWithheld)) != 0; }
  /// Returns whether the mode changed. If so, the caller must call Outage::begin() or, if the
  /// outage has ended, wake the consumers.
  bool set_in_outage(bool down) noexcept { return set_mode(kOutage, down); }
  [[nodiscard]] bool in_outage() const noexcept { return (mode() & kOutage) != 0; }
  [[nodiscard]] bool has_caps() const noexcept { return fair_.has_caps(); }
  [[nodiscard]] bool has_limits() const noexcept { return fair_.has_limits(); }
  [[nodiscard]] bool may_hold_back() const noexcept { return has_limits() || in_outage(); }

  /// Makes the entry of a key that is ready in `state`, and whose record the caller has protected.
  /// False if there is no memory.
  [[gnu::always_inline]] bool push(SchedulerClient& client, Record record,
                                   KeyState state) noexcept {
    const Entry entry{record.handle(), state.ticket()};
    const Priority priority = state.run_priority();
    if (state.has_tenant()) [[unlikely]] {
      return push_for_tenant(client, records_.tenant_of(record), priority, entry);
    }
    return ready_.push(client.cursor, client.slabs, priority, entry) &&
           ((mode() & kFair) == 0 || fair_.enqueue(client, FairQueue::kNoTenant, priority));
  }

  /// Starts a key, but none whose ticket is `excluded`, and none in an outage.
  Take take(SchedulerClient& client, TicketRange excluded, Change& change) noexcept {
    return take_in(mode(), client, excluded, {}, change);
  }
  /// Like take(), but during an outage: starts a key only if a probe is due.
  Take take_probe(SchedulerClient& client, TicketRange excluded, Change& change) noexcept;

  /// Fast path of take(), for one priority in use and no tenants. May fail spuriously: fall back to
  /// take().
  [[gnu::always_inline]] bool try_take(SchedulerClient& client, TicketRange excluded,
                                       Change& change) noexcept {
    const ReadyLanes::Cursor::Place& choice = *client.cursor.sole_choice;
    return mode() == 0 && ready_.has_only_expected(client.cursor) &&
           start_front(choice, ready_.front_of(choice, excluded), change);
  }
  /// Call these around a series of takes that exclude some tickets. In between, a tenant whose
  /// first key is excluded may be hidden from other gets too.
  void begin_pass() noexcept { passes_.fetch_add(1, std::memory_order_seq_cst); }
  void end_pass(SchedulerClient& client) noexcept;
  [[nodiscard]] bool is_in_pass() const noexcept {
    return passes_.load(std::memory_order_seq_cst) != 0 && (mode() & kFair) != 0;
  }

  /// If false, take() would have started nothing.
  bool may_have_keys(SchedulerClient& client) noexcept;

  /// Passes each lane's entries to `visitor` until it keeps one, and drops the others as stale. If
  /// there are very many tenants, visits a sample, which begins at the cursor `tenant` and advances
  /// it.
  void visit_fronts(SchedulerClient& client, Index::Cursor& tenant, Lane::Filter visitor) noexcept;

  /// Call when the entry of a key that was ready in `before` has gone stale. Each such call does a
  /// share of compacting that lane, so stale entries stay in proportion to the others.
  void count_stale_entry(SchedulerClient& client, Record record, KeyState before) noexcept;
  /// Housekeeping calls compact() with each `number` below this, for one step of Lane::compact() on
  /// that lane.
  static constexpr std::uint32_t kSharedLanes = kHighestFirst.size() * (tuning::kLanes + 1);
  bool compact(SchedulerClient& client, std::uint32_t number) noexcept;

  /// Call only if the queue has caps, after the finished run's key has changed state.
  void end_run(SchedulerClient& client, Record record, KeyState state,
               Priority started_at) noexcept {
    fair_.end_run(client, tenant_of(record, state), started_at);
  }

  // These two recover from a failed allocation. The key must be ready, and its record protected.

  /// Makes sure that its tenant is in the round. False if there is still no memory.
  bool repair_round(SchedulerClient& client, Record record, KeyState state) noexcept;
  /// Starts it out of turn, unless a pause or a limit holds it back.
  bool take_this(SchedulerClient& client, Record record, KeyState state, Change& change) noexcept;

 private:
  static constexpr std::uint32_t kFair = 1;  // Gets use the FairQueue. This bit is never cleared.
  static constexpr std::uint32_t kPaused = 2;
  static constexpr std::uint32_t kWithheld = 4;
  static constexpr std::uint32_t kOutage = 8;

  [[nodiscard]] std::uint32_t mode() const noexcept {
    return mode_.load(std::memory_order_seq_cst);
  }
  bool set_mode(std::uint32_t bit, bool on) noexcept {
    const std::uint32_t before = on ? mode_.fetch_or(bit, std::memory_order_seq_cst)
                                    : mode_.fetch_and(~bit, std::memory_order_seq_cst);
    return ((before & bit) != 0) != on;
  }
  Take take_in(std::uint32_t mode, SchedulerClient& client, TicketRange excluded,
               PrioritySet passed_over, Change& change) noexcept {
    if (mode == 0) return take_by_priority(client.cursor, excluded, passed_over, change);
    return mode == kFair ? fair_.take(client, excluded, passed_over, change) : Take::nothing;
  }
  [[nodiscard]] Handle tenant_of(Record record, KeyState state) const noexcept {
    return state.has_tenant() ? records_.tenant_of(record) : FairQueue::kNoTenant;
  }

  [[gnu::always_inline]] bool start_front(const ReadyLanes::Cursor::Place& choice,
                                          Lane::Front first, Change& change) const noexcept {
    if (!first || !starter_.try_start(first.entry, change)) [[unlikely]] {
      return false;
    }
    choice.lane->pop(first);
    return true;
  }

  Take take_by_priority(ReadyLanes::Cursor& cursor, TicketRange excluded, PrioritySet passed_over,
                        Change& change) noexcept;
  void begin_taking_turns(SchedulerClient& client) noexcept;
  bool push_for_tenant(SchedulerClient& client, Handle tenant, Priority priority,
                       Entry entry) noexcept;
  bool compact_keys(SchedulerClient& client, Lane& lane) noexcept;

  Atomic<std::uint32_t> mode_{0};
  Atomic<std::uint32_t> passes_{0};
  const RecordStore& records_;
  const Starter starter_;
  LaneContext lanes_;
  ReadyLanes ready_;
  SharedRoundRobin round_robin_;

 public:
  Tenants tenants;
  Outage outage;

 private:
  FairQueue fair_;
};

}  // namespace reconq::detail
