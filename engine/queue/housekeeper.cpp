#include "queue/housekeeper.hpp"

#include <algorithm>
#include <utility>

#include "base/start_thread.hpp"
#include "queue/repair.hpp"

namespace reconq::detail {
namespace {

using Activity = Wakeup::Activity;

// A queue that is never quiet still gets a thorough round this often.
constexpr Nanos kThoroughPeriod = 8 * tuning::kSweepPeriod;

/// For the pauses in a long job. The kernel may have put the worker that a timer woke on this core,
/// where it would wait milliseconds for the time slice to end. On a busy core, the housekeeper
/// still keeps as much time as it gives away.
void share_core(Nanos& next_yield) noexcept {
  const Nanos before = seam::now();
  if (before < next_yield) return;
  seam::yield();
  const Nanos after = seam::now();
  next_yield = after + (after - before);
}

}  // namespace

Housekeeper::Housekeeper(QueueState& state, Quiescence& quiescence, ReadyAges& ready_ages,
                         const QueueOptions& options)
    : state_(state),
      quiescence_(quiescence),
      ready_ages_(ready_ages),
      on_thread_start_(options.on_thread_start),
      followed_(state.clock.manual()),
      timers_(state),
      sweeper_(state, timers_),
      last_thorough_round_(state.clock.now()),
      last_advance_(last_thorough_round_) {
  if (followed_ == nullptr) return;
  state.wakeup.bell.set_has_housekeeper(true);
  followed_->attach(*this);
}

void Housekeeper::start() {
  Bell& bell = state_.wakeup.bell;
  if (bell.has_housekeeper()) return;
  // Set this first, so that the new thread misses no ring of the bell.
  bell.set_has_housekeeper(true);
  try {
    thread_ = start_thread("reconq-timers", on_thread_start_, ThreadRole::housekeeper, 0,
                           [this] { run(); });
  } catch (...) {
    bell.set_has_housekeeper(false);
    throw;
  }
  state_.slabs.spare().serve_with(bell);
}

void Housekeeper::stop() noexcept {
  if (ManualTime* time = std::exchange(followed_, nullptr)) time->detach(*this);
  if (!thread_.joinable()) return;
  // seq_cst: pairs with the load in run(), which follows its Wait.
  stopping_.store(true, std::memory_order_seq_cst);
  state_.wakeup.bell.housekeeper.notify_all();
  thread_.join();
}

bool Housekeeper::is_at_rest() noexcept {
  const std::lock_guard lock(mutex_);
  return !sweeper_.in_round() && state_.wakeup.activity() == Activity::none;
}

void Housekeeper::on_timeout(std::function<void(Nanos)> handler) noexcept {
  const std::lock_guard lock(handler_mutex_);
  on_timeout_ = std::move(handler);
}

void Housekeeper::run() noexcept {
  running_here_ = this;
  const TickScale& scale = state_.clock.scale();
  for (Nanos next_yield = 0;;) {
    ring_alarms();
    const EventCount::Wait wait(state_.wakeup.bell.housekeeper);
    if (stopping_.load(std::memory_order_seq_cst)) return;

    std::unique_lock lock(mutex_);
    const Nanos now = state_.clock.now();
    // A timer posted during this iteration rings the bell only if it is due before `early_look`.
    const Tick early_look = scale.deadline(now, tuning::kTimerLookPeriod);
    state_.wakeup.set_next_look(early_look);
    plan_round(now);
    const bool more = turn(now, false);
    sweeper_.step();
    if (more || sweeper_.in_round()) {
      // During a refill, the old wheels have timers that next_due() does not know of.
      if (!timers_.refilling()) prepare_memory(next_due());
      lock.unlock();
      share_core(next_yield);
      continue;
    }

    // Firing timers may have changed keys, which calls for a round.
    plan_round(now);
    const Nanos due = next_due();
    Nanos wake = std::min(due, next_round_);
    lock.unlock();
    // While this thread sleeps, only an earlier timer or a large backlog of them rings the bell.
    state_.wakeup.set_next_look(
        wake == kForever ? kNever : scale.deadline(now, std::max<Nanos>(wake - now, 1)));
    if (state_.inboxes.has_timers()) wake = std::min(wake, scale.start_of(early_look));
    prepare_memory(due);
    wait.sleep(wake);
  }
}

void Housekeeper::prepare_memory(Nanos next_due) noexcept {
  SpareRegion& spare = state_.slabs.spare();
  if (!spare.is_wanted() || next_due - seam::now() <= tuning::kHugePageFault) return;
  spare.prepare();
  state_.wakeup.note_change();  // Plans a round, which frees the region if no call takes it.
}

void Housekeeper::catch_up() noexcept {
  // A call that read the old time may be about to post a timer that is now due.
  state_.threads.wait_for_calls();
  ready_ages_.mark(std::exchange(last_advance_, state_.clock.now()));
  ring_alarms();

  const std::lock_guard lock(mutex_);
  const Nanos now = state_.clock.now();
  next_repair_ = 0;
  while (turn(now, true)) {
  }
  plan_manual_round(now);
  while (sweeper_.in_round()) {
    if (timers_.refilling()) turn(now, true);
    sweeper_.step();
  }
}

void Housekeeper::run_due() noexcept {
  ring_alarms();
  const std::lock_guard lock(mutex_);
  const Nanos now = state_.clock.now();
  const bool manual = state_.clock.manual() != nullptr;
  // A refill walks every key, so on the steady clock it is spread over calls.
  while (turn(now, manual || !timers_.refilling()) && (manual || !timers_.refilling())) {
  }
  if (manual) return;

  plan_round(now);
  for (const Nanos end = seam::now() + tuning::kSweepSlice;
       (sweeper_.in_round() || timers_.refilling()) && seam::now() < end;) {
    if (timers_.refilling()) turn(now, false);
    sweeper_.step();
  }
  // Wake the usual housekeeper, since its planned wake-up time may now be wrong.
  state_.wakeup.bell.ring();
}

Nanos Housekeeper::poll(Nanos end) noexcept {
  LoopFd& loop = *state_.wakeup.loop;
  loop.forget_time();
  Nanos next = kForever;
  if (state_.clock.manual() == nullptr) {
    ring_alarms();
    if (!state_.wakeup.consumers.is_watched()) ready_ages_.mark_if_due();  // A key has come.
    const std::lock_guard lock(mutex_);
    Nanos now = seam::now();
    bool more = false;
    do {
      plan_round(now);
      more = turn(now, false, tuning::kTimersPerPollTurn);
      sweeper_.step();
      more |= sweeper_.in_round();
      now = seam::now();
    } while (more && now < end);
    plan_round(now);
    // A small queue never asks for a poll just to run a Sweeper round.
    next = more || sweeper_.in_round()
               ? now
               : std::min(next_due(), state_.index.is_small() ? kForever : next_round_);
  }
  loop.wake_again_by(next);
  return next;
}

[[gnu::noinline]] void Housekeeper::stand_in_if_due() noexcept {
  if (!state_.wakeup.bell.unanswered() &&
      seam::now() < stand_in_at_.load(std::memory_order_seq_cst)) {
    return;
  }
  // Giving up on the lock is safe: the same ring or the same deadline wakes a sleeping get.
  if (std::unique_lock lock(mutex_, std::try_to_lock); lock) stand_in_by(std::move(lock));
}

// Timeouts are left to run_ready, since their callbacks are the user's code.
Nanos Housekeeper::stand_in_by(std::unique_lock<std::mutex> /*lock*/) noexcept {
  state_.wakeup.bell.answer();
  const Nanos now = seam::now();
  if (state_.wakeup.next_token.take(now)) state_.wakeup.consumers.notify();
  plan_round(now);
  const bool more = turn(now, false);
  sweeper_.step();
  plan_round(now);
  const Nanos next = more || sweeper_.in_round() ? now : next_work();
  stand_in_at_.store(next, std::memory_order_seq_cst);
  // The housekeeper thread may have started meanwhile, unaware of the timers that this call
  // inserted.
  if (state_.wakeup.bell.has_housekeeper()) state_.wakeup.bell.ring();
  return next;
}

void Housekeeper::ring_alarms() noexcept {
  Wakeup& wakeup = state_.wakeup;
  if (std::min({wakeup.next_token.due(), wakeup.linger_end.due(), wakeup.next_timeout.due()}) ==
      kForever) {
    return;
  }
  const Nanos now = state_.clock.now();
  if (wakeup.next_token.take(now)) wakeup.consumers.notify();
  if (wakeup.linger_end.take(now)) wakeup.consumers.notify_all();
  if (wakeup.next_timeout.take(now)) {
    const std::lock_guard lock(handler_mutex_);
    if (on_timeout_) on_timeout_(now);
  }
}

bool Housekeeper::turn(Nanos now, bool in_order, std::size_t most) noexcept {
  repair(now);
  const bool more = timers_.turn(state_.clock.scale().floor(now), in_order, most);
  quiescence_.recheck();
  return more;
}

void Housekeeper::repair(Nanos now) noexcept {
  Wakeup& wakeup = state_.wakeup;
  // A walk in progress must end first, or steady failures would restart it for ever.
  if (now < next_repair_ || timers_.refilling()) return;
  if (!wakeup.missing_timers.raised() && !wakeup.missing_entries.raised()) return;
  next_repair_ = saturating_add(now, tuning::kRepairPeriod);
  if (wakeup.missing_timers.begin()) {
    timers_.refill();
    wakeup.missing_timers.end();
  }
  const Guard guard(state_.threads);
  repair_entries(state_, guard.thread, nullptr);
}

void Housekeeper::plan_round(Nanos now) noexcept {
  if (sweeper_.in_round()) return;
  if (now >= next_round_) {
    next_round_ = kForever;
    const bool busy = state_.wakeup.calm_down();
    const bool thorough = !busy || now - last_thorough_round_ >= kThoroughPeriod;
    if (thorough) last_thorough_round_ = now;
    sweeper_.begin_round(thorough);
    ready_ages_.mark(state_.clock.now());
  } else if (next_round_ == kForever && state_.wakeup.activity() != Activity::none) {
    next_round_ = now + tuning::kSweepPeriod;
    ready_ages_.mark(state_.clock.now());
  }
}

// A test may advance once and then look, so the round cannot wait to see whether the queue is
// quiet.
void Housekeeper::plan_manual_round(Nanos now) noexcept {
  if (state_.wakeup.activity() == Activity::none) return;
  const bool thorough = now - last_thorough_round_ >= 2 * tuning::kSweepPeriod;
  if (thorough) {
    last_thorough_round_ = now;
    if (state_.wakeup.calm_down()) state_.wakeup.calm_down();
  }
  sweeper_.begin_round(thorough);
}

Nanos Housekeeper::next_work() const noexcept {
  return std::min({state_.clock.scale().start_of(timers_.next_work()), next_round_, next_duty()});
}

Nanos Housekeeper::next_due() const noexcept {
  return std::min({state_.clock.scale().start_of(timers_.next_due_work()), next_duty(),
                   state_.wakeup.next_timeout.due()});
}

Nanos Housekeeper::next_duty() const noexcept {
  const Wakeup& wakeup = state_.wakeup;
  const bool broken = wakeup.missing_entries.raised() || wakeup.missing_timers.raised();
  return std::min(
      {wakeup.next_token.due(), wakeup.linger_end.due(), broken ? next_repair_ : kForever});
}

}  // namespace reconq::detail
