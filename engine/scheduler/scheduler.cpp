#include "scheduler/scheduler.hpp"

#include <algorithm>

#include <reconq/backoff.hpp>

namespace reconq::detail {

Scheduler::Scheduler(const RecordStore& records, const Clock& clock, EventCount& consumers,
                     Alarm& next_token, RepairFlag& missing_entries, const QueueOptions& options)
    : records_(records),
      starter_(records.slabs().addresses(), options.pending_delay == PendingDelay::clear),
      lanes_(records.slabs()),
      ready_(lanes_),
      round_robin_(options.strict_priority),
      tenants(lanes_, random_seed()),
      outage(options.outage_backoff, clock, consumers, next_token),
      fair_({lanes_, ready_, records, tenants, starter_, round_robin_, clock, consumers, next_token,
             missing_entries},
            options) {
  if (has_limits()) mode_.store(kFair, std::memory_order_relaxed);  // Nothing is shared yet.
}

[[gnu::noinline]] void Scheduler::begin_taking_turns(SchedulerClient& client) noexcept {
  // This puts the keys that came earlier first in the round. The first get looks again, for keys
  // that are pushed before the mode is set, and in case there is no memory here.
  for (const Priority priority : kHighestFirst) {
    if (ready_.front(client.cursor, priority, {})) {
      fair_.enqueue(client, FairQueue::kNoTenant, priority);
    }
  }
  set_mode(kFair, true);
}

[[gnu::noinline, gnu::flatten]] bool Scheduler::push_for_tenant(SchedulerClient& client,
                                                                Handle tenant, Priority priority,
                                                                Entry entry) noexcept {
  Lane& lane = tenants.at(tenant).queues[priority].keys;
  return lane.push(lanes_, client.slabs, entry, Lane::Blocks::fitted) &&
         fair_.enqueue(client, tenant, priority);
}

Take Scheduler::take_by_priority(ReadyLanes::Cursor& cursor, TicketRange excluded,
                                 PrioritySet passed_over, Change& change) noexcept {
  const PrioritySet announced = ready_.priorities();
  if (announced.size() == 1) cursor.expect_only(announced.only());
  PrioritySet waiting;
  for_each_priority([&](Priority priority) RECONQ_INLINE {
    waiting = waiting.with(priority,
                           announced.has(priority) && ready_.has_front(cursor, priority, excluded));
  });

  Take result = Take::nothing;
  for (PrioritySet able(waiting.bits() & ~passed_over.bits()); !able.empty();) {
    const Priority priority = round_robin_.next(able);
    std::uint32_t budget = tuning::kSkippedPerGet;
    const Take taken = starter_.start_first(
        [&]() RECONQ_INLINE { return ready_.front(cursor, priority, excluded); },
        [&](Lane::Front front) { ReadyLanes::pop(cursor, priority, front); }, budget, change);
    if (taken == Take::started) [[likely]] {
      round_robin_.record(priority, waiting);
      return taken;
    }
    if (taken == Take::again) result = taken;
    if (taken == Take::again && round_robin_.strict()) break;
    able = able.without(priority);
  }
  return result;
}

Take Scheduler::take_probe(SchedulerClient& client, TicketRange excluded, Change& change) noexcept {
  return outage.probe(change, [&](PrioritySet passed_over) {
    return take_in(mode() & ~kOutage, client, excluded, passed_over, change);
  });
}

void Scheduler::visit_fronts(SchedulerClient& client, Index::Cursor& tenant,
                             Lane::Filter visitor) noexcept {
  std::uint32_t skips_left = tuning::kSkippedPerGet;
  const auto visit = [&](Lane& lane) {
    while (const Lane::Front front = lane.front(lanes_, 0)) {
      if (visitor.keeps(visitor.context, front.entry) || skips_left == 0) return;
      lane.pop(front);
      --skips_left;
    }
  };
  for (const Priority priority : kHighestFirst) {
    if (!ready_.priorities().has(priority)) continue;
    for (std::uint32_t lane = 0; lane < tuning::kLanes; ++lane) visit(ready_.lane(priority, lane));
  }
  if ((mode() & kFair) == 0) return;

  const Index::Cursor first = tenant;
  bool wrapped = false;
  // An empty segment costs about as much as a few tenants.
  for (std::size_t seen = 0; seen < tuning::kSampledTenants && (!wrapped || tenant < first);
       seen += 4) {
    Index::Batch batch;
    for (const KeyId id : tenants.index.list_live(client.tenants, tenant, batch)) {
      ++seen;
      if (Tenant* found = tenants.protect(client.tenants, lower_half(id))) {
        for (TenantQueue& queue : found->queues) visit(queue.keys);
      }
    }
    wrapped |= tenant == 0;
  }
}

void Scheduler::end_pass(SchedulerClient& client) noexcept {
  if ((mode() & kFair) != 0) fair_.end_pass(client);
  passes_.fetch_sub(1, std::memory_order_seq_cst);
}

bool Scheduler::may_have_keys(SchedulerClient& client) noexcept {
  if ((mode() & kFair) != 0 && !fair_.waiting().empty()) return true;
  return std::ranges::any_of(kHighestFirst, [&](Priority priority) {
    return ready_.priorities().has(priority) && ready_.front(client.cursor, priority, {});
  });
}

bool Scheduler::compact_keys(SchedulerClient& client, Lane& lane) noexcept {
  const auto keeps = [this](Entry entry) {
    return records_.at(entry.record).load().ready_with(entry.ticket);
  };
  return lane.compact(lanes_, client.slabs, Lane::Filter::of(keeps));
}

[[gnu::noinline]] void Scheduler::count_stale_entry(SchedulerClient& client, Record record,
                                                    KeyState before) noexcept {
  const Priority priority = before.run_priority();
  Lane& lane = before.has_tenant() ? tenants.at(records_.tenant_of(record)).queues[priority].keys
                                   : ready_.lane(priority, Tickets::lane_of(before.ticket()));
  if (lane.count_stale()) compact_keys(client, lane);
  // A tenant can leave a stale entry in the round only after one of its keys has left one.
  if (before.has_tenant() && fair_.count_stale(priority)) fair_.compact(client, priority);
}

bool Scheduler::compact(SchedulerClient& client, std::uint32_t number) noexcept {
  const Priority priority = kHighestFirst[number % kHighestFirst.size()];
  const auto lane = static_cast<std::uint32_t>(number / kHighestFirst.size());
  return lane == tuning::kLanes ? fair_.compact(client, priority)
                                : compact_keys(client, ready_.lane(priority, lane));
}

bool Scheduler::repair_round(SchedulerClient& client, Record record, KeyState state) noexcept {
  return (mode() & kFair) == 0 ||
         fair_.enqueue(client, tenant_of(record, state), state.run_priority());
}

bool Scheduler::take_this(SchedulerClient& client, Record record, KeyState state,
                          Change& change) noexcept {
  if (paused() || in_outage()) return false;
  if (!has_limits()) return starter_.start({record.handle(), state.ticket()}, change);
  return fair_.take_this(client, record, state, change);
}

}  // namespace reconq::detail
