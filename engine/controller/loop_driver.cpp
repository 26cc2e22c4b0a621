#include "controller/loop_driver.hpp"

#include <numeric>

#include "controller/runner.hpp"

namespace reconq::detail {

LoopDriver::LoopDriver(Runs& runs, ShutdownCoordinator& shutdown) noexcept
    : runs_(runs), engine_(runs.engine), shutdown_(shutdown) {
  if (runs.reconciler.kind() != Reconciler::Kind::plain) batch_.emplace(runs);
}

std::size_t LoopDriver::poll(Nanos end) {
  const std::lock_guard lock(mutex_);
  return poll_locked(end);
}

std::size_t LoopDriver::poll_locked(Nanos end) {
  LoopFd& loop = *engine_.wakeup.loop;
  // Half of the budget, so that neither a crowd of timers nor one of keys holds up the other.
  engine_.housekeeper.poll(std::midpoint(seam::now(), end));
  loop.clear_signal();
  const Runner::Polled polled = Runner(runs_, batch_ ? &*batch_ : nullptr).poll(end);
  if (!polled.idle) engine_.update_loop_signal();
  if (plan_linger()) engine_.housekeeper.poll(0);

  if (shutdown_.is_in_progress()) {
    const Atomic<Nanos> no_wait(0);
    if (seam::now() >= shutdown_.deadline() || engine_.quiescence.wait(Quiet::settled, no_wait)) {
      engine_.quiescence.tell_loop(false);
      shutdown_.finish();
    } else {
      loop.wake_by(shutdown_.deadline());
    }
  }
  return polled.runs;
}

bool LoopDriver::plan_linger() noexcept {
  Alarm& alarm = engine_.wakeup.linger_end;
  const Nanos wanted = batch_ && !batch_->empty() ? batch_->linger_end() : kForever;
  if (alarm.due() == wanted) return false;
  alarm.take(kForever);
  alarm.set(wanted);
  // A ManualClock that has moved meanwhile may have looked at the alarm already.
  if (wanted != kForever && !batch_->lingers()) engine_.wakeup.loop->signal();
  return true;
}

void LoopDriver::follow_shutdown() noexcept {
  if (!shutdown_.is_in_progress()) return;
  engine_.quiescence.tell_loop(true);
  engine_.wakeup.loop->signal();
}

void LoopDriver::poll_to_the_end() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  while (lock && shutdown_.is_in_progress()) {
    poll_locked(shutdown_.deadline());
    if (shutdown_.is_in_progress()) engine_.wakeup.loop->wait(shutdown_.deadline());
  }
}

void LoopDriver::close() noexcept {
  if (batch_) batch_->abandon();
  batch_.reset();
}

}  // namespace reconq::detail
