// Starts the run of a key at any priority, from an entry that the caller has in hand. Lock-free.
#pragma once

#include <cstdint>

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// For a run that owes the scheduler nothing, but whose word is planned.
inline constexpr Ticket kPlannedRun = 1;

class Starter {
 public:
  Starter(QueueState& state, const QueueOptions& options) noexcept
      : state_(state), drop_delay_(options.pending_delay == PendingDelay::clear) {}

  [[nodiscard]] bool drops_delay() const noexcept { return drop_delay_; }

  /// False if the entry was stale. Either way it is used up.
  bool start(Call& call, KeyId id, Priority line, RunHandle& lease) const noexcept {
    return attempt(call, id, line, lease, nullptr) == Attempt::started;
  }

  enum class Attempt : std::uint8_t { started, stale, moved };
  /// With `vetted`, a key that has changed tenant starts only from that word, which must have been
  /// read under this pin. Otherwise it keeps its entry.
  [[gnu::always_inline]] Attempt attempt(Call& call, KeyId id, Priority line, RunHandle& lease,
                                         const KeyState* vetted) const noexcept {
    if (Slot* slot = state_.index.try_find(id)) [[likely]] {
      const KeyState word = slot->state();
      state_.plans.prefetch(word);  // The end of the run retires it.
      if (PlanStore::plainly_starts_from(word, line) &&
          slot->try_swap(word, PlanStore::relabelled(word, kPlainlyRunning))) [[likely]] {
        state_.record(call.seat, Step::started);
        lease = state_.keys.lease(id, 0);
        lease.ticket = word.planned() ? kPlannedRun : 0;
        return Attempt::started;
      }
      if (state_.timings && try_start_stamped(call, *slot, word, id, line, lease)) {
        return Attempt::started;
      }
    }
    return attempt_in_full(call, id, line, lease, vetted);
  }

 private:
  /// False if the key needs the general path.
  [[gnu::noinline]] bool try_start_stamped(Call& call, Slot& slot, KeyState word, KeyId id,
                                           Priority line, RunHandle& lease) const noexcept {
    const Nanos stamp = state_.plans.plain_stamp(word, line);
    if (stamp == 0 || !slot.try_swap(word, PlanStore::started_from_stamp(word))) return false;
    if (!PlanStore::has_tenant(word)) state_.plans.retire(call.guard, call.seat.dead_records, word);
    state_.record(call.seat, Step::started);
    state_.timings->run_started(id, stamp);
    lease = state_.keys.lease(id, 0);
    lease.ticket = kPlannedRun;
    return true;
  }

  [[gnu::noinline]] Attempt attempt_in_full(Call& call, KeyId id, Priority line, RunHandle& lease,
                                            const KeyState* vetted) const noexcept {
    bool planned = false;
    const PlanChange change = state_.replan<QueueState::Replan::at_least>(
        call, IdProbe(id), [&](const KeyPlan& plan, KeyState word) {
          planned = word.planned();
          const bool stays =
              plan.moved && vetted != nullptr && word != *vetted && plan.starts_from(line);
          return stays ? plan : plan.started(line, drop_delay_);
        });
    state_.record(call, change);
    if (!change.started()) return change.after.entries.has(line) ? Attempt::moved : Attempt::stale;
    if (change.before.ready_stamp != 0) state_.timings->run_started(id, change.before.ready_stamp);
    lease = state_.keys.lease(id, change.before.state.failures());
    lease.ticket = planned ? kPlannedRun : 0;
    return Attempt::started;
  }

  QueueState& state_;
  bool drop_delay_;
};

}  // namespace reconq::detail
