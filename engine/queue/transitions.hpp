// What an add and the end of a run do to a key: the policy of docs/scheduling.md.
//
// Each function takes a state and returns the next, so a CAS loop may call it many times. Its only
// side effect is on the record's KeyTimes.
#pragma once

#include <algorithm>
#include <cstdint>

#include <reconq/key_info.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>

#include "base/clock.hpp"
#include "queue/key_times.hpp"
#include "queue/run_delay.hpp"

namespace reconq::detail {

struct AddRequest {
  const AddOptions& options;
  /// Zero or less for an add with no delay.
  Nanos delay = 0;
  /// Whether the queue debounces.
  bool debounced = false;
  /// Only for add_rate_limited.
  Limiter::Draw* backoff = nullptr;
  /// Needed only with a delay, a backoff or a debounce.
  Nanos now = 0;
  /// Set only by restore(), which also copies the key's priority, tenant and reasons to `options`.
  const KeyInfo* restored = nullptr;

  [[nodiscard]] bool is_at_once() const noexcept { return delay <= 0 && backoff == nullptr; }
  /// An informer's target may forward resync options with a delay or other options added. Those
  /// take precedence, and the add is then not a resync.
  [[nodiscard]] bool is_resync() const noexcept {
    return options.resync && is_at_once() && options.deadline == Deadline::earliest &&
           !options.reset_backoff && !options.supersede;
  }
};

struct Decision {
  KeyState next;
  bool merged = false;  ///< For an add: its run or delay was already owed.
  bool counted_failure = false;
};

class Transitions {
 public:
  Transitions(const QueueOptions& options, const Clock& clock, const KeyTimes& times) noexcept
      : clock_(clock),
        times_(times),
        quiet_(options.debounce.quiet.nanoseconds().count()),
        max_wait_(options.debounce.max_wait.nanoseconds().count()),
        forget_after_(options.forget_after.nanoseconds().count()),
        waits_(options.during_backoff == DuringBackoff::wait) {
    if (max_wait_ == 0) max_wait_ = quiet_ > kForever / 10 ? kForever : quiet_ * 10;
  }

  [[nodiscard]] bool debounces() const noexcept { return quiet_ != 0; }

  /// Throws what a custom backoff throws.
  template <bool Restores>
  [[nodiscard, gnu::always_inline]] Decision add(Record record, const KeyState before,
                                                 const AddRequest& request) const {
    const AddOptions& options = request.options;
    const bool resync = request.is_resync();
    KeyState state = before.with_reasons(options.reasons);
    if (resync && (before.awaited() || before.backing_off())) return {state, true};

    state = state.lifted();
    const Priority asked = options.priority.value_or(Priority::normal);
    if (!state.live() || (options.priority && !resync && asked > state.priority())) {
      state = state.with_priority(asked);
    }
    if constexpr (Restores) return restore(before, state, request);
    if (resync) state = state.as_resync();
    if (options.supersede && state.running()) state = state.superseded();
    if (options.reset_backoff) {
      if (request.is_at_once() && state.backing_off()) state = state.without_delay();
      state = state.forgotten().as_plain_delay();
    }
    if (waits_ && state.backing_off()) return {state, true};

    Decision decision = schedule(record, before, state, request);
    if (options.reset_backoff && request.is_at_once()) decision.next = decision.next.as_urgent();
    return decision;
  }

  /// Computes the state after a run. A null `outcome` leaves the failure count alone. `delay` is
  /// set if the outcome asks for one, and `has_text` if it has an error text. A queue that is not
  /// `open` accepts no new delay.
  [[nodiscard, gnu::always_inline]] Decision finish(Record record, KeyState state, RunId run,
                                                    const Outcome* outcome, bool has_text,
                                                    RunDelay* delay, bool open) const noexcept {
    state = state.with_outage(delay != nullptr && delay->for_outage);
    if (state.run_superseded() && (state.awaited() || state.delayed())) {
      state = state.with_reasons(state.run_reasons().value_or(run.reasons()));
    }
    if (outcome == nullptr || state.run_cancelled()) return {ended(state)};
    state = state.with_error(has_text || (state.has_error() && !outcome->succeeds()));
    if (outcome->priority) {
      const bool keeps_higher = state.awaited() && !state.resync();
      state = state.with_priority(keeps_higher ? std::max(state.priority(), *outcome->priority)
                                               : *outcome->priority);
    }
    const bool retries = delay != nullptr && delay->is_retry();
    if (!retries && !outcome->keeps_failures) state = state.forgotten();
    if (delay == nullptr) return {ended(state)};
    if (retries || outcome->keeps_failures) state = state.with_reasons(run.reasons());

    const Nanos left = retries ? backoff_left(record, state, delay->now) : 0;
    const bool counts = retries && left == 0;
    if (counts) state = state.failed();
    if (!open) return {ended(state), false, counts};

    const Nanos wait = left != 0 ? std::max(left, delay->floor()) : delay->after(state.failures());
    if (wait <= 0) return {state.lifted().ended().added(), false, counts};
    const Tick due = clock_.scale().deadline(delay->now, wait);
    if (retries) state = left_to_retry(state, state.resync());
    if (counts) state = times_.set_backoff_end(record, state, due);
    state = state.ended().delayed_until(due);
    if (delay->floor() > 0) {
      state = state.pushed_back_to(clock_.scale().deadline(delay->now, delay->floor()));
    }
    return {retries ? state.as_backoff() : state, false, counts};
  }

