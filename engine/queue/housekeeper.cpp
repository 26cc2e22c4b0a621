#include "queue/housekeeper.hpp"

#include <algorithm>
#include <utility>

#include "base/start_thread.hpp"

namespace reconq::detail {
namespace {

using Activity = Doorbell::Activity;

// A queue that is never quiet still gets a thorough round this often.
constexpr Nanos kThoroughPeriod = 8 * tuning::kTidyPeriod;

}  // namespace

Housekeeper::Housekeeper(QueueState& state, Scheduler& scheduler, Quiescence& quiescence,
                         const QueueOptions& options)
    : state_(state),
      quiescence_(quiescence),
      on_thread_start_(options.on_thread_start),
      followed_(state.clock.manual()),
      timers_(state),
      tidier_(state, scheduler, timers_),
      last_thorough_round_(state.clock.now()) {
  if (followed_ != nullptr) followed_->attach(*this);
}

void Housekeeper::start() {
  if (state_.clock.manual() != nullptr || thread_.joinable()) return;
  thread_ = start_thread("reconq-timers", on_thread_start_, ThreadRole::housekeeper, 0,
                         [this] { run(); });
}

void Housekeeper::stop() noexcept {
  if (ManualTime* time = std::exchange(followed_, nullptr)) time->detach(*this);
  if (!thread_.joinable()) return;
  // seq_cst: pairs with the load in run(), which follows its Wait.
  stopping_.store(true, std::memory_order_seq_cst);
  state_.doorbell.bell.notify_all();
  thread_.join();
}

void Housekeeper::catch_up() noexcept {
  // A call that read the old time may be about to post a timer that is now due.
  state_.wait_for_calls();
  {
    const std::lock_guard lock(mutex_);
    next_repair_ = 0;
  }
  run_due();

  const std::lock_guard lock(mutex_);
  const Nanos now = state_.clock.now();
  plan_manual_round(now);
  while (tidier_.in_round()) turn(now, true);
}

void Housekeeper::on_timeout(std::function<void(Nanos)> handler) noexcept {
  const std::lock_guard lock(handler_mutex_);
  on_timeout_ = std::move(handler);
}

void Housekeeper::ring_alarms() noexcept {
  Doorbell& doorbell = state_.doorbell;
  if (std::min(doorbell.next_token.due(), doorbell.next_timeout.due()) == kForever) return;
  const Nanos now = state_.clock.now();
  if (doorbell.next_token.take(now)) state_.consumers.notify();
  if (doorbell.next_timeout.take(now)) {
    const std::lock_guard lock(handler_mutex_);
    if (on_timeout_) on_timeout_(now);
  }
}

void Housekeeper::run_due() noexcept {
  ring_alarms();
  const std::lock_guard lock(mutex_);
  const Nanos now = state_.clock.now();
  if (state_.clock.manual() == nullptr) plan_round(now);
  while (turn(now, true).more) {
  }
  // If there is a thread, its plans may be out of date.
  state_.doorbell.bell.notify();
}

void Housekeeper::run() noexcept {
  running_here_ = this;
  const TickScale& scale = state_.clock.scale();
  // While timers keep coming, look for them once a tick, so that posting one wakes nobody. A new
  // deadline is never before the next tick, and one that is rings the bell.
  bool streaming = false;
  for (;;) {
    ring_alarms();
    const EventCount::Wait wait(state_.doorbell.bell);
    if (stopping_.load(std::memory_order_seq_cst)) return;

    std::unique_lock lock(mutex_);
    const Nanos now = state_.clock.now();
    const Tick alarm = streaming ? scale.floor(now) + 1 : kNever;
    state_.doorbell.set_alarm(alarm);
    plan_round(now);
    const Timers::Turn done = turn(now, false);
    streaming = done.posted;
    if (done.more) continue;

    // The turn may have changed keys itself.
    plan_round(now);
    const Nanos wake = std::min(next_work(), scale.start_of(alarm));
    lock.unlock();
    wait.sleep(wake);
  }
}

Timers::Turn Housekeeper::turn(Nanos now, bool in_order) noexcept {
  repair(now);
  Timers::Turn done = timers_.turn(state_.clock.scale().floor(now), in_order);
  quiescence_.recheck();
  tidier_.step();
  done.more |= tidier_.in_round();
  return done;
}

void Housekeeper::repair(Nanos now) noexcept {
  // A walk in progress must end first, or steady failures would restart it for ever.
  if (now < next_repair_ || timers_.refilling()) return;
  const bool refill = state_.doorbell.unposted_timers.take();
  if (refill) timers_.refill();
  if (state_.relist() || refill) next_repair_ = saturating_add(now, tuning::kRepairPeriod);
}

void Housekeeper::plan_round(Nanos now) noexcept {
  if (tidier_.in_round()) return;
  if (now >= next_round_) {
    next_round_ = kForever;
    const bool busy = state_.doorbell.calm_down();
    const bool thorough = !busy || now - last_thorough_round_ >= kThoroughPeriod;
    if (thorough) last_thorough_round_ = now;
    tidier_.begin_round(thorough);
  } else if (next_round_ == kForever && state_.doorbell.activity() != Activity::none) {
    next_round_ = now + tuning::kTidyPeriod;
  }
}

// A test may advance once and then look, so the round cannot wait to see whether the queue is
// quiet.
void Housekeeper::plan_manual_round(Nanos now) noexcept {
  if (state_.doorbell.activity() == Activity::none) return;
  const bool thorough = now - last_thorough_round_ >= 2 * tuning::kTidyPeriod;
  if (thorough) {
    last_thorough_round_ = now;
    if (state_.doorbell.calm_down()) state_.doorbell.calm_down();
  }
  tidier_.begin_round(thorough);
}

Nanos Housekeeper::next_work() const noexcept {
  const bool broken =
      state_.doorbell.unlisted_keys.raised() || state_.doorbell.unposted_timers.raised();
  return std::min({state_.clock.scale().start_of(timers_.next_work()), next_round_,
                   state_.doorbell.next_token.due(), state_.doorbell.next_timeout.due(),
                   broken ? next_repair_ : kForever});
}

}  // namespace reconq::detail
