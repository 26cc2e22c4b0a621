// What the end of one run does to its key's state. A CAS loop may ask many times, and gets the same
// delay for the same failure count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>

#include <reconq/result.hpp>

#include "base/clock.hpp"
#include "index/key_state.hpp"
#include "queue/seats.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail {

class Ending {
 public:
  /// A null outcome leaves the failure count alone. A queue that is not `open` takes no new delay.
  /// What a custom backoff throws goes to `error`.
  Ending(const Outcome* outcome, bool open, const Clock& clock, Nanos forget_after,
         Limiter& limiter, Seat& seat, std::exception_ptr& error) noexcept
      : outcome_(outcome),
        open_(open),
        clock_(clock),
        forget_after_(forget_after),
        now_(delays(outcome) ? clock.now() : 0),
        random_(delays(outcome) && outcome->jitter != 0
                    ? random_at(seat.random_seed, seat.random_draws++)
                    : 0),
        floor_(delays(outcome) && outcome->not_before > Duration() ? spread_floor(limiter) : 0),
        backoff_(limiter, now_, &error) {}

  static bool delays(const Outcome* outcome) noexcept {
    using Kind = Outcome::Kind;
    return outcome != nullptr && (outcome->kind == Kind::retry || outcome->kind == Kind::after);
  }

  [[nodiscard]] std::optional<Priority> priority() const noexcept {
    return outcome_ == nullptr ? std::nullopt : outcome_->priority;
  }

  /// A failure before this tick is not counted, and is retried then. See KeyPlan::backoff_end.
  void set_backoff_end(Tick tick) noexcept {
    backoff_left_ = tick != 0 && retries() ? clock_.scale().time_until(tick, now_) : 0;
  }
  [[nodiscard]] bool counts_failure() const noexcept { return retries() && backoff_left_ == 0; }

  /// For a run that is not voided, as is the next: when the retry that of() sets is due, or 0.
  [[nodiscard]] Tick retry_tick(KeyState running) noexcept {
    const Nanos wait = open_ && retries() ? delay(running.failed()) : 0;
    return wait > 0 ? clock_.scale().deadline(now_, wait) : 0;
  }
  [[nodiscard]] bool requeues_at_once(KeyState running) noexcept {
    return open_ && delays(outcome_) && delay(running.failed()) <= 0;
  }

  [[nodiscard, gnu::always_inline]] KeyState of(KeyState state) noexcept {
    if (outcome_ == nullptr || state.voided()) return plainly(state);
    if (retries()) {
      if (counts_failure()) state = state.failed();
    } else if (!outcome_->keeps_failures) {
      state = state.forgotten();
    }
    if (!delays(outcome_) || !open_) return plainly(state);

    const Nanos wait = delay(state);
    if (wait <= 0) return state.ended().added();
    state = state.ended().delayed_until(clock_.scale().deadline(now_, wait));
    if (floor_ > 0) state = state.pushed_back_to(clock_.scale().deadline(now_, floor_));
    return retries() ? state.as_backoff() : state;
  }

  /// Call before the change is committed, so that whoever sees the run end sees these too.
  void count(Counters& counters, KeyState before) const noexcept {
    if (!delays(outcome_) || before.voided()) return;
    if (counts_failure()) counters.count(Event::retry);
    if (!open_) counters.count(Event::dropped_delay);
  }

 private:
  [[nodiscard]] bool retries() const noexcept {
    return outcome_ != nullptr && outcome_->kind == Outcome::Kind::retry;
  }

  [[gnu::noinline]] Nanos spread_floor(Limiter& limiter) const noexcept {
    const Nanos floor = outcome_->not_before.nanoseconds().count();
    return std::max(jittered_up(floor, outcome_->jitter, random_),
                    retries() ? limiter.spread(floor) : floor);
  }

  /// `state` has this run's failure counted.
  Nanos delay(KeyState state) noexcept {
    if (backoff_left_ != 0) return std::max(backoff_left_, floor_);
    Nanos wait =
        retries() ? backoff_.delay(state.failures()) : outcome_->delay.nanoseconds().count();
    if (outcome_->jitter != 0) wait = jittered(wait, outcome_->jitter, random_);
    return std::max(wait, floor_);
  }

  [[nodiscard]] KeyState plainly(KeyState state) const noexcept {
    state = state.ended();
    if (forget_after_ == kForever || !state.only_failures()) return state;
    return state.expiring_at(clock_.scale().deadline(clock_.now(), forget_after_));
  }

  const Outcome* outcome_;
  bool open_;
  const Clock& clock_;
  Nanos forget_after_;
  Nanos now_;
  std::uint64_t random_;
  Nanos floor_;
  Nanos backoff_left_ = 0;
  Limiter::Draw backoff_;
};

}  // namespace reconq::detail