  /// Returns what is left of the last counted failure's backoff, under a retry limit. A failure
  /// within that time is not counted, and is retried when it ends.
  [[nodiscard]] Nanos backoff_left(Record record, KeyState state, Nanos now) const noexcept {
    const Tick end = times_.backoff_end(record, state);
    return end == 0 ? 0 : clock_.scale().time_until(end, now);
  }

 private:
  [[nodiscard, gnu::noinline]] Decision restore(KeyState before, KeyState state,
                                                const AddRequest& request) const noexcept {
    const KeyInfo& info = *request.restored;
    if (info.failures > state.failures()) state = state.with_failures(info.failures);
    if (!info.last_error.empty()) state = state.with_error(true);
    if (info.state == KeyPhase::failed) {
      return {before.live() ? state : expiring(state), before.live()};
    }

    const Nanos due = info.due ? info.due->time_since_epoch().count() : 0;
    const bool waits = due > request.now;
    const bool runs_now =
        !waits || info.state == KeyPhase::running || info.state == KeyPhase::ready;
    if (runs_now) state = state.added();
    if (waits) state = state.delayed_until(clock_.scale().deadline(request.now, due - request.now));
    if (waits && info.state == KeyPhase::backing_off) state = state.as_backoff();
    return {state, runs_now ? before.dirty() : before.delayed()};
  }

  /// The second half of add(): makes the key dirty, delayed or debouncing.
  [[gnu::always_inline]] Decision schedule(Record record, KeyState before, KeyState state,
                                           const AddRequest& request) const {
    const Deadline rule = request.options.deadline;
    Nanos delay = request.delay;
    bool counts = false;
    if (request.backoff != nullptr) {
      delay = backoff_left(record, state, request.now);
      counts = delay == 0;
      if (counts) state = state.failed();
      if (counts) delay = request.backoff->delay(state.failures());
    }

    if (delay > 0) {
      const Tick due = clock_.scale().deadline(request.now, delay);
      if (request.backoff != nullptr) state = left_to_retry(state, before.resync());
      if (counts) state = times_.set_backoff_end(record, state, due);
      if (rule == Deadline::replace) state = state.without_delay();
      state = rule == Deadline::latest ? state.pushed_back_to(due) : state.delayed_until(due);
      return {request.backoff != nullptr ? state.as_backoff() : state, before.delayed(), counts};
    }

    if (rule == Deadline::latest && state.delayed()) return {state, true, counts};
    if (rule == Deadline::replace) state = state.without_delay();
    if (request.debounced && request.backoff == nullptr && !state.dirty()) [[unlikely]] {
      times_.debounce(record, state, clock_.scale().deadline(request.now, quiet_),
                      clock_.scale().deadline(request.now, max_wait_));
      return {state.debounced(), state.debouncing()};
    }
    return {state.added(), state.dirty(), counts};
  }

  /// Drops the pending delay or run that the coming retry replaces. A ready key stays ready.
  [[nodiscard]] KeyState left_to_retry(KeyState state, bool only_resync) const noexcept {
    if (waits_) state = state.without_delay();
    const bool takes_adds = only_resync || (waits_ && !state.urgent());
    return takes_adds && !state.ready() ? state.without_awaited_run() : state;
  }

  [[nodiscard, gnu::always_inline]] KeyState ended(KeyState state) const noexcept {
    return expiring(state.ended().cleaned_if_idle());
  }

  /// If only a failure count is left of the key, sets the deadline for forgetting it.
  [[nodiscard, gnu::always_inline]] KeyState expiring(KeyState state) const noexcept {
    if (state.only_failures() && forget_after_ != kForever) [[unlikely]] {
      return state.forgotten_at(clock_.scale().deadline(clock_.now(), forget_after_));
    }
    return state;
  }

  const Clock& clock_;
  const KeyTimes& times_;
  Nanos quiet_;
  Nanos max_wait_;
  Nanos forget_after_;
  bool waits_;
};

}  // namespace reconq::detail
