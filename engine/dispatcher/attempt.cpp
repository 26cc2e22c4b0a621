#include "dispatcher/attempt.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <future>
#include <limits>
#include <mutex>
#include <utility>

#include <reconq/async_call.hpp>

#include <reconq/detail/expected_failure.hpp>

#include "dispatcher/waiting_calls.hpp"

namespace reconq::detail::dispatch {

class Attempt {
 public:
  Attempt(State& state, AsyncRun<RunId> run) noexcept
      : state_(state),
        shard_(state.table.shard_of(hash_in(run.key()))),
        run_(std::move(run)),
        entry_(state.own(nullptr)) {}

  /// False if the run's call has been withdrawn, or is about to be. The run has then ended.
  bool begin() noexcept {
    std::unique_lock lock = shard_.lock();
    Entry* const entry = shard_.find(run_.key());
    if (entry == nullptr || !entry->waiting || state_.stage() == Stage::cancelled) {
      if (entry != nullptr) entry->backs_off = entry->keeps_run = false;
      lock.unlock();
      run_.finish(Result::done());
      return false;
    }
    seam::prefetch_to_write(entry->waiting.get());
    entry_ = state_.share(*entry);
    entry->executing = take_waiting(entry->waiting);
    entry->backs_off = entry->superseded = false;
    entry->ran = true;
    call_ = entry->executing->share();
    call_->type->executing.raise();
    seam::prefetch_to_read(call_->pending.callback.get());
    std::uint32_t& attempts = call_->pending.attempts;
    if (attempts != std::numeric_limits<std::uint32_t>::max()) ++attempts;
    number_ = attempts;
    if (call_->kind().async) state_.begin_send();
    lock.unlock();
    began_ = now();
    return true;
  }

  [[nodiscard]] StoredCall& call() const noexcept { return *call_; }
  [[nodiscard]] Context& context() const noexcept { return run_.context(); }
  [[nodiscard]] KeyText key() const noexcept { return state_.key_of(*entry_); }

  void end(Result result, std::exception_ptr error) noexcept {
    if (error) ExpectedFailure::delay(error, result);
    const Outcome::Kind kind = ResultAccess::outcome(result).kind;
    const bool succeeded = kind == Outcome::Kind::done;
    const bool may_retry = !succeeded && kind != Outcome::Kind::give_up;
    CallType& type = *call_->type;
    (succeeded ? type.successes : type.errors).record(std::max<Nanos>(now() - began_, 0));
    // Log the error now: the outcome carries only the last attempt's error, and may come much
    // later.
    if (error && may_retry && has_retry_left()) {
      state_.log_call(LogLevel::warning, type, key(), "failed with retries left", number_, error);
    }

    std::unique_lock lock = shard_.lock();
    CallRef call = std::move(entry_->executing);  // A sync may have replaced call_.
    if (!call) {                                  // The dispatcher's destructor has closed it.
      lock.unlock();
      run_.finish(Result::done());
      return;
    }
    type.executing.lower();
    std::swap(call->pending.error, error);
    const bool runs_again = plan_next_run(call, may_retry);
    EntryPtr unused = state_.erase_if_unused(shard_, *entry_);
    lock.unlock();

    call_.reset();
    if (runs_again) {
      run_.finish(may_retry ? pause_for(result) : Result::after(Duration()));
    } else {
      // Not give_up(), which the controller would log under an internal RunId.
      run_.finish(Result::done());
    }
    if (call) {
      const CallStatus status = succeeded ? CallStatus::succeeded : CallStatus::failed;
      state_.deliver(std::move(call), status, key());
    }
    // Release the entry before end_work(), since the key's destructor may use the dispatcher.
    unused.reset();
    entry_.reset();
    state_.end_work();
  }

 private:
  /// This clock is not strictly monotonic: it can step back a little.
  [[nodiscard]] Nanos now() const noexcept {
    thread_local FastClock fast(seam::cycles_never_stop());
    return state_.clock.now(fast);
  }

  [[nodiscard]] bool has_retry_left() const noexcept {
    return number_ <= state_.max_retries && state_.stage() != Stage::cancelled;
  }

