// Lets tenants take turns, within the caps and the dispatch rate.
//
// An add pushes its key on its tenant's own lane, so no get has to sort keys. Each priority also
// has a "round": a lane whose entries are the tenants that wait for a turn. A get takes the first
// tenant, starts its first key, and sends the tenant to the back. Keys with no tenant are in
// ReadyLanes, and together count as one tenant.
//
// Each TenantQueue's `turn` word holds a ticket and a status, and only the round's entry with that
// ticket is valid. After pushing its key, an add that finds the status `idle` pushes such an entry,
// and then CASes the status to `enqueued`. Several adds may do so at once, and one that stalls
// delays no other. A get increments the ticket whenever it uses an entry, which makes duplicates
// stale and a late CAS fail. After setting `idle`, it checks for keys again. If the tenant is at
// its cap, the get sets `parked` and checks the cap again; the end of a run then enqueues the
// tenant ahead of the round. These accesses are seq_cst, apart from two in set_status().
//
// Gets take one lock. The other calls are lock-free.
#pragma once

#include <cstdint>

#include "base/bell.hpp"
#include "base/clock.hpp"
#include "base/try_lock.hpp"
#include "scheduler/run_limiter.hpp"
#include "scheduler/start.hpp"
#include "scheduler/tenants.hpp"

namespace reconq::detail {

class FairQueue {
 public:
  /// In place of a tenant's handle, for the keys that have none.
  static constexpr Handle kNoTenant = 1;

  /// The parts of the queue that FairQueue uses.
  struct Parts {
    LaneContext& lanes;
    ReadyLanes& ready;
    const RecordStore& keys;
    Tenants& tenants;
    const Starter starter;
    SharedRoundRobin& round_robin;
    const Clock& clock;
    EventCount& consumers;
    Alarm& next_token;
    RepairFlag& missing_entries;
  };

  FairQueue(const Parts& parts, const QueueOptions& options) noexcept
      : parts_(parts), limiter_(options) {}

  [[nodiscard]] bool has_caps() const noexcept { return limiter_.has_caps(); }
  /// Whether it may hold back a ready key.
  [[nodiscard]] bool has_limits() const noexcept { return has_caps() || limiter_.has_rate(); }

  /// Call after pushing one of the tenant's keys. False if there is no memory.
  [[gnu::always_inline]] bool enqueue(SchedulerClient& client, Handle tenant,
                                      Priority priority) noexcept {
    return enqueue_if_idle(client, turn_of(tenant, priority), rounds_[priority]);
  }

  /// The priorities that have a tenant in their round.
  [[nodiscard]] PrioritySet waiting() noexcept;

  /// Starts the next key. A tenant whose first key is `excluded` leaves the round until end_pass().
  Take take(SchedulerClient& client, TicketRange excluded, PrioritySet passed_over,
            Change& change) noexcept;
  void end_pass(SchedulerClient& client) noexcept;
  /// Starts this key out of turn, if the limits allow.
  bool take_this(SchedulerClient& client, Record record, KeyState state, Change& change) noexcept;

  /// Call only if the queue has caps, after the finished run's key has changed state.
  void end_run(SchedulerClient& client, Handle tenant, Priority priority) noexcept;

  /// One step of dropping the entries of tenants that have gone. See Lane::compact.
  bool compact(SchedulerClient& client, Priority priority) noexcept;
  bool count_stale(Priority priority) noexcept { return rounds_[priority].count_stale(); }

 private:
  enum class Status : std::uint8_t { idle, enqueued, parked };

  /// One tenant's queue of one priority.
  struct Turn {
    Handle handle;
    Tenant* tenant;
    Priority priority;

    [[nodiscard]] TenantQueue& queue() const noexcept { return tenant->queues[priority]; }
  };
  class Lock;

  [[nodiscard]] Turn turn_of(Handle tenant, Priority priority) noexcept {
    return {tenant, tenant == kNoTenant ? &no_tenant_ : &parts_.tenants.at(tenant), priority};
  }

  [[nodiscard]] Turn turn_of(Record record, KeyState state) noexcept {
    return turn_of(state.has_tenant() ? parts_.keys.tenant_of(record) : kNoTenant,
                   state.run_priority());
  }

  [[gnu::always_inline]] bool enqueue_if_idle(SchedulerClient& client, Turn turn,
                                              Lane& lane) noexcept {
    const std::uint64_t word = turn.queue().turn.load(std::memory_order_seq_cst);
    return static_cast<Status>(word) != Status::idle || enqueue_as(word, client, turn, lane);
  }
  bool enqueue_as(std::uint64_t word, SchedulerClient& client, Turn turn, Lane& lane) noexcept;
  void unpark(SchedulerClient& client, Turn turn) noexcept;
  /// Like waiting(), but also writes the first entry of each round to `fronts`.
  template <bool Limits>
  PrioritySet look_at_rounds(ByPriority<Lane::Front>& fronts, std::uint32_t look_ahead) noexcept;
  /// Protects and returns the tenant of a round's entry, or returns null if the entry is stale.
  Tenant* open(IndexClient& client, Entry entry, Priority priority) noexcept;

  // The caller of these must hold the lock.
  void enqueue_earlier_keys(SchedulerClient& client) noexcept;
  Take choose_within_limits(SchedulerClient& client, TicketRange excluded, PrioritySet passed_over,
                            Change& change) noexcept;
  /// Without `Limits`, the compiler leaves out the checks that could not fail.
  template <bool Limits>
  [[gnu::flatten]] Take choose(SchedulerClient& client, TicketRange excluded,
                               PrioritySet passed_over, Change& change) noexcept;
  /// Gives a turn to an unparked tenant, or else to the round's `first`, and takes one off `budget`
  /// for each stale entry.
  template <bool Limits>
  Take serve(SchedulerClient& client, Priority priority, Lane::Front first, TicketRange excluded,
             std::uint32_t& budget, Change& change) noexcept;
  [[nodiscard]] PrioritySet with_room(PrioritySet priorities) const noexcept;
  /// Returns whether the dispatch rate allows a start now. If not, sets the alarm for the next
  /// token.
  bool has_token(Nanos now) noexcept;
  Lane::Front first_key(SchedulerClient& client, Turn turn, TicketRange excluded) noexcept;
  [[nodiscard]] Turn share_slot(Turn turn) const noexcept;
  void count_start(SchedulerClient& client, Change change, Nanos now) noexcept;
  static std::uint32_t set_status(Turn turn, Status status) noexcept;
  /// Sends the queue to the back of `lane` if it has keys.
  void end_turn(SchedulerClient& client, Turn turn, Lane& lane) noexcept;
  void park(SchedulerClient& client, Turn turn) noexcept;
  void leave_round(SchedulerClient& client, Turn turn, Lane& lane) noexcept;
  void report_missing_entry() noexcept;

  const Parts parts_;
  ByPriority<Lane> rounds_;
  ByPriority<Lane> unparked_;  // Served before the round.
  ByPriority<Lane> sitting_out_;
  Tenant no_tenant_;

  alignas(kCacheLine) TryLock lock_;
  bool has_taken_ = false;
  RunLimiter limiter_;
};

}  // namespace reconq::detail
