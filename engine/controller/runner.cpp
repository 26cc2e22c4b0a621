#include "controller/runner.hpp"

#include <chrono>
#include <exception>

#include "controller/held_run.hpp"
#include "controller/lease_storage.hpp"
#include "queue/pass.hpp"

namespace reconq::detail {

Runner::Runner(Runs& runs) noexcept
    : runs_(runs),
      engine_(runs.engine),
      async_(runs.reconciler.is_async()),
      inside_(runs.engine),
      slot_(runs.board) {
  runs.board.join(slot_);
}

Runner::~Runner() {
  runs_.board.leave(slot_);
  engine_.quiescence().recheck();
}

void Runner::work(const std::stop_token& shift) noexcept {
  Lease lease{};
  const HeldRun held(engine_, lease, true);
  const auto get = [&] {
    return engine_.get({&lease, 1}, Consumer{&shift}, std::chrono::nanoseconds::max(), shift) != 0;
  };
  if (!async_) {
    while (get()) run(lease);
    return;
  }
  while (runs_.reserve(shift)) {
    if (!get()) return runs_.unreserve();
    runs_.launch(lease);
  }
}

std::size_t Runner::run_ready() {
  Pass pass(engine_, async_);
  Lease lease{};
  const HeldRun held(engine_, lease, true);
  std::size_t runs = 0;
  if (!async_) {
    for (; pass.start(lease); ++runs) run(lease);
    return runs;
  }
  for (; runs_.try_reserve(); ++runs) {
    if (!pass.start(lease)) {
      runs_.unreserve();
      break;
    }
    runs_.launch(lease);
  }
  return runs;
}

// Neither the lease nor the result is copied: reading either whole, just after it was written field
// by field, stalls the processor.
[[gnu::always_inline]] inline void Runner::run(Lease& lease) noexcept {
  LeaseStorage storage(lease);
  slot_.begin(lease);
  Result result = reconcile(lease);
  runs_.reporter.review(lease, result);
  slot_.end(result);
  engine_.end(lease.id, ResultAccess::outcome(result), lease.ticket);
}

Result Runner::reconcile(const Lease& lease) noexcept {
  try {
    return runs_.reconciler.reconcile(lease, slot_.context());
  } catch (...) {
    runs_.reporter.report_error(lease, std::current_exception());
    return Result::retry();
  }
}

}  // namespace reconq::detail
