// What the end of one run does to its key's state. A CAS loop may ask many times, and gets the same
// delay for the same failure count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <reconq/result.hpp>

#include "queue/clock.hpp"
#include "queue/key_state.hpp"
#include "queue/limiter.hpp"
#include "queue/seats.hpp"

namespace reconq::detail {

class Ending {
 public:
  /// A null outcome leaves the failure count alone. A queue that is not `open` takes no new delay.
  Ending(const Outcome* outcome, bool open, const Clock& clock, Nanos forget_after,
         Limiter& limiter, Seat& seat) noexcept
      : outcome_(outcome),
        open_(open),
        clock_(clock),
        forget_after_(forget_after),
        now_(delays(outcome) ? clock.now() : 0),
        random_(delays(outcome) && outcome->jitter != 0
                    ? random_at(seat.random_seed, seat.random_draws++)
                    : 0),
        backoff_(limiter, now_) {}

  static bool delays(const Outcome* outcome) noexcept {
    using Kind = Outcome::Kind;
    return outcome != nullptr && (outcome->kind == Kind::retry || outcome->kind == Kind::after);
  }

  [[nodiscard]] std::optional<Priority> priority() const noexcept {
    return outcome_ == nullptr ? std::nullopt : outcome_->priority;
  }

  /// For a run that is not voided: whether of() will set a retry's delay.
  [[nodiscard]] bool backs_off(KeyState running) noexcept {
    return open_ && retries() && delay(running.failed()) > 0;
  }

  [[nodiscard, gnu::always_inline]] KeyState of(KeyState state) noexcept {
    if (outcome_ == nullptr || state.voided()) return plainly(state);
    if (retries()) {
      state = state.failed();
    } else if (!outcome_->keeps_failures) {
      state = state.forgotten();
    }
    if (!delays(outcome_) || !open_) return plainly(state);

    const Nanos wait = delay(state);
    if (wait <= 0) return state.ended().added();
    state = state.ended().delayed_until(clock_.scale().deadline(now_, wait));
    if (floor() > 0) state = state.pushed_back_to(clock_.scale().deadline(now_, floor()));
    return retries() ? state.as_backoff() : state;
  }

  /// Call before the change is committed, so that whoever sees the run end sees these too.
  void count(Counters& counters, KeyState before) const noexcept {
    if (!delays(outcome_) || before.voided()) return;
    if (retries()) counters.count(Event::retry);
    if (!open_) counters.count(Event::dropped_delay);
  }

 private:
  [[nodiscard]] bool retries() const noexcept {
    return outcome_ != nullptr && outcome_->kind == Outcome::Kind::retry;
  }
  [[nodiscard]] Nanos floor() const noexcept { return outcome_->not_before.nanoseconds().count(); }

  /// `state` has this run's failure counted.
  Nanos delay(KeyState state) noexcept {
    Nanos wait =
        retries() ? backoff_.delay(state.failures()) : outcome_->delay.nanoseconds().count();
    if (outcome_->jitter != 0) wait = jittered(wait, outcome_->jitter, random_);
    return std::max(wait, floor());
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
  Limiter::Draw backoff_;
};

}  // namespace reconq::detail
