#include "scheduler/fair_queue.hpp"

#include <algorithm>
#include <utility>

namespace reconq::detail {

// Under constant contention, one consumer alone is faster than two that pass the lanes between
// their caches. So a consumer that keeps finding the lock taken sleeps briefly.
class FairQueue::Lock {
 public:
  Lock(TryLock& lock, SchedulerClient& client) noexcept : lock_(lock) {
    if (!lock.try_lock()) [[unlikely]] {
      wait(client.collisions);
    } else if (client.collisions != 0) {
      --client.collisions;
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { lock_.unlock(); }

 private:
  [[gnu::noinline]] void wait(std::uint8_t& collisions) noexcept {
    constexpr unsigned kWeight = 4;
    constexpr unsigned kSaturated = 16;
    collisions = static_cast<std::uint8_t>(std::min(collisions + kWeight, kSaturated));
    for (unsigned turn = 0; turn == 0 || !lock_.try_lock(); ++turn) {
      if (collisions == kSaturated) {
        seam::nap(tuning::kLockNap);
      } else {
        seam::relax(turn);
      }
    }
  }

  TryLock& lock_;
};

[[gnu::noinline]] bool FairQueue::enqueue_as(std::uint64_t word, SchedulerClient& client, Turn turn,
                                             Lane& lane) noexcept {
  const std::uint32_t ticket = upper_half(word);
  if (!lane.push(parts_.lanes, client.slabs, {turn.handle, ticket}, Lane::Blocks::large)) {
    return false;
  }
  turn.queue().turn.compare_exchange_strong(
      word, join_halves(ticket, static_cast<std::uint32_t>(Status::enqueued)),
      std::memory_order_seq_cst, std::memory_order_seq_cst);
  return true;
}

[[gnu::always_inline]] inline Tenant* FairQueue::open(IndexClient& client, Entry entry,
                                                      Priority priority) noexcept {
  Tenant* tenant =
      entry.record == kNoTenant ? &no_tenant_ : parts_.tenants.protect(client, entry.record);
  if (tenant == nullptr) return nullptr;
  const std::uint64_t word = tenant->queues[priority].turn.load(std::memory_order_seq_cst);
  return upper_half(word) == entry.ticket ? tenant : nullptr;
}

Take FairQueue::take(SchedulerClient& client, TicketRange excluded, PrioritySet passed_over,
                     Change& change) noexcept {
  const Lock lock(lock_, client);
  if (!has_taken_) [[unlikely]] {
    enqueue_earlier_keys(client);
  }
  if (has_limits() || excluded.count != 0) {
    return choose_within_limits(client, excluded, passed_over, change);
  }
  return choose<false>(client, {}, passed_over, change);
}

[[gnu::noinline]] Take FairQueue::choose_within_limits(SchedulerClient& client,
                                                       TicketRange excluded,
                                                       PrioritySet passed_over,
                                                       Change& change) noexcept {
  return choose<true>(client, excluded, passed_over, change);
}

// Keys added before the first tenant existed were not put in a round, so enqueue them now.
[[gnu::noinline]] void FairQueue::enqueue_earlier_keys(SchedulerClient& client) noexcept {
  has_taken_ = true;
  for (const Priority priority : kHighestFirst) {
    const bool has_keys = parts_.ready.priorities().has(priority);
    if (has_keys && !enqueue(client, kNoTenant, priority)) report_missing_entry();
  }
}

template <bool Limits>
Take FairQueue::choose(SchedulerClient& client, TicketRange excluded, PrioritySet passed_over,
                       Change& change) noexcept {
  const Nanos now = Limits && limiter_.has_rate() ? parts_.clock.now() : 0;
  PrioritySet given_up;
  std::uint32_t budget = tuning::kSkippedPerGet;
  for (;;) {  // Repeats past a turn that starts no key.
    ByPriority<Lane::Front> fronts;
    const PrioritySet all = look_at_rounds<Limits>(fronts, tuning::kLookAhead);
    PrioritySet able(all.bits() & ~(given_up.bits() | passed_over.bits()));
    if (Limits) able = with_room(able);
    if (able.empty() || (Limits && !has_token(now))) {
      return given_up.empty() ? Take::nothing : Take::again;
    }

    const Priority priority = parts_.round_robin.next(able);
    if (serve<Limits>(client, priority, fronts[priority], Limits ? excluded : TicketRange(), budget,
                      change) == Take::started) [[likely]] {
      parts_.round_robin.record_alone(change.before.run_priority(), all);
      if (Limits && has_limits()) count_start(client, change, now);
      return Take::started;
    }
    budget -= std::min(budget, 4U);  // A turn costs about as much as that many entries.
    if (budget == 0) {
      if (parts_.round_robin.strict()) return Take::again;
      given_up = given_up.with(priority);
      budget = tuning::kSkippedPerGet;
    }
  }
}

template <bool Limits>
Take FairQueue::serve(SchedulerClient& client, Priority priority, Lane::Front first,
                      TicketRange excluded, std::uint32_t& budget, Change& change) noexcept {
  Lane* round = &rounds_[priority];
  if (const Lane::Front unparked =
          Limits ? unparked_[priority].front(parts_.lanes, 0) : Lane::Front()) {
    round = &unparked_[priority];
    first = unparked;
  }
  if (!first) return Take::nothing;

  Turn turn{first.entry.record, open(client.tenants, first.entry, priority), priority};
  Take result = Take::nothing;
  if (turn.tenant != nullptr && (!Limits || limiter_.has_room(*turn.tenant))) [[likely]] {
    if (Limits && !turn.tenant->passed_over.empty()) turn = share_slot(turn);
    const auto pop = [&](Lane::Front front) {
      if (turn.handle == kNoTenant) return ReadyLanes::pop(client.cursor, turn.priority, front);
      turn.queue().keys.pop(front);
    };
    result = parts_.starter.start_first([&] { return first_key(client, turn, excluded); }, pop,
                                        budget, change);
    if (result == Take::again) return result;
    if (Limits) turn.tenant->passed_over = turn.tenant->passed_over.without(turn.priority);
    const bool sits_out = result == Take::nothing && excluded.count != 0;
    end_turn(client, turn, (sits_out ? sitting_out_ : rounds_)[turn.priority]);
  } else if (turn.tenant != nullptr) {
    park(client, turn);
  }
  if (turn.priority == priority) round->pop(first);
  return result;
}

PrioritySet FairQueue::waiting() noexcept {
  ByPriority<Lane::Front> fronts;
  return look_at_rounds<true>(fronts, 0);
}

template <bool Limits>
PrioritySet FairQueue::look_at_rounds(ByPriority<Lane::Front>& fronts,
                                      std::uint32_t look_ahead) noexcept {
  PrioritySet set;
  for_each_priority([&](Priority priority) RECONQ_INLINE {
    fronts[priority] = rounds_[priority].front(parts_.lanes, look_ahead);
    set = set.with(priority, fronts[priority] || (Limits && limiter_.caps_tenants() &&
                                                  unparked_[priority].front(parts_.lanes, 0)));
  });
  return set;
}

PrioritySet FairQueue::with_room(PrioritySet priorities) const noexcept {
  if (!has_caps()) return priorities;
  for (const Priority priority : kHighestFirst) {
    if (!limiter_.has_room(priority)) priorities = priorities.without(priority);
  }
  return priorities;
}

bool FairQueue::has_token(Nanos now) noexcept {
  if (!limiter_.has_rate() || now >= limiter_.next_token()) return true;
  parts_.next_token.set(limiter_.next_token());
  // A ManualClock that has moved since `now` may have looked at the alarm already.
  if (parts_.clock.now() >= limiter_.next_token()) parts_.consumers.notify();
  return false;
}

Lane::Front FairQueue::first_key(SchedulerClient& client, Turn turn,
                                 TicketRange excluded) noexcept {
  if (turn.handle == kNoTenant) return parts_.ready.front(client.cursor, turn.priority, excluded);
  // Other tenants run in between, so the very next key is far enough ahead.
  const Lane::Front front = turn.queue().keys.front(parts_.lanes, 1);
  return excluded.contains(front.entry.ticket) ? Lane::Front() : front;
}

// High-priority turns come so often that they would take every run that a capped tenant is allowed.
// So the tenant's lower priorities that missed a turn compete for it, by the tenant's own round
// robin.
[[gnu::noinline]] FairQueue::Turn FairQueue::share_slot(Turn turn) const noexcept {
  if (parts_.round_robin.strict()) return turn;
  const unsigned lower = PrioritySet().with(turn.priority).bits() - 1;
  const PrioritySet rivals = with_room(PrioritySet(turn.tenant->passed_over.bits() & lower));
  return {turn.handle, turn.tenant, turn.tenant->round_robin.next(rivals.with(turn.priority))};
}

[[gnu::noinline]] void FairQueue::count_start(SchedulerClient& client, Change change,
                                              Nanos now) noexcept {
  const Turn turn = turn_of(change.record, change.before);
  Tenant* tenant = turn.handle == kNoTenant ? nullptr : turn.tenant;
  limiter_.count_start(turn.priority, tenant, now);
  if (tenant != nullptr && limiter_.caps_tenants()) {
    PrioritySet has_keys;
    for (const Priority priority : kHighestFirst) {
      has_keys = has_keys.with(priority, !!first_key(client, {turn.handle, tenant, priority}, {}));
    }
    tenant->round_robin = tenant->round_robin.after(turn.priority, has_keys);
  }
  // If a limit held a key back, the consumer that its add woke could not take it. Wake one now.
  if (!with_room(waiting()).empty() && has_token(now)) parts_.consumers.notify();
}

std::uint32_t FairQueue::set_status(Turn turn, Status status) noexcept {
  Atomic<std::uint64_t>& word = turn.queue().turn;
  // Relaxed: only the holder of the lock changes the ticket.
  const std::uint32_t ticket = upper_half(word.load(std::memory_order_relaxed)) + 1;
  const std::uint64_t next = join_halves(ticket, static_cast<std::uint32_t>(status));
  if (status == Status::enqueued) {
    // Release is enough. An add that still reads `idle` pushes an entry that is stale at once.
    word.store(next, std::memory_order_release);
  } else {
    word.store(next, std::memory_order_seq_cst);
  }
  return ticket;
}

void FairQueue::end_turn(SchedulerClient& client, Turn turn, Lane& lane) noexcept {
  if (first_key(client, turn, {})) {
    const Entry entry{turn.handle, set_status(turn, Status::enqueued)};
    if (lane.push(parts_.lanes, client.slabs, entry, Lane::Blocks::large)) return;
  }
  leave_round(client, turn, lane);
}

[[gnu::noinline]] void FairQueue::leave_round(SchedulerClient& client, Turn turn,
                                              Lane& lane) noexcept {
  set_status(turn, Status::idle);
  if (first_key(client, turn, {}) && !enqueue_if_idle(client, turn, lane)) {
    report_missing_entry();
  }
}

[[gnu::noinline]] void FairQueue::park(SchedulerClient& client, Turn turn) noexcept {
  turn.tenant->passed_over = turn.tenant->passed_over.with(turn.priority);
  set_status(turn, Status::parked);
  if (limiter_.has_room(*turn.tenant)) unpark(client, turn);
}

void FairQueue::unpark(SchedulerClient& client, Turn turn) noexcept {
  std::uint64_t word = turn.queue().turn.load(std::memory_order_seq_cst);
  if (static_cast<Status>(word) != Status::parked) return;
  if (enqueue_as(word, client, turn, unparked_[turn.priority])) return;
  // It must not stay parked: a repair finds only the queues that have a key by then.
  turn.queue().turn.compare_exchange_strong(word, join_halves(upper_half(word), 0),
                                            std::memory_order_seq_cst, std::memory_order_seq_cst);
  report_missing_entry();
}

[[gnu::noinline]] void FairQueue::report_missing_entry() noexcept {
  parts_.missing_entries.raise();
  parts_.consumers.notify();
}

void FairQueue::end_pass(SchedulerClient& client) noexcept {
  const Lock lock(lock_, client);
  for (const Priority priority : kHighestFirst) {
    while (const Lane::Front first = sitting_out_[priority].front(parts_.lanes, 0)) {
      if (Tenant* tenant = open(client.tenants, first.entry, priority)) {
        end_turn(client, {first.entry.record, tenant, priority}, rounds_[priority]);
        parts_.consumers.notify();
      }
      sitting_out_[priority].pop(first);
    }
  }
}

bool FairQueue::take_this(SchedulerClient& client, Record record, KeyState state,
                          Change& change) noexcept {
  const Lock lock(lock_, client);
  const Turn turn = turn_of(record, state);
  const Nanos now = parts_.clock.now();
  const bool started =
      limiter_.has_room(turn.priority) && limiter_.has_room(*turn.tenant) && has_token(now) &&
      parts_.starter.start_from(state, {record.handle(), state.ticket()}, record, change);
  if (started) count_start(client, change, now);
  return started;
}

[[gnu::noinline]] void FairQueue::end_run(SchedulerClient& client, Handle tenant,
                                          Priority priority) noexcept {
  Tenant* owner = tenant == kNoTenant ? nullptr : &parts_.tenants.at(tenant);
  limiter_.count_end(priority, owner);
  // Every run's end unparks, so a thread that stalls here blocks only its own share of the cap.
  for (const Priority parked : kHighestFirst) unpark(client, turn_of(tenant, parked));
  if (parts_.consumers.has_waiters() && !with_room(waiting()).empty()) parts_.consumers.notify();
}

bool FairQueue::compact(SchedulerClient& client, Priority priority) noexcept {
  const auto keeps = [&](Entry entry) { return open(client.tenants, entry, priority) != nullptr; };
  return rounds_[priority].compact(parts_.lanes, client.slabs, Lane::Filter::of(keeps));
}

}  // namespace reconq::detail
