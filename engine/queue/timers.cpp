#include "queue/timers.hpp"

#include <span>

namespace reconq::detail {

class Timers::Host final : public WheelHost {
 public:
  Host(QueueState& state, Call& call, Tick now) noexcept : state_(state), call_(call), now_(now) {}

  void* allocate() noexcept override { return call_.guard.allocate(kChunkBytes); }
  void free(void* chunk) noexcept override { call_.guard.free(chunk, kChunkBytes); }

  void fire(std::span<const Timer> timers) noexcept override {
    for (const Timer& timer : timers) state_.index.prefetch(hash_of(timer.id));
    if (state_.timings) return fire_timed(timers);
    std::array<KeyId, kChunkTimers> ready;
    std::size_t count = 0;
    for (const Timer& timer : timers) {
      const auto step = [&](const auto& state) { return state.fired(timer.deadline); };
      const Change change =
          state_.index.update(call_.guard, IdProbe(timer.id), QueueState::unless_planned(step));
      if (change.before.planned()) [[unlikely]] {
        state_.transition(call_, timer.id, step);
        continue;
      }
      state_.record(call_, change);
      if (change.needs_entry()) ready[count++] = timer.id;
    }
    if (count != 0) state_.enlist(call_, {ready.data(), count}, Arrival::fresh);
  }

  // Each repair comes here again, so the timer fires even if memory never comes back.
  void dropped(const Timer& timer) noexcept override {
    if (timer.deadline <= now_) {
      fire({&timer, 1});
    } else {
      state_.doorbell.unposted_timers.raise();
    }
  }

 private:
  void fire_timed(std::span<const Timer> timers) noexcept {
    for (const Timer& timer : timers) {
      const auto step = [&](const KeyPlan& plan) { return plan.fired(timer.deadline); };
      const KeyPlan before = state_.transition(call_, timer.id, step).before;
      if (before.quiet_at == timer.deadline ||
          (before.state.delayed() && before.state.deadline() == timer.deadline)) {
        state_.timings->timer_fired(timer.deadline);
      }
    }
  }

  QueueState& state_;
  Call& call_;
  Tick now_;
};

Timers::Turn Timers::turn(Tick now, bool in_order) noexcept {
  Call call = state_.call();
  Host host(state_, call, now);

  Turn turn = file_posted(call, host);
  if (size() > tolerated_size_ && !refilling()) {
    tolerated_size_ =
        2 * state_.most_timers(state_.seats.totals()[Gauge::live]) + tuning::kGarbageSlack;
    if (size() > tolerated_size_) refill();
  }
  if (refilling()) refill_some(call, host);
  turn.more |= refilling();
  if (turn.more && in_order) return turn;

  if (refilling()) wheels_[1 - current_].advance(now, tuning::kTimersPerTurn, host);
  turn.more |= wheels_[current_].advance(now, tuning::kTimersPerTurn, host);
  return turn;
}

Timers::Turn Timers::file_posted(Call& call, Host& host) noexcept {
  Turn turn;
  std::array<std::uint64_t, 256> words;
  state_.seats.for_each([&](Seat& seat) {
    for (std::size_t filed = 0; filed < tuning::kTimersPerTurn;) {
      const std::size_t count = seat.timers.pop(call.guard, words).count;
      if (count == 0) return;
      turn.posted = true;
      for (std::size_t i = 0; i < count; i += 2) {
        wheels_[current_].insert({words[i], words[i + 1]}, host);
      }
      filed += count / 2;
    }
    turn.more = true;
  });
  return turn;
}

void Timers::refill() noexcept {
  if (!refilling()) {
    Call call = state_.call();
    Host host(state_, call, 0);
    wheels_[1 - current_].reset(wheels_[current_].now(), host);
    current_ = 1 - current_;
  }
  cursor_ = 0;
}

// A deadline that is set after the walk has passed its key is posted as usual, to the new wheel.
void Timers::refill_some(Call& call, Host& host) noexcept {
  for (int segment = 0; segment < 16 && refilling(); ++segment) {
    cursor_ = state_.visit(call, cursor_, [&](KeyId id, const KeyPlan& plan) {
      for (const Tick deadline : {plan.state.deadline(), plan.quiet_at}) {
        if (has_timer(deadline)) wheels_[current_].insert({id, deadline}, host);
      }
    });
  }
  if (!refilling()) wheels_[1 - current_].reset(0, host);
}

}  // namespace reconq::detail
