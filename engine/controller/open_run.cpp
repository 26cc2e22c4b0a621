#include "controller/open_run.hpp"

#include "controller/held_run.hpp"
#include "controller/reentrancy_guard.hpp"

namespace reconq::detail {

Context& context_of(OpenRun& run) noexcept { return run.slot().context(); }

void finish_run(OpenRun& run, const Result& result, const std::exception_ptr& error) noexcept {
  run.finish(result, error);
}

OpenRun::OpenRun(Runs& runs, const void* owner) noexcept
    : runs_(runs.weak_from_this().lock()), owner_(owner), slot_(runs.active_runs) {
  runs.active_runs.join(slot_);
}

OpenRun::~OpenRun() {
  if (owner_.load(std::memory_order_relaxed) != nullptr) runs_->active_runs.leave(slot_);
}

void OpenRun::finish(const Result& result, const std::exception_ptr& error) noexcept {
  result_ = result;
  if (error) errors_[0] = error;
  if (calling_ == nullptr || owner_.load(std::memory_order_relaxed) != calling_) return let_go();
  holders_.store(1, std::memory_order_relaxed);  // Relaxed: this thread is the other holder too.
}

bool OpenRun::end_if_finished(const RunHandle& handle) noexcept {
  // Acquire: pairs with let_go().
  if (holders_.load(std::memory_order_acquire) != 1) return false;
  // Relaxed: if the next AsyncRun goes to another thread, the user's hand-off publishes this.
  holders_.store(2, std::memory_order_relaxed);
  report(handle);
  slot_.end(result_);
  finish_on_worker(runs_->engine, handle.id, ResultAccess::outcome(result_));
  return true;
}

void OpenRun::leave_owner(const RunHandle& handle) noexcept {
  handle_ = handle;
  owner_.store(nullptr, std::memory_order_relaxed);
  runs_->active_runs.leave_worker(slot_);
  let_go();
}

void OpenRun::let_go() noexcept {
  // acq_rel: the later holder sees all that the earlier one did.
  if (holders_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  Runs& runs = *runs_;
  if (runs.enter_hooks()) {
    const RunGuard inside(runs.engine);
    const HeldRun held(runs.engine, {&handle_, 1}, false);
    report(handle_);
    runs.leave_hooks();
  }
  // Do these before the run ends, so that a thread that sees it end sees them too.
  slot_.end(result_);
  runs.active_runs.leave(slot_);
  runs.unreserve(1);
  finish_elsewhere(runs.engine, handle_.id, ResultAccess::outcome(result_));
  delete this;
}

void OpenRun::report(const RunHandle& handle) noexcept {
  for (std::exception_ptr& error : errors_) {
    if (error) [[unlikely]] {
      runs_->reporter.report_error(handle, std::exchange(error, nullptr), result_);
    }
  }
  runs_->reporter.review(handle, result_);
}

}  // namespace reconq::detail
