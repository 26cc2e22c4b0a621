#include "controller/runs.hpp"

#include <array>
#include <exception>
#include <new>
#include <utility>

#include "controller/held_run.hpp"
#include "controller/reentrancy_guard.hpp"

namespace reconq::detail {
namespace {

constexpr std::size_t kDefaultAsyncRuns = 1024;

}  // namespace

/// The AsyncRun and the reconciler's call each hold it, and the later to let go ends the run.
class OpenRun {
 public:
  enum Holder : std::uint8_t { kHandle, kCall };

  OpenRun(std::shared_ptr<Runs> runs, const RunHandle& started) noexcept
      : handle(started), slot(runs->active_runs), runs_(std::move(runs)) {}

  void let_go(Holder holder, const std::exception_ptr& error) noexcept {
    errors_[holder] = error;
    // acq_rel: the later holder sees all that the earlier one did.
    if (holders_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    end();
    delete this;
  }

  RunHandle handle;
  RunSlot slot;
  Result result = Result::retry();

 private:
  void end() noexcept {
    Runs& runs = *runs_;
    if (runs.enter_hooks()) {
      const RunGuard inside(runs.engine);
      const HeldRun held(runs.engine, handle, false);
      for (const std::exception_ptr& error : errors_) {
        if (error) runs.reporter.report_error(handle, error);
      }
      runs.reporter.review(handle, result);
      runs.leave_hooks();
    }
    // These come first, so that whoever sees the run end sees them too.
    slot.end(result);
    runs.active_runs.leave(slot);
    runs.unreserve();
    finish_elsewhere(runs.engine, handle.id, ResultAccess::outcome(result));
  }

  std::shared_ptr<Runs> runs_;
  std::array<std::exception_ptr, 2> errors_;
  Atomic<int> holders_{2};
};

Context& context_of(OpenRun& run) noexcept { return run.slot.context(); }

void finish_run(OpenRun& run, const Result& result, const std::exception_ptr& error) noexcept {
  run.result = result;
  run.let_go(OpenRun::kHandle, error);
}

Runs::Runs(Engine& shared_engine, Reconciler& user_code, const ControllerOptions& options,
           std::stop_token shutdown)
    : engine(shared_engine),
      reconciler(user_code),
      reporter(shared_engine, user_code, options),
      most_async_runs(options.max_async_runs.value_or(kDefaultAsyncRuns)),
      active_runs(shared_engine, options.timeout, std::move(shutdown)),
      room_(most_async_runs) {
  if (options.max_retries) engine.times.keep_backoff_ends(engine.index.records);
}

bool Runs::reserve(const Consumer& worker) noexcept {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return room_ != 0 || worker.off_duty(); });
  if (room_ == 0) return false;
  --room_;
  return true;
}

void Runs::wake_workers() noexcept {
  engine.wakeup.consumers.notify_all();
  const std::lock_guard lock(mutex_);
  has_room_.notify_all();
}

bool Runs::try_reserve() noexcept {
  const std::lock_guard lock(mutex_);
  if (room_ == 0) return false;
  --room_;
  return true;
}

void Runs::unreserve() noexcept {
  const std::lock_guard lock(mutex_);
  ++room_;
  has_room_.notify_one();
}

void Runs::launch(RunHandle& handle) noexcept {
  auto* run = new (std::nothrow) OpenRun(weak_from_this().lock(), handle);
  if (run == nullptr) {
    unreserve();
    engine.count_event(Event::exception);
    active_runs.count_unbegun_run();
    return finish_elsewhere(engine, handle.id, ResultAccess::outcome(Result::retry()));
  }
  active_runs.join(run->slot, run->handle);
  std::exception_ptr error;
  try {
    reconciler.begin(run->handle, *run);
  } catch (...) {
    error = std::current_exception();
  }
  run->let_go(OpenRun::kCall, error);
}

bool Runs::enter_hooks() noexcept {
  const std::lock_guard lock(mutex_);
  if (!closed_) ++in_hooks_;
  return !closed_;
}

void Runs::leave_hooks() noexcept {
  const std::lock_guard lock(mutex_);
  if (--in_hooks_ == 0 && closed_) hooks_done_.notify_all();
}

void Runs::close() noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  hooks_done_.wait(lock, [this] { return in_hooks_ == 0; });
}

}  // namespace reconq::detail
