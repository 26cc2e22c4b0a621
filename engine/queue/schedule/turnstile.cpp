#include "queue/schedule/turnstile.hpp"

#include <algorithm>
#include <limits>
#include <new>
#include <utility>

namespace reconq::detail {
namespace {

constexpr std::size_t kNoCap = std::numeric_limits<std::size_t>::max();

// A capped run's ticket is the handle of its permit. One with no permit has its priority, counted
// from here, which falls in a region's header.
constexpr Ticket kFirstFixedTicket = kPlannedRun + 1;

}  // namespace

Turnstile::Turnstile(QueueState& state, Rounds& rounds, const Starter& starter, SharedRota& rota,
                     const QueueOptions& options) noexcept
    : state_(state),
      rounds_(rounds),
      starter_(starter),
      rota_(rota),
      caps_{options.max_running.low, options.max_running.normal, options.max_running.high},
      tenant_cap_(options.max_running.tenant),
      strict_(options.strict_priority),
      capped_(std::min(std::ranges::min(caps_), tenant_cap_) != kNoCap),
      bucket_(options.dispatch_rate) {}

Turnstile::Answer Turnstile::start(Call& call, RunHandle& lease) noexcept {
  return limits() ? start_within_limits(call, lease) : choose<false>(call, lease);
}

[[gnu::noinline]] Turnstile::Answer Turnstile::start_within_limits(Call& call,
                                                                   RunHandle& lease) noexcept {
  collect_ends(call);
  return choose<true>(call, lease);
}

template <bool Limits>
Turnstile::Answer Turnstile::choose(Call& call, RunHandle& lease) noexcept {
  const Nanos now = Limits && bucket_.limits() ? state_.clock.now() : 0;
  for (;;) {  // Repeats past entries that are stale or in the wrong line.
    const PrioritySet choice = able<Limits>(call);
    if (choice.empty()) return Answer::no_key;
    if (Limits && now < bucket_.next()) return Answer::no_token;

    Priority priority = rota_.next(choice);
    if (TenantLine* turn = rounds_.front(priority)) {
      if (!start_from<Limits>(call, *turn, lease, priority)) continue;
    } else if (!start_stranded(call, priority, lease)) {
      continue;
    }

    if (Limits) bucket_.take(now);
    rota_.record_alone(priority, rounds_.waiting());
    return Answer::started;
  }
}

template <bool Limits>
PrioritySet Turnstile::able(Call& call) noexcept {
  PrioritySet set;
#pragma GCC unroll 3
  for (const Priority priority : kHighestFirst) {
    if (Limits && !under_cap(priority)) continue;
    TenantLine* line = rounds_.front(priority);
    while (line == nullptr ? rounds_.has_put_off(priority) : Limits && at_cap(line->tenant)) {
      if (line == nullptr) {
        rounds_.catch_up(call, priority);
      } else {
        rounds_.pass_over(*line);
      }
      line = rounds_.front(priority);
    }
    set = set.with(priority, line != nullptr || rounds_.stranded(priority));
  }
  return set;
}

// High turns come so often that they would take each slot that a capped tenant frees. So its lower
// lines that have been passed over compete for the slot by its own rota.
TenantLine& Turnstile::stand_in(TenantLine& turn) const noexcept {
  PrioritySet rivals = PrioritySet().with(turn.priority);
  for (const TenantLine& line : turn.tenant.lines) {
    rivals = rivals.with(line.priority, line.passed_over && line.priority < turn.priority &&
                                            under_cap(line.priority));
  }
  return turn.tenant.lines[turn.tenant.rota.next(rivals)];
}

template <bool Limits>
bool Turnstile::start_from(Call& call, TenantLine& turn, RunHandle& lease,
                           Priority& priority) noexcept {
  Tenant& tenant = turn.tenant;
  Permit* permit = nullptr;
  if (Limits && tenant_cap_ != kNoCap && &tenant != &rounds_.tenants().nobody()) {
    permit = issue(call, tenant);
    if (permit == nullptr) [[unlikely]] {
      rounds_.pass_over(turn);  // Until one of its runs ends.
      return false;
    }
  }

  TenantLine& line = permit == nullptr || strict_ ? turn : stand_in(turn);
  const bool started = start_front(call, line, lease);
  rounds_.pop(call, line);
  if (started) {
    priority = line.priority;
    line.passed_over = false;
    rounds_.end_turn(line);
    if (Limits && capped_) lease.ticket = count_run(permit, priority);
    rounds_.prefetch(priority);
  } else if (permit != nullptr) {
    revoke(call, *permit);
  }
  rounds_.release(call, tenant);
  return started;
}

[[gnu::always_inline]] inline bool Turnstile::start_front(Call& call, TenantLine& line,
                                                          RunHandle& lease) noexcept {
  const KeyId id = line.ids.front();
  for (KeyState vetted;;) {  // Repeats when a key that has changed tenant changes again.
    const Starter::Attempt attempt = starter_.attempt(call, id, line.priority, lease, &vetted);
    if (attempt != Starter::Attempt::moved) [[likely]] {
      return attempt == Starter::Attempt::started;
    }
    vetted = state_.index.read(call.guard, IdProbe(id));
    if (rounds_.refile(call, id, state_.plans.tenant(vetted), line)) return false;
  }
}

[[gnu::cold, gnu::noinline]] bool Turnstile::start_stranded(Call& call, Priority priority,
                                                            RunHandle& lease) noexcept {
  if (!starter_.start(call, rounds_.take_stranded(priority), priority, lease)) return false;
  if (capped_) lease.ticket = count_run(nullptr, priority);
  return true;
}

Permit* Turnstile::issue(Call& call, Tenant& tenant) noexcept {
  void* memory =
      tenant.permit.tenant == nullptr ? &tenant.permit : call.guard.allocate(sizeof(Permit));
  return memory == nullptr ? nullptr : ::new (memory) Permit{.tenant = &tenant};
}

void Turnstile::revoke(Call& call, Permit& permit) noexcept {
  if (&permit != &std::exchange(permit.tenant, nullptr)->permit) {
    call.guard.free(&permit, sizeof(Permit));
  }
}

Ticket Turnstile::count_run(Permit* permit, Priority priority) noexcept {
  ++running_[priority];
  if (permit == nullptr) return kFirstFixedTicket + static_cast<Ticket>(priority);
  permit->priority = priority;
  Tenant& tenant = *permit->tenant;
  ++tenant.running;
  tenant.rota = tenant.rota.after(priority, tenant.waiting());
  return Heap::handle_of(permit);
}

[[gnu::noinline]] void Turnstile::end(Ticket ticket) noexcept {
  if (const Ticket fixed = ticket - kFirstFixedTicket; fixed < kHighestFirst.size()) {
    ended_runs_[static_cast<Priority>(fixed)].fetch_add(1, std::memory_order_seq_cst);
  } else {
    auto* permit = reinterpret_cast<Permit*>(state_.memory.heap().address_of(ticket));
    // Relaxed reads: the CAS checks them.
    Permit* seen = ended_permits_.load(std::memory_order_relaxed);
    do {
      permit->next_ended = seen;
    } while (!ended_permits_.compare_exchange_weak(seen, permit, std::memory_order_seq_cst,
                                                   std::memory_order_relaxed));
  }
  if (holding()) state_.consumers.notify();
  state_.doorbell.note_change();  // If no get follows, housekeeping takes the end in.
}

void Turnstile::collect_ends(Call& call) noexcept {
  if (!limits()) return;
  for (const Priority priority : kHighestFirst) {
    if (rounds_.size() == 0 && rounds_.has_put_off(priority)) rounds_.catch_up(call, priority);
  }
  if (const bool any = rounds_.size() != 0 || rounds_.behind(); any != holding()) {
    holding_.store(any, std::memory_order_seq_cst);
    if (!any && closed_.load(std::memory_order_seq_cst)) state_.consumers.notify_all();
  }

  for (const Priority priority : kHighestFirst) {
    if (ended_runs_[priority].load(std::memory_order_seq_cst) == 0) continue;
    running_[priority] -= ended_runs_[priority].exchange(0, std::memory_order_seq_cst);
  }
  if (ended_permits_.load(std::memory_order_seq_cst) == nullptr) return;
  for (Permit* next = ended_permits_.exchange(nullptr, std::memory_order_seq_cst);
       next != nullptr;) {
    Permit& permit = *std::exchange(next, next->next_ended);
    Tenant& tenant = *permit.tenant;
    --running_[permit.priority];
    --tenant.running;
    revoke(call, permit);
    for (TenantLine& line : tenant.lines) rounds_.rejoin(line);
    rounds_.release(call, tenant);
  }
}

[[gnu::noinline]] void Turnstile::call_next(Call& call) noexcept {
  collect_ends(call);
  if (able<true>(call).empty() && !rounds_.behind()) return;
  if (bucket_.limits() && state_.clock.now() < bucket_.next()) {
    state_.doorbell.next_token.set(bucket_.next());
  } else {
    state_.consumers.notify();
  }
}

}  // namespace reconq::detail
