// What a queue keeps for each thread that calls it. A context is made on a thread's first call,
// passes to a later thread with its number, and lives as long as the queue.
//
// A call holds its context through a Guard. If the context is in use, because the user's code has
// called the queue from inside a call or housekeeping has borrowed it, the thread gets another one.
// That is lock-free. Only a thread for which none can be allocated waits, for the spare context,
// which is what lets a claim end when memory has run out.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/lazy.hpp"
#include "base/mapped_array.hpp"
#include "base/thread_index.hpp"
#include "index/index.hpp"
#include "memory/pin.hpp"
#include "queue/counters.hpp"
#include "queue/key_bound.hpp"
#include "queue/timings.hpp"
#include "scheduler/scheduler.hpp"
#include "timer/timer_inbox.hpp"

namespace reconq::detail {

/// For the holder of its Guard alone, except that anyone may read the pin and the counts.
struct alignas(kCacheLine) ThreadContext {
  ThreadContext(Index& key_index, Index& error_index, Scheduler& queue_scheduler,
                TicketCounter& ticket_counter, std::uint32_t thread_number, std::uint64_t seed,
                bool measures_times);

  Pin pin;
  Tickets tickets;
  SlabCache slabs;
  // Freeing a key's record lets go of its tenant and its error, so those clients must go last.
  IndexClient errors;
  IndexClient tenants;
  IndexClient keys;
  SchedulerClient scheduler;
  Counters counters;
  KeyBound::Client bound;
  TimerInbox inbox;
  Lazy<ThreadTimes> times;

  const std::uint32_t number;  // Its thread's, or 0 for the spare.
  const std::uint64_t random_seed;
  std::uint64_t random_draws = 0;
  std::uint8_t yields_left = 0;

  ThreadContext* alternate = nullptr;  // The thread's next, for when this one is in use.
  ThreadContext* next = nullptr;       // Of all. Fixed before the context is published.
  std::uint64_t swept_at = 0;          // The sweeper's own: the pin's count when it last came.
};

class ThreadContexts {
 public:
  ThreadContexts(Index& keys, Index& errors, Scheduler& scheduler, bool measures_times);
  ThreadContexts(const ThreadContexts&) = delete;
  ThreadContexts& operator=(const ThreadContexts&) = delete;
  ~ThreadContexts();

  /// Pins one of this thread's contexts.
  [[gnu::always_inline]] ThreadContext& enter() noexcept {
    auto* context = static_cast<ThreadContext*>(shortcut_.context_for(seed_));
    return context != nullptr && context->pin.try_enter() ? *context : enter_without_shortcut();
  }

  [[nodiscard]] ThreadContext* first() const noexcept {
    // seq_cst: pairs with make(), and a context that this misses has not been pinned yet.
    return first_.load(std::memory_order_seq_cst);
  }

  /// Waits until each call of another thread that is now in progress has ended and is visible.
  /// Calls that begin later see all that this thread has written.
  void wait_for_calls() const noexcept;
  /// Whether wait_for_calls() would have nothing to wait for. It does not wait.
  [[nodiscard]] bool no_calls() const noexcept;

  [[nodiscard]] Totals totals() const noexcept;

  /// Each add that follows gets a ticket that the counter has yet to reach.
  void discard_tickets() const noexcept;

  alignas(kCacheLine) TicketCounter ticket_counter{0};

 private:
  [[nodiscard]] ThreadContext* first_of(std::uint32_t thread) const noexcept {
    // Relaxed: only the holder of this number wrote it, and thread_index.cpp orders its holders.
    return by_thread_[thread].load(std::memory_order_relaxed);
  }
  [[gnu::noinline]] ThreadContext& enter_without_shortcut() noexcept;
  [[gnu::noinline]] ThreadContext& enter_another() noexcept;
  ThreadContext& make(std::uint32_t thread);
  /// Calls `visitor(pin, count)` for each such call.
  void for_each_call(const auto& visitor) const noexcept;

  alignas(kCacheLine) MappedArray<ThreadContext*, tuning::kMaxThreads> by_thread_;  // Not for 0.
  // Each copy of reconq in a process numbers threads in its own way. The dynamic linker merges the
  // copies' templates, so even a queue that never leaves its shared object may be called through
  // two copies. It keeps to the numbers of the one that made it.
  std::uint32_t (*const numbering_)() noexcept = &acquire_thread_index;
  Index& keys_;
  Index& errors_;
  Scheduler& scheduler_;
  const std::uint64_t seed_;  // Random and odd, so it also tells this queue from all others.
  const LocalsShortcut shortcut_;
  const bool measures_times_;
  Atomic<ThreadContext*> first_{nullptr};
  ThreadContext& spare_;
};

/// One call into the queue.
class Guard {
 public:
  [[gnu::always_inline]] explicit Guard(ThreadContexts& contexts) noexcept
      : thread(contexts.enter()) {}
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  [[gnu::always_inline]] ~Guard() { thread.pin.leave(); }

  ThreadContext& thread;
};

}  // namespace reconq::detail
