#include "queue/thread_context.hpp"

#include <new>
#include <utility>

#include <reconq/backoff.hpp>

#include "base/random_at.hpp"

namespace reconq::detail {
namespace {

/// The count tells queues apart even where the random bytes repeat, as under a replay.
std::uint64_t unique_seed() noexcept {
  static constinit std::atomic<std::uint64_t> made{0};
  return (random_seed() + (made.fetch_add(1, std::memory_order_relaxed) << 1U)) | 1U;
}

}  // namespace

ThreadContext::ThreadContext(Index& key_index, Index& error_index, Scheduler& queue_scheduler,
                             TicketCounter& ticket_counter, std::uint32_t thread_number,
                             std::uint64_t seed, bool measures_times)
    : tickets(ticket_counter, thread_number),
      slabs(key_index.records.slabs()),
      errors(slabs, error_index.records, error_index.hazards),
      tenants(slabs, queue_scheduler.tenants.index.records, queue_scheduler.tenants.index.hazards),
      keys(slabs, key_index.records, key_index.hazards),
      scheduler(slabs, tenants, queue_scheduler.lanes(), thread_number),
      inbox(slabs),
      times(measures_times),
      number(thread_number),
      random_seed(seed) {
  key_index.hazards.join(keys.hazards, pin);
  error_index.hazards.join(errors.hazards, pin);
  queue_scheduler.tenants.index.hazards.join(tenants.hazards, pin);
}

ThreadContexts::ThreadContexts(Index& keys, Index& errors, Scheduler& scheduler,
                               bool measures_times)
    : keys_(keys),
      errors_(errors),
      scheduler_(scheduler),
      seed_(unique_seed()),
      measures_times_(measures_times),
      spare_(make(0)) {
  // Sets the numbering up now, so that no later call waits for that.
  numbering_();
}

ThreadContexts::~ThreadContexts() {
  for (ThreadContext* context = first(); context != nullptr;) {
    delete std::exchange(context, context->next);
  }
}

ThreadContext& ThreadContexts::make(std::uint32_t thread) {
  auto* context = new ThreadContext(keys_, errors_, scheduler_, ticket_counter, thread,
                                    random_at(seed_, thread), measures_times_);
  // Relaxed reads: the CAS checks them. seq_cst: pairs with first().
  context->next = first_.load(std::memory_order_relaxed);
  while (!first_.compare_exchange_weak(context->next, context, std::memory_order_seq_cst,
                                       std::memory_order_relaxed)) {
  }
  return *context;
}

ThreadContext& ThreadContexts::enter_without_shortcut() noexcept {
  if (!shortcut_.in_shared_object()) return enter_another();
  const ThreadLocals& locals = this_thread_locals;
  auto* context = static_cast<ThreadContext*>(locals.last_context);
  return locals.last_owner == seed_ && context->pin.try_enter() ? *context : enter_another();
}

ThreadContext& ThreadContexts::enter_another() noexcept {
  ThreadLocals& locals = this_thread_locals;
  const std::uint32_t known = numbering_ == &acquire_thread_index ? locals.index : 0;
  const std::uint32_t thread = known != 0 ? known : numbering_();
  for (unsigned turn = 0;; ++turn) {
    if (known != 0 && first_of(known) != nullptr) {
      locals.last_owner = seed_;
      locals.last_context = first_of(known);
    }
    ThreadContext* last = nullptr;
    for (ThreadContext* own = first_of(thread); own != nullptr; own = (last = own)->alternate) {
      if (own->pin.try_enter()) return *own;
    }
    try {
      if (thread != 0) {
        ThreadContext* made = &make(thread);
        if (last != nullptr) last->alternate = made;
        if (last == nullptr) by_thread_[thread].store(made, std::memory_order_relaxed);
        continue;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the spare is the answer.
    }
    if (spare_.pin.try_share()) return spare_;
    seam::relax(turn);
  }
}

void ThreadContexts::for_each_call(const auto& visitor) const noexcept {
  const std::uint32_t self = numbering_();
  // Pairs with the fence in Pin::try_share, and with the CAS that publishes a new context.
  seam::full_fence();
  bool fenced = false;
  for (const ThreadContext* other = first(); other != nullptr; other = other->next) {
    if (self != 0 && other->number == self) continue;
    if (other != &spare_ && !std::exchange(fenced, true)) seam::heavy_fence();
    if (const std::uint64_t count = other->pin.count(); Pin::is_inside(count)) {
      visitor(other->pin, count);
    }
  }
}

void ThreadContexts::wait_for_calls() const noexcept {
  for_each_call([](const Pin& pin, std::uint64_t count) {
    for (unsigned turn = 0; pin.count() == count; ++turn) seam::relax(turn);
  });
}

bool ThreadContexts::no_calls() const noexcept {
  bool none = true;
  for_each_call([&](const Pin&, std::uint64_t) { none = false; });
  return none;
}

void ThreadContexts::discard_tickets() const noexcept {
  for (ThreadContext* context = first(); context != nullptr; context = context->next) {
    context->tickets.discard();
  }
}

Totals ThreadContexts::totals() const noexcept {
  Totals totals;
  for (const ThreadContext* context = first(); context != nullptr; context = context->next) {
    context->counters.add_to(totals);
  }
  return totals;
}

}  // namespace reconq::detail
