#include "queue/compaction.hpp"

namespace reconq::detail {
namespace {

class StaleSieve final : public ReadyList::Sieve {
 public:
  StaleSieve(QueueState& state, Call& call) noexcept : state_(state), call_(call) {}

  bool keep(KeyId id) noexcept override {
    return state_.transition(call_, id, &KeyState::without_stale_entry).after.listed();
  }

  void moved(KeyId id, bool shelved) noexcept override {
    if (shelved) {
      // A consumer may have found the lane empty while the key was in hand.
      state_.consumers.notify();
    } else {
      state_.unlist(call_, {&id, 1});
    }
  }

 private:
  QueueState& state_;
  Call& call_;
};

bool stale_outnumber_ready(const QueueState& state, std::int64_t times) noexcept {
  const Totals totals = state.seats.totals();
  return totals[Gauge::stale] >= times * totals[Gauge::ready] + tuning::kCancelledSlack;
}

}  // namespace

void compact_after_cancel(QueueState& state, Call& call, std::uint64_t cancels) noexcept {
  if (state.ready.compacting() ||
      (cancels % tuning::kCompactStep == 0 && stale_outnumber_ready(state, 1))) {
    StaleSieve sieve(state, call);
    if (!state.ready.compact(call.guard, sieve)) state.doorbell.skipped_compaction.raise();
  }
}

bool compact_backlog(QueueState& state) noexcept {
  if (!stale_outnumber_ready(state, 2)) return false;
  Call call = state.call();
  StaleSieve sieve(state, call);
  if (state.ready.compact(call.guard, sieve)) return state.ready.compacting();
  // Some call is in the way. Ask for another round, and do not wait for it.
  state.doorbell.skipped_compaction.raise();
  state.doorbell.note_change();
  return false;
}

}  // namespace reconq::detail
