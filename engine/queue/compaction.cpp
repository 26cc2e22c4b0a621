#include "queue/compaction.hpp"

#include <algorithm>

namespace reconq::detail {
namespace {

class StaleSieve final : public ReadyList::Sieve {
 public:
  StaleSieve(QueueState& state, Call& call, Priority line) noexcept
      : state_(state), call_(call), line_(line) {}

  bool keep(KeyId id) noexcept override { return state_.keep_entry(call_, id, line_); }

  void moved(KeyId id, bool shelved) noexcept override {
    if (shelved) {
      // A consumer may have found the lane empty while the key was in hand.
      state_.consumers.notify();
    } else {
      state_.unlist(call_, {&id, 1}, line_);
    }
  }

 private:
  QueueState& state_;
  Call& call_;
  Priority line_;
};

bool stale_outnumber_ready(const QueueState& state, std::int64_t times) noexcept {
  const Totals totals = state.seats.totals();
  return totals[Gauge::stale] >= times * totals[Gauge::ready] + tuning::kCancelledSlack;
}

/// Goes on with each priority's pass, and begins one if `wanted()`. False if a thread is in the
/// way.
bool compact(QueueState& state, Call& call, const auto& wanted) noexcept {
  bool done = true;
  for (const Priority line : kHighestFirst) {
    ReadyList& list = state.ready[line];
    if (!list.compacting() && (list.unused() || !wanted())) continue;
    StaleSieve sieve(state, call, line);
    done &= list.compact(call.guard, sieve);
  }
  return done;
}

}  // namespace

void pay_for_stale_entry(QueueState& state, Call& call, std::uint64_t count) noexcept {
  const auto due = [&] {
    return count % tuning::kCompactStep == 0 && stale_outnumber_ready(state, 1);
  };
  if (!compact(state, call, due)) state.doorbell.skipped_compaction.raise();
}

bool compact_backlog(QueueState& state, bool begin) noexcept {
  if (!stale_outnumber_ready(state, 2)) return false;
  Call call = state.call();
  if (compact(state, call, [begin] { return begin; })) {
    return std::ranges::any_of(state.ready, &ReadyList::compacting);
  }
  // Some call is in the way. Ask for another round, and do not wait for it.
  state.doorbell.skipped_compaction.raise();
  state.doorbell.note_change();
  return false;
}

}  // namespace reconq::detail
