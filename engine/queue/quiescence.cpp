#include "queue/quiescence.hpp"

namespace reconq::detail {
namespace {

struct Work {
  std::uint64_t entered;
  std::uint64_t left;

  Work(const QueueState& state, Quiet quiet) noexcept {
    const bool withheld = state.scheduler.withheld();
    const Totals totals = state.threads.totals();
    entered = totals.entered(Gauge::running) + (withheld ? 0 : totals.entered(Gauge::ready));
    left = totals.left(Gauge::running) + (withheld ? 0 : totals.left(Gauge::ready));
    if (quiet == Quiet::idle) {
      entered += totals.entered(Gauge::delayed);
      left += totals.left(Gauge::delayed);
    }
  }
  [[nodiscard]] bool may_be_none() const noexcept { return entered <= left; }
  friend bool operator==(const Work&, const Work&) = default;
};

}  // namespace

bool Quiescence::wait(Quiet quiet, const Atomic<Nanos>& deadline) noexcept {
  // seq_cst: pairs with recheck().
  waiters_.fetch_add(1, std::memory_order_seq_cst);
  state_.threads.wait_for_calls();

  bool reached = false;
  for (;;) {
    const EventCount::Wait wait(events_);
    // Pairs with the fence in wake_if_settled(): this sees its counts, or it sees this Wait.
    seam::full_fence();
    const Work work(state_, quiet);
    if (work.may_be_none()) {
      state_.threads.wait_for_calls();
      reached = work == Work(state_, quiet);
    }
    // seq_cst: pairs with the write before interrupt().
    const Nanos until = deadline.load(std::memory_order_seq_cst);
    if (reached || seam::now() >= until) break;
    if (!work.may_be_none()) wait.sleep(until);
  }
  // Relaxed: a stale count only costs a needless look.
  waiters_.fetch_sub(1, std::memory_order_relaxed);
  return reached;
}

void Quiescence::wake_if_settled() noexcept {
  // Of two threads that finish at once, the later to fence sees the counts of both.
  seam::full_fence();
  if (!Work(state_, Quiet::settled).may_be_none()) return;
  events_.notify_all();
  if (tells_loop_.load(std::memory_order_seq_cst)) state_.wakeup.signal_loop();
}

void Quiescence::tell_loop(bool tells) noexcept {
  // seq_cst: pairs with wake_if_settled() and recheck().
  if (tells_loop_.exchange(tells, std::memory_order_seq_cst) == tells) return;
  waiters_.fetch_add(tells ? 1 : UINT32_MAX, std::memory_order_seq_cst);
  state_.threads.wait_for_calls();
}

}  // namespace reconq::detail
