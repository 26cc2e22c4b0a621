#include "controller/runner.hpp"

#include <chrono>
#include <exception>

#include "controller/held_run.hpp"

namespace reconq::detail {

Runner::Runner(Runs& runs) noexcept
    : runs_(runs),
      engine_(runs.engine),
      async_(runs.reconciler.is_async()),
      inside_(runs.engine),
      slot_(runs.active_runs) {
  runs.active_runs.join(slot_);
}

Runner::~Runner() {
  runs_.active_runs.leave(slot_);
  engine_.quiescence.recheck();
}

void Runner::work(const Consumer& worker) noexcept {
  RunHandle handle{};
  const HeldRun held(engine_, handle, true);
  const std::stop_token no_stop;
  const auto get_key = [&] {
    return get(engine_, {&handle, 1}, worker, std::chrono::nanoseconds::max(), no_stop) != 0;
  };
  if (!async_) {
    while (get_key()) run(handle);
    return;
  }
  while (runs_.reserve(worker)) {
    if (!get_key()) return runs_.unreserve();
    runs_.launch(handle);
  }
}

std::size_t Runner::run_ready() {
  ReadySnapshot ready(engine_);
  RunHandle handle{};
  const HeldRun held(engine_, handle, true);
  std::size_t runs = 0;
  if (!async_) {
    for (; ready.start(handle); ++runs) run(handle);
    return runs;
  }
  for (; runs_.try_reserve(); ++runs) {
    if (!ready.start(handle)) {
      runs_.unreserve();
      break;
    }
    runs_.launch(handle);
  }
  return runs;
}

// Neither the handle nor the result is copied: reading either whole, just after it was written
// field by field, stalls the processor.
[[gnu::always_inline]] inline void Runner::run(RunHandle& handle) noexcept {
  slot_.begin(handle);
  Result result = reconcile(handle);
  runs_.reporter.review(handle, result);
  slot_.end(result);
  finish_on_worker(engine_, handle.id, ResultAccess::outcome(result));
}

Result Runner::reconcile(const RunHandle& handle) noexcept {
  try {
    return runs_.reconciler.reconcile(handle, slot_.context());
  } catch (...) {
    runs_.reporter.report_error(handle, std::current_exception());
    return Result::retry();
  }
}

}  // namespace reconq::detail
