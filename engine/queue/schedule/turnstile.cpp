#include "queue/schedule/turnstile.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace reconq::detail {
namespace {

constexpr std::size_t kNoCap = std::numeric_limits<std::size_t>::max();

// A capped run's ticket is the handle of its line. The lines of nobody are not in the heap, and
// have these numbers, which fall in a region's header.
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

Turnstile::Answer Turnstile::start(Call& call, Lease& lease) noexcept {
  collect_ends(call);
  const Nanos now = bucket_.limits() ? state_.clock.now() : 0;
  for (;;) {  // Repeats past entries that are stale or in the wrong line.
    const PrioritySet choice = able(call);
    if (choice.empty()) return Answer::no_key;
    if (now < bucket_.next()) return Answer::no_token;

    Priority priority = rota_.next(choice);
    if (TenantLine* turn = rounds_.front(priority)) {
      if (!start_from(call, *turn, lease, priority)) continue;
    } else {
      if (!starter_.start(call, rounds_.take_stranded(priority), priority, lease)) continue;
      if (capped_) lease.ticket = count_run(rounds_.tenants().nobody(), priority);
    }

    bucket_.take(now);
    rota_.record_alone(priority, rounds_.waiting());
    return Answer::started;
  }
}

PrioritySet Turnstile::able(Call& call) noexcept {
  PrioritySet set;
#pragma GCC unroll 3
  for (const Priority priority : kHighestFirst) {
    if (!under_cap(priority)) continue;
    TenantLine* line = rounds_.front(priority);
    while (line == nullptr ? rounds_.catch_up(call, priority) : at_cap(line->tenant)) {
      if (line != nullptr) rounds_.pass_over(*line);
      line = rounds_.front(priority);
    }
    set = set.with(priority, line != nullptr || rounds_.stranded(priority));
  }
  return set;
}

// High turns come so often that they would take each slot that a capped tenant frees. So its lower
// lines that have been passed over compete for the slot by its own rota.
TenantLine& Turnstile::stand_in(TenantLine& turn) const noexcept {
  if (tenant_cap_ == kNoCap || strict_) return turn;
  PrioritySet rivals = PrioritySet().with(turn.priority);
  for (const TenantLine& line : turn.tenant.lines) {
    rivals = rivals.with(line.priority, line.passed_over && line.priority < turn.priority &&
                                            under_cap(line.priority));
  }
  return turn.tenant.lines[turn.tenant.rota.next(rivals)];
}

bool Turnstile::start_from(Call& call, TenantLine& turn, Lease& lease,
                           Priority& priority) noexcept {
  Tenant& tenant = turn.tenant;
  TenantLine& line = stand_in(turn);
  const KeyId id = line.ids.front();
  const Starter::Attempt attempt = starter_.attempt(call, id, line.priority, lease, true);
  bool started = attempt == Starter::Attempt::started;
  if (attempt == Starter::Attempt::moved) [[unlikely]] {
    const KeyState word = state_.index.read(call.guard, IdProbe(id));
    started = !rounds_.refile(call, id, state_.plans.tenant(word), line) &&
              starter_.start(call, id, line.priority, lease);
  }
  rounds_.pop(call, line);

  if (started) {
    priority = line.priority;
    line.passed_over = false;
    rounds_.end_turn(line);
    if (capped_) lease.ticket = count_run(tenant, priority);
    rounds_.prefetch(priority);
  }
  rounds_.release(call, tenant);
  return started;
}

Ticket Turnstile::count_run(Tenant& tenant, Priority priority) noexcept {
  ++running_[priority];
  if (tenant_cap_ == kNoCap || &tenant == &rounds_.tenants().nobody()) {
    return kFirstFixedTicket + static_cast<Ticket>(priority);
  }
  ++tenant.running;
  tenant.rota = tenant.rota.after(priority, tenant.waiting());
  return Heap::handle_of(&tenant.lines[priority]);
}

TenantLine& Turnstile::line_of(Ticket ticket) noexcept {
  if (ticket - kFirstFixedTicket < kHighestFirst.size()) {
    return rounds_.tenants().nobody().lines[static_cast<Priority>(ticket - kFirstFixedTicket)];
  }
  return *reinterpret_cast<TenantLine*>(state_.memory.heap().address_of(ticket));
}

void Turnstile::end(Ticket ticket) noexcept {
  TenantLine& line = line_of(ticket);
  // acq_rel: pairs with the exchange in collect_ends(), which has read `next_ended` by then. Only a
  // run that is still counted keeps its tenant, so a later end must not touch the line again.
  if (line.ended.fetch_add(1, std::memory_order_acq_rel) != 0) return;
  // Relaxed read: the CAS checks it.
  TenantLine* seen = ended_.load(std::memory_order_relaxed);
  do {
    line.next_ended = seen;
  } while (!ended_.compare_exchange_weak(seen, &line, std::memory_order_seq_cst,
                                         std::memory_order_relaxed));
  if (holding_.load(std::memory_order_seq_cst)) state_.consumers.notify();
}

void Turnstile::collect_ends(Call& call) noexcept {
  if (!capped_) return;
  // Relaxed read: only this role writes it.
  if (const bool holding = rounds_.size() != 0;
      holding != holding_.load(std::memory_order_relaxed)) {
    holding_.store(holding, std::memory_order_seq_cst);
  }
  if (ended_.load(std::memory_order_seq_cst) == nullptr) return;

  for (TenantLine* next = ended_.exchange(nullptr, std::memory_order_seq_cst); next != nullptr;) {
    TenantLine& line = *std::exchange(next, next->next_ended);
    const std::uint32_t runs = line.ended.exchange(0, std::memory_order_acq_rel);
    running_[line.priority] -= runs;
    Tenant& tenant = line.tenant;
    if (&tenant == &rounds_.tenants().nobody()) continue;
    tenant.running -= runs;
    for (TenantLine& each : tenant.lines) rounds_.rejoin(each);
    rounds_.release(call, tenant);
  }
}

void Turnstile::call_next(Call& call) noexcept {
  collect_ends(call);
  if (rounds_.size() == 0 || (limits() && able(call).empty())) return;
  if (bucket_.limits() && state_.clock.now() < bucket_.next()) {
    state_.doorbell.next_token.set(bucket_.next());
  } else {
    state_.consumers.notify();
  }
}

}  // namespace reconq::detail
