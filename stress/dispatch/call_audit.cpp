#include "dispatch/call_audit.hpp"

#include <string>

namespace reconq::stress::dispatch {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

void check(bool holds, CallId call, const char* otherwise) {
  if (!holds) fail(std::string("call ").append(std::to_string(call)).append(otherwise));
}

bool agree(Admission admission, CallStatus status, std::uint32_t attempts) {
  switch (admission) {
    case Admission::accepted:
      return status == CallStatus::closed ||
             (attempts != 0) == (status == CallStatus::succeeded || status == CallStatus::failed);
    case Admission::skipped:
      return attempts == 0 && status == CallStatus::skipped;
    case Admission::closed:
      return attempts == 0 && status == CallStatus::closed;
    default:
      return attempts == 0 && status == CallStatus::failed;
  }
}

}  // namespace

std::optional<CallId> CallAudit::next_call() {
  const CallId call = next_.fetch_add(1, kRelaxed);
  return call < calls_.size() ? std::optional(call) : std::nullopt;
}

void CallAudit::added(CallId call, Admission admission, bool matters) {
  calls_[call].admission = admission;
  calls_[call].matters = matters;
  check(admission == Admission::accepted || calls_[call].outcomes.load(kRelaxed) == 1, call,
        " was refused with no outcome");
}

void CallAudit::concluded(CallId call, const CallOutcome& outcome) {
  Call& record = calls_[call];
  check(record.outcomes.fetch_add(1, kRelaxed) == 0, call, " had a second outcome");
  // An attempt whose copy throws never gets to execute.
  check(outcome.attempts >= record.executions, call, " executed more often than it reports");
  check(!destroyed_, call, " had its outcome after the destructor");
  const bool in_flight = outcome.status == CallStatus::closed && outcome.attempts != 0;
  check(in_flight || record.succeeded == (outcome.status == CallStatus::succeeded), call,
        " does not report its real result");
  check(!outcome.error || outcome.status == CallStatus::failed, call, " has a stray error");
  record.status = outcome.status;
  record.attempts = outcome.attempts;
}

std::uint32_t CallAudit::begin_attempt(std::uint32_t key, CallId call, const Content& content) {
  check(!objects_[key].executing.exchange(true, kRelaxed), call, " overlaps another of its object");
  in_flight_.enter("max_in_flight");
  check(calls_[call].outcomes.load(kRelaxed) == 0, call, " executes after its outcome");
  check(!calls_[call].succeeded, call, " executes after it succeeded");
  ++objects_[key].attempts;
  for (const CallId piece : content) calls_[piece].sent.set(true);
  return ++calls_[call].executions;
}

void CallAudit::end_attempt(std::uint32_t key, CallId call, bool succeeded) {
  calls_[call].succeeded = succeeded;
  in_flight_.leave();
  objects_[key].executing.store(false, kRelaxed);
}

void CallAudit::enter_rules(std::uint32_t key) {
  if (objects_[key].in_rules.exchange(true, kRelaxed)) fail("two merges or syncs overlap");
  ++objects_[key].holds;
}

void CallAudit::leave_rules(std::uint32_t key) { objects_[key].in_rules.store(false, kRelaxed); }

void CallAudit::apply(const Content& content) {
  for (const CallId piece : content) calls_[piece].applied.set(true);
}

std::uint64_t CallAudit::finish(Demand demand, std::uint32_t max_retries, bool closed_first) const {
  CallId call = 0;
  for (; call < calls_.size() && calls_[call].admission; ++call) {
    const Call& record = calls_[call];
    check(record.outcomes.load(kRelaxed) == 1, call, " had no outcome");
    check(agree(*record.admission, record.status, record.attempts), call,
          " had an outcome that its add rules out");
    check(!closed_first || record.status != CallStatus::closed || record.attempts == 0, call,
          " was closed in flight by a close");
    check(record.attempts <= std::uint64_t{max_retries} + 1, call, " is past max_retries");
    if (demand == Demand::nothing || *record.admission != Admission::accepted) continue;
    check(record.status != CallStatus::closed, call, " was closed by a drain");
    check(!record.matters || record.applied.get() || (demand == Demand::sent && record.sent.get()),
          call, " lost its content");
  }
  return call;
}

}  // namespace reconq::stress::dispatch
