#include "workers/runner.hpp"

#include <exception>
#include <utility>

namespace reconq::detail {
namespace {

constinit thread_local const Runner* innermost = nullptr;

}  // namespace

Runner::Runner(Engine& engine, Reconciler& reconciler, std::stop_token stop) noexcept
    : engine_(engine),
      reconciler_(reconciler),
      stop_(std::move(stop)),
      outer_(std::exchange(innermost, this)) {}

Runner::~Runner() {
  innermost = outer_;
  engine_.quiescence().recheck();
}

bool Runner::inside(const Engine& engine) noexcept {
  for (const Runner* runner = innermost; runner != nullptr; runner = runner->outer_) {
    if (&runner->engine_ == &engine) return true;
  }
  return false;
}

// Neither the lease nor the result is copied: reading either whole, just after it was written field
// by field, stalls the processor.
void Runner::run(Lease& lease) noexcept {
  LeaseStorage storage(lease);
  const Result result = reconcile(lease);
  const Outcome& outcome = ResultAccess::outcome(result);
  if (outcome.kind == Outcome::Kind::give_up && !engine_.voided(lease.id)) {
    call_hook([&] { reconciler_.on_give_up(lease); });
  }
  engine_.end(lease.id, &outcome);
}

Result Runner::reconcile(const Lease& lease) noexcept {
  try {
    Context context(lease.failures, stop_);
    return reconciler_.reconcile(lease, context);
  } catch (...) {
    engine_.count(Event::exception);
    call_hook([&] { reconciler_.on_error(lease, std::current_exception()); });
    return Result::retry();
  }
}

}  // namespace reconq::detail
