#include "controller/loop_driver.hpp"

#include <algorithm>
#include <numeric>

#include "controller/runner.hpp"

namespace reconq::detail {

LoopDriver::LoopDriver(Runs& runs, ShutdownCoordinator& shutdown) noexcept
    : runs_(runs), engine_(runs.engine), shutdown_(shutdown) {
  if (runs.reconciler.kind() != Reconciler::Kind::plain) batch_.emplace(runs);
}

std::size_t LoopDriver::poll(Nanos end) {
  waiting_polls_.fetch_add(1, std::memory_order_seq_cst);
  std::unique_lock lock(mutex_);
  waiting_polls_.fetch_sub(1, std::memory_order_seq_cst);
  const std::size_t runs = poll_locked(end);
  lock.unlock();
  // This may be the loop's last poll, so a caller of shutdown must take over.
  if (engine_.phase() != Phase::open) engine_.wakeup.consumers.notify_sleepers();
  return runs;
}

std::size_t LoopDriver::poll_locked(Nanos end) {
  LoopFd& loop = *engine_.wakeup.loop;
  if (shutdown_.has_report()) engine_.quiescence.tell_loop(false);
  // Give housekeeping half of the budget, so that neither timers nor keys can starve the other.
  next_work_ = engine_.housekeeper.poll(std::midpoint(seam::now(), end));
  // The notify that sent this signal may not have ended the watch yet. Renew the watch, so that it
  // cannot.
  if (loop.clear_signal() && engine_.wakeup.consumers.is_watched())
    engine_.wakeup.consumers.watch();
  const Runner::Polled polled =
      Runner(runs_, batch_ ? &*batch_ : nullptr).poll(end, clock_, shutdown_.workers_stop());
  if (!polled.idle) engine_.update_loop_signal();
  if (plan_linger()) next_work_ = engine_.housekeeper.poll(0);

  if (shutdown_.is_in_progress()) {
    const Atomic<Nanos> no_wait(0);
    if (seam::now() >= shutdown_.deadline() || engine_.quiescence.wait(Quiet::settled, no_wait)) {
      engine_.quiescence.tell_loop(false);
      shutdown_.finish();
      engine_.wakeup.consumers.notify_sleepers();
    } else {
      loop.wake_by(shutdown_.deadline());
    }
  }
  return polled.runs;
}

bool LoopDriver::plan_linger() noexcept {
  Alarm& alarm = engine_.wakeup.linger_end;
  const Nanos wanted = batch_ && !batch_->empty() ? batch_->linger_end() : kForever;
  const bool changes = alarm.due() != wanted;
  if (changes) {
    alarm.take(kForever);
    alarm.set(wanted);
  }
  // An urgent add may have come meanwhile, or a ManualClock may have moved past the alarm.
  if (wanted != kForever && !batch_->lingers()) engine_.wakeup.loop->signal();
  return changes;
}

void LoopDriver::follow_shutdown() noexcept {
  if (shutdown_.is_in_progress()) {
    engine_.quiescence.tell_loop(true);
    engine_.wakeup.loop->signal();
  }
  // Another caller of shutdown may be asleep until a later timeout.
  engine_.wakeup.consumers.notify_sleepers();
}

void LoopDriver::poll_to_the_end() {
  // Sleep as a consumer does, and not on the descriptor, whose signal the loop may consume.
  while (seam::now() < shutdown_.deadline()) {
    const EventCount::Wait wait(engine_.wakeup.consumers);
    if (!shutdown_.is_in_progress()) return;
    // Poll in short slices and let waiting polls go first, so that the loop keeps to its budgets.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (waiting_polls_.load(std::memory_order_seq_cst) == 0 && lock.try_lock()) {
      poll_locked(std::min(shutdown_.deadline(), seam::now() + tuning::kSweepSlice));
    }
    const Nanos next = std::min(lock ? next_work_ : kForever, shutdown_.deadline());
    if (lock) lock.unlock();
    if (shutdown_.is_in_progress()) wait.sleep(next);
  }
}

void LoopDriver::close() noexcept {
  if (batch_) batch_->abandon();
  batch_.reset();
}

}  // namespace reconq::detail
