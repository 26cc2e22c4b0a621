#include "queue/schedule/scheduler.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace reconq::detail {
namespace {

// What housekeeping does for each hold of the lock.
constexpr std::size_t kFiledPerStep = 4 * tuning::kFilingBatch;
constexpr int kSiftsPerStep = 16;

}  // namespace

Scheduler::Scheduler(QueueState& state, const QueueOptions& options) noexcept
    : state_(state),
      starter_(state, options),
      rota_(options.strict_priority),
      rounds_(state),
      turnstile_(state, rounds_, starter_, rota_, options) {
  limits_ = turnstile_.limits();
  if (limits_) set_mode(kLines);
}

void Scheduler::ask_for_sift() noexcept {
  sift_wanted_.raise();
  state_.consumers.notify();
}

void Scheduler::close() noexcept {
  if (!limits_) return;
  turnstile_.close();
  ask_for_sift();
}

bool Scheduler::start(Call& call, RunHandle& lease) noexcept {
  const std::uint32_t now = mode();
  if ((now & kPaused) != 0) return false;
  return (now & (kLines | kPassOnly)) != 0 ? start_by_tenant(call, lease, true)
                                           : start_by_priority(call, lease);
}

[[gnu::noinline, gnu::flatten]] bool Scheduler::start_by_priority(Call& call,
                                                                  RunHandle& lease) noexcept {
  for (;;) {  // Repeats past stale entries, and when other consumers emptied the list.
    PrioritySet able;
#pragma GCC unroll 3
    for (const Priority priority : kHighestFirst) {
      able = able.with(priority,
                       state_.ready[priority].may_pop(call.guard, call.seat.cursors[priority]));
    }
    if (able.empty()) return state_.doorbell.unlisted_keys.raised() && start_unlisted(call, lease);

    const Priority priority = rota_.next(able);
    KeyId id = 0;
    const Fifo::Popped popped = state_.pop(call, priority, {&id, 1});
    if (popped.upcoming != 0) state_.prefetch(popped.upcoming);
    if (popped.count == 0 || !starter_.start(call, id, priority, lease)) continue;
    rota_.record(priority, able);
    return true;
  }
}

[[gnu::cold, gnu::noinline]] bool Scheduler::start_unlisted(Call& call, RunHandle& lease) noexcept {
  for (const Priority priority : kHighestFirst) {
    for (KeyId id = 0; state_.pop_unlisted(call, priority, id);) {
      if (starter_.start(call, id, priority, lease)) return true;
    }
  }
  return false;
}

[[gnu::noinline, gnu::flatten]] bool Scheduler::start_by_tenant(Call& call, RunHandle& lease,
                                                                bool file) noexcept {
  const std::lock_guard lock(take_lock(call.seat), std::adopt_lock);
  enter_lines();
  Turnstile::Answer answer{};
  // Repeats while no key can start, and another may be found. What it leaves, leave_lines() hands
  // on.
  for (std::size_t sifts = 0, filings = 0;;) {
    if (file) rounds_.file_for_get(call);
    const bool sifted = sift(call);
    answer = turnstile_.start(call, lease);
    if (answer != Turnstile::Answer::no_key) break;
    const bool again = file && rounds_.behind() ? !limits_ || ++filings < tuning::kFilingsPerGet
                                                : sifted && ++sifts < tuning::kSiftedPerGet;
    if (!again) break;
  }
  leave_lines(call);
  return answer == Turnstile::Answer::started;
}

TryLock& Scheduler::take_lock(Seat& seat) noexcept {
  if (!lock_.try_lock()) [[unlikely]] {
    wait_for_lock(seat);
  } else if (seat.collisions != 0) {
    --seat.collisions;
  }
  return lock_;
}