  /// Call it under the shard's mutex. Takes `call` if it is to be retried. Returns whether the
  /// object needs another run: for a call that waits, or one that a merge may bring.
  bool plan_next_run(CallRef& call, bool may_retry) noexcept {
    if (may_retry && has_retry_left() && !entry_->superseded) {
      put_waiting(entry_->waiting, std::move(call));
      state_.begin_work();
    }
    entry_->keeps_run = may_retry && entry_->held && !entry_->waiting;
    const bool runs_again = entry_->waiting || entry_->keeps_run;
    entry_->backs_off = may_retry && state_.max_retries != 0 && runs_again;
    return runs_again;
  }

  /// Without retries there is no backoff, though a delay in the call's Result still applies. A
  /// dispatcher has no outages, so unavailable() is a retry.
  [[nodiscard]] Result pause_for(const Result& failure) const noexcept {
    const Outcome& outcome = ResultAccess::outcome(failure);
    const bool backs_off = state_.max_retries != 0 && outcome.kind != Outcome::Kind::after;
    return ResultAccess::of({.kind = backs_off ? Outcome::Kind::retry : Outcome::Kind::after,
                             .priority = outcome.priority,
                             .keeps_failures = outcome.keeps_failures,
                             .delay = outcome.delay,
                             .not_before = outcome.not_before,
                             .jitter = outcome.jitter});
  }

  State& state_;
  Shard& shard_;
  AsyncRun<RunId> run_;
  EntryPtr entry_;
  CallRef call_;
  std::uint32_t number_ = 0;  // Which attempt of the call this is, from 1.
  Nanos began_ = 0;
};

/// An async attempt. The AsyncCall and execute each hold it, and whichever releases it last ends
/// it.
class OpenCall {
 public:
  OpenCall(std::shared_ptr<State> state, Attempt&& attempt, CallRef&& call) noexcept
      : state_(std::move(state)), attempt_(std::move(attempt)), call_(std::move(call)) {}

  void execute() noexcept {
    try {
      call_->begin(AsyncCall(this));
    } catch (...) {
      thrown_ = std::current_exception();
    }
    let_go();
  }

  [[nodiscard]] Context& context() const noexcept { return attempt_.context(); }

  void finish(const Result& result, std::exception_ptr error) noexcept {
    finished_ = true;
    result_ = result;
    error_ = std::move(error);
    let_go();
  }

  void let_go() noexcept {
    // acq_rel: the later holder sees all that the earlier one did.
    if (holders_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    const CallGuard inside(*state_);
    call_.reset();
    attempt_.end(result_, take_error());
    delete this;
  }

 private:
  std::exception_ptr take_error() noexcept {
    std::exception_ptr thrown = std::move(thrown_);
    if (error_ || ResultAccess::outcome(result_).kind == Outcome::Kind::done) {
      if (thrown) {
        state_->report_exception(*attempt_.call().type, attempt_.key(), "threw", thrown);
      }
      return std::move(error_);
    }
    if (thrown || finished_) return thrown;
    try {
      return std::make_exception_ptr(std::future_error(std::future_errc::broken_promise));
    } catch (...) {
      return std::current_exception();
    }
  }

  std::shared_ptr<State> state_;
  Attempt attempt_;
  CallRef call_;
  std::atomic<int> holders_{2};

  // Only the AsyncCall uses these, until it releases the attempt.
  bool finished_ = false;
  Result result_ = Result::retry();
  std::exception_ptr error_;
  // Only execute() uses these, until it releases the attempt.
  std::exception_ptr thrown_;
};

Context& context_of(OpenCall& call) noexcept { return call.context(); }

void finish_call(OpenCall& call, const Result& result, std::exception_ptr error) noexcept {
  call.finish(result, std::move(error));
}

void drop_call(OpenCall& call) noexcept { call.let_go(); }

namespace {

void execute(const std::shared_ptr<State>& state, Attempt attempt) noexcept {
  Result result = Result::retry();
  std::exception_ptr error;
  try {
    CallRef call = attempt.call().writable();
    if (call->kind().async) {
      // If this throws, it is before anything has been moved.
      return (new OpenCall(state, std::move(attempt), std::move(call)))->execute();
    }
    result = call->execute(attempt.context());
  } catch (...) {
    error = std::current_exception();
  }
  attempt.end(std::move(result), std::move(error));
}

}  // namespace

void attempt_call(const std::shared_ptr<State>& state, AsyncRun<RunId> run) noexcept {
  const CallGuard inside(*state);
  Attempt attempt(*state, std::move(run));
  if (!attempt.begin()) return;
  const bool sends = attempt.call().kind().async;
  execute(state, std::move(attempt));
  if (sends) state->end_send();
}

}  // namespace reconq::detail::dispatch
