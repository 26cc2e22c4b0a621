#include "queue/timers.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

namespace reconq::detail {

class Timers::Host final : public WheelHost {
 public:
  Host(Timers& timers, ThreadContext& context, Tick now) noexcept
      : WheelHost(context.slabs),
        thread(context),
        timers_(timers),
        state_(timers.state_),
        now_(now) {}

  void insert(const Timer& timer) noexcept {
    if (!has_timer(timer.deadline())) return;
    std::unique_ptr<Wheel>& wheel = timers_.wheels_[timer.priority()];
    if (!wheel) wheel.reset(new (std::nothrow) Wheel(timers_.now_));
    if (!wheel) return dropped(timer);
    wheel->insert(timer, *this);
  }

  [[gnu::flatten]] void fire(std::span<const Timer> timers) noexcept override {
    // Fire nothing while shutdown holds the delays. Engine::hand_over() clears holds_delays()
    // before it drops them, and withheld() covers that gap.
    if (state_.phase() != Phase::open && (state_.holds_delays() || state_.scheduler.withheld())) {
      return;
    }
    const RecordStore& records = state_.index.records;
    for (const Timer& timer : timers) records.at(timer.record()).prefetch();
    state_.scheduler.lanes().yield_to_others(thread.scheduler.cursor, timers.front().priority());
    Timings* timings = state_.timings.get();
    std::size_t readied = 0;
    for (const Timer& timer : timers) {
      thread.keys.hazards.record.protect(timer.record());
      const Change change = fire_one(timer, records.at(timer.record()));
      if (change.after == change.before) continue;
      readied += change.after.ready() ? 1U : 0U;
      if (timings != nullptr && change.after.dirty()) {
        const Nanos due = state_.clock.scale().start_of(timer.deadline());
        timings->lateness.count(state_.clock.now() - due);
      }
    }
    state_.wakeup.consumers.notify(readied);
  }

  // The wheel had no memory for this timer. Refills keep retrying it, so it fires once it is due,
  // even if memory never returns.
  void dropped(const Timer& timer) noexcept override {
    if (timer.deadline() <= now_) {
      fire({&timer, 1});
    } else {
      state_.wakeup.missing_timers.raise();
    }
  }

  ThreadContext& thread;

 private:
  [[gnu::always_inline]] Change fire_one(const Timer& timer, Record record) noexcept {
    if (timer.kind() == Timer::Kind::debounce) return end_debounce(timer, record);
    const auto step = [due = timer.deadline()](KeyState state) RECONQ_INLINE {
      return state.deadline() == due && !state.unpublished() ? state.fired() : state;
    };
    const KeyState state = record.load();
    Change change{record, state.known_as(KeyState::Usual::delayed), {}};
    const bool done = state.is(KeyState::Usual::delayed) && state_.try_update(thread, change, step);
    return done ? change : state_.update(thread, record, step);
  }

  [[gnu::noinline]] Change end_debounce(const Timer& timer, Record record) noexcept {
    Tick end = 0;
    const Change change = state_.update(thread, record, [&](KeyState state) {
      end = state.debouncing() && !state.unpublished() ? state_.times.debounce_end(record) : 0;
      return end != 0 && end <= timer.deadline() ? state.added() : state;
    });
    if (end > timer.deadline())
      insert({timer.record(), end, timer.kind(), change.before.run_priority()});
    return change;
  }

  Timers& timers_;
  QueueState& state_;
  Tick now_;
};

bool Timers::turn(Tick now, bool in_order, std::size_t most) noexcept {
  const Guard guard(state_.threads);
  Host host(*this, guard.thread, now);

  bool more = file_posted(host, most);
  if (size() > tolerated_size_ && !refilling_) {
    tolerated_size_ = 2 * most_valid() + tuning::kGarbageSlack;
    if (size() > tolerated_size_) refill();
  }
  if (refilling_) refill_some(host, most);
  more |= refilling_;
  if (more && in_order) return true;

  // To keep deadline order exact across wheels, advance only to the next tick that has work.
  const auto exists = [](const auto& wheel) { return wheel != nullptr; };
  const bool stepwise = in_order && std::ranges::count_if(wheels_, exists) > 1;
  const Tick target = stepwise ? std::min(now, std::max(next_work(), now_)) : now;
  bool behind = false;
  for (const Priority priority : kHighestFirst) {
    for (Wheels* wheels : {&old_wheels_, &wheels_}) {
      Wheel* wheel = (*wheels)[priority].get();
      if (wheel != nullptr) behind |= wheel->advance(target, most, host);
    }
  }
  if (!behind) now_ = std::max(now_, target);
  return more || behind || next_work() <= now;
}

bool Timers::file_posted(Host& host, std::size_t most) noexcept {
  std::array<Timer, tuning::pick(256U, 2U)> timers;
  for (std::size_t filed = 0; filed < most;) {
    const std::size_t count = state_.inboxes.take(timers);
    if (count == 0) return false;
    for (const Timer& timer : std::span(timers).first(count)) host.insert(timer);
    filed += count;
  }
  return true;
}

std::int64_t Timers::size() const noexcept {
  std::size_t timers = 0;
  for (const auto& wheel : wheels_) timers += wheel ? wheel->size() : 0;
  return static_cast<std::int64_t>(timers);
}

std::int64_t Timers::most_valid() const noexcept {
  return state_.threads.totals()[Gauge::live] * (state_.transitions.debounces() ? 2 : 1);
}

Tick Timers::next_work() const noexcept {
  Tick next = kNever;
  for (const auto& wheel : wheels_) next = std::min(next, wheel ? wheel->next_work() : kNever);
  return next;
}

Tick Timers::next_due_work() const noexcept {
  Tick next = kNever;
  for (const auto& wheel : wheels_) next = std::min(next, wheel ? wheel->next_due_work() : kNever);
  return next;
}

void Timers::refill() noexcept {
  if (!std::exchange(refilling_, true)) std::swap(wheels_, old_wheels_);
  walking_ = true;
  cursor_ = 0;
}

void Timers::refill_if_stale(std::int64_t tolerated) noexcept {
  if (!refilling_ && size() > tolerated && size() > most_valid() + tolerated) refill();
}

// A deadline that is set after the walk has passed its key is posted as usual, to the new wheels.
void Timers::refill_some(Host& host, std::size_t most) noexcept {
  for (std::size_t seen = 0; seen < most && walking_; seen += tuning::kWalkBatch) {
    state_.visit(host.thread, cursor_, [&](KeyId, const Index::Lookup& key) {
      const Handle record = key.record.handle();
      const KeyState state = key.state;
      const Tick debounce_end = state.debouncing() ? state_.times.debounce_end(key.record) : 0;
      host.insert({record, state.deadline(), Timer::Kind::deadline, state.priority()});
      host.insert({record, debounce_end, Timer::Kind::debounce, state.run_priority()});
    });
    walking_ = cursor_ != 0;
  }
  if (walking_) return;
  for (std::unique_ptr<Wheel>& wheel : old_wheels_) {
    if (wheel && !wheel->clear(state_.slabs, 64 * most)) return;
    wheel = nullptr;
  }
  refilling_ = false;
}

}  // namespace reconq::detail