// When gets collide all the time, one consumer alone is faster than two that pass the lines between
// their caches. So one that keeps colliding stays away for a moment.
[[gnu::noinline]] void Scheduler::wait_for_lock(Seat& seat) noexcept {
  constexpr unsigned kWeight = 4;
  constexpr unsigned kSaturated = 16;
  seat.collisions = static_cast<std::uint8_t>(std::min(seat.collisions + kWeight, kSaturated));
  for (unsigned turn = 0; turn == 0 || !lock_.try_lock(); ++turn) {
    if (seat.collisions == kSaturated) {
      seam::nap(tuning::kLockNap);
    } else {
      seam::relax(turn);
    }
  }
}

void Scheduler::enter_lines() noexcept {
  if ((mode() & kLines) == 0) set_mode(kPassOnly);
}

void Scheduler::leave_lines(Call& call) noexcept {
  // Otherwise each key's add has woken a consumer that can take it.
  const bool pass_only = (mode() & kPassOnly) != 0;
  if (limits_ || pass_only) turnstile_.call_next(call);
  // A sift may free a key that a cap holds in the wrong line, or end a closed queue's wait.
  if (limits_ && (rounds_.sifting() || sift_wanted_.raised())) state_.consumers.notify();
  if (pass_only && rounds_.size() == 0) {
    mode_.fetch_and(~kPassOnly, std::memory_order_seq_cst);
  }
}

bool Scheduler::sift(Call& call) noexcept {
  if (!rounds_.sifting()) {
    if (!sift_wanted_.take()) return false;
    rounds_.begin_sift();
  }
  rounds_.sift(call);
  return true;
}

std::size_t Scheduler::begin_pass(Call& call) noexcept {
  const std::lock_guard lock(take_lock(call.seat), std::adopt_lock);
  enter_lines();
  const Totals totals = state_.seats.totals();
  const std::size_t ready = totals.size(Gauge::ready);
  // The lanes' entries, a tray that there was no memory to empty, and the keys that are in no lane.
  rounds_.file(call, state_.count_entries(call) + tuning::kFilingBatch + ready);
  leave_lines(call);
  return ready;
}

bool Scheduler::start_in_pass(Call& call, RunHandle& lease) noexcept {
  return !paused() && start_by_tenant(call, lease, false);
}

bool Scheduler::begin_tidying(bool thorough) noexcept {
  if ((mode() & (kLines | kPassOnly)) == 0) return false;
  const Totals totals = state_.seats.totals();
  stage_ = Stage::file;
  thorough_ = thorough;
  // Adds that come meanwhile must not keep the round going.
  steps_left_ = (totals[Gauge::ready] + totals[Gauge::stale]) / std::int64_t{kFiledPerStep} + 1;
  return true;
}

bool Scheduler::tidy() noexcept {
  Call call = state_.call();
  if (stage_ == Stage::sweep) {
    for (int segment = 0; segment < kSiftsPerStep && cursor_ != Index::kEnd; ++segment) {
      if (!rounds_.tenants().sweep(call.guard, cursor_)) {
        sweep_failed_ = true;
        state_.doorbell.note_change();
      }
    }
    return cursor_ != Index::kEnd;
  }

  const std::unique_lock lock(lock_, std::try_to_lock);
  if (lock) enter_lines();
  if (stage_ == Stage::file && lock) rounds_.file(call, kFiledPerStep);
  if (stage_ == Stage::file && (!lock || !rounds_.behind() || --steps_left_ <= 0)) {
    const Totals totals = state_.seats.totals();
    if (totals[Gauge::stale] > tuning::tolerated_garbage(totals[Gauge::ready], thorough_)) {
      sift_wanted_.raise();
    }
    stage_ = Stage::sift;
  }
  if (!lock) {
    // A consumer is at work, and sifts as it goes. Ask for another round, and do not wait.
    state_.doorbell.note_change();
    return false;
  }

  int steps = 0;
  while (stage_ == Stage::sift && steps < kSiftsPerStep && sift(call)) ++steps;
  leave_lines(call);
  if (stage_ == Stage::sift && steps < kSiftsPerStep) {
    const bool again = std::exchange(sweep_failed_, false);
    if (!rounds_.tenants().take_sweep(thorough_) && !again) return false;
    stage_ = Stage::sweep;
    cursor_ = 0;
  }
  return true;
}

}  // namespace reconq::detail
