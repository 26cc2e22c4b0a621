#include "dispatch/attempt.hpp"

#include <atomic>
#include <cstdint>
#include <exception>
#include <future>
#include <limits>
#include <mutex>
#include <utility>

#include <reconq/async_call.hpp>

namespace reconq::detail::dispatch {

class Attempt {
 public:
  Attempt(State& state, AsyncRun<RunId> run) noexcept
      : state_(state), shard_(state.table.shard_of(hash_in(run.key()))), run_(std::move(run)) {}

  /// False if the run's call has been withdrawn, or is about to be. The run has then ended.
  bool begin() noexcept {
    std::unique_lock lock(shard_.mutex);
    entry_ = shard_.find(run_.key());
    if (entry_ == nullptr || !entry_->waiting.call || state_.stage() == Stage::cancelled) {
      if (entry_ != nullptr) entry_->backs_off = entry_->keeps_run = false;
      lock.unlock();
      run_.finish(Result::done());
      return false;
    }
    owed_ = take_waiting(*entry_);
    entry_->executing = owed_.call->share();
    entry_->backs_off = false;
    entry_->ran = true;
    owed_.call->type->executing.raise();
    lock.unlock();
    if (owed_.attempts != std::numeric_limits<std::uint32_t>::max()) ++owed_.attempts;
    began_ = state_.clock.now();
    return true;
  }

  [[nodiscard]] StoredCall& call() const noexcept { return *owed_.call; }
  [[nodiscard]] Context& context() const noexcept { return run_.context(); }

  void end(const Result& result, std::exception_ptr error) noexcept {
    const Outcome::Kind kind = ResultAccess::outcome(result).kind;
    const bool succeeded = kind == Outcome::Kind::done;
    CallType& type = *owed_.call->type;
    (succeeded ? type.successes : type.errors).record(state_.clock.now() - began_);
    owed_.error = std::move(error);

    const bool may_retry = !succeeded && kind != Outcome::Kind::give_up;
    if (!leave_entry(may_retry)) {
      run_.finish(succeeded ? Result::done() : Result::give_up());
    } else {
      run_.finish(may_retry ? pause_for(result) : Result::after(Duration()));
    }
    if (owed_.call) {
      state_.deliver(std::move(owed_), succeeded ? CallStatus::succeeded : CallStatus::failed);
    }
    state_.end_work();
  }

 private:
  /// With `may_retry`, a call with a retry left waits again, unless a newer one does. Returns
  /// whether the object needs another run: for a call that waits, or one that a merge may bring.
  bool leave_entry(bool may_retry) noexcept {
    const bool back_off = may_retry && state_.max_retries != 0;
    const bool retry = back_off && owed_.attempts <= state_.max_retries;
    std::unique_lock lock(shard_.mutex);
    owed_.call->type->executing.lower();
    CallRef latest = std::move(entry_->executing);  // A sync may have replaced it.
    if (retry && !entry_->waiting.call && state_.stage() != Stage::cancelled) {
      owed_.call.swap(latest);
      put_waiting(*entry_, std::move(owed_));
      state_.begin_work();
    }
    entry_->keeps_run = may_retry && entry_->held && !entry_->waiting.call;
    const bool runs_again = entry_->waiting.call || entry_->keeps_run;
    entry_->backs_off = back_off && runs_again;
    const EntryPtr unused = state_.erase_if_unused(shard_, *entry_);
    lock.unlock();
    return runs_again;
  }

  /// Without retries there is no backoff, though a delay that the call names still holds.
  [[nodiscard]] Result pause_for(const Result& failure) const noexcept {
    const Outcome& outcome = ResultAccess::outcome(failure);
    if (state_.max_retries != 0 || outcome.kind == Outcome::Kind::after) return failure;
    return Result::after(outcome.not_before);
  }

  State& state_;
  Shard& shard_;
  AsyncRun<RunId> run_;
  Entry* entry_ = nullptr;  // It stays in the table while it has a call in flight.
  Owed owed_;
  Nanos began_ = 0;
};

/// An async attempt. The AsyncCall and execute each hold it, and the later to let go ends it.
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
    const InsideCall inside(*state_);
    call_.reset();
    attempt_.end(result_, take_error());
    delete this;
  }

 private:
  std::exception_ptr take_error() noexcept {
    std::exception_ptr thrown = std::move(thrown_);
    if (error_ || ResultAccess::outcome(result_).kind == Outcome::Kind::done) {
      if (thrown) state_->count_exception();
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

  // The AsyncCall's, until it lets go.
  bool finished_ = false;
  Result result_ = Result::retry();
  std::exception_ptr error_;
  // execute()'s, until it lets go.
  std::exception_ptr thrown_;
};

Context& context_of(OpenCall& call) noexcept { return call.context(); }

void finish_call(OpenCall& call, const Result& result, std::exception_ptr error) noexcept {
  call.finish(result, std::move(error));
}

void drop_call(OpenCall& call) noexcept { call.let_go(); }

void attempt_call(const std::shared_ptr<State>& state, AsyncRun<RunId> run) noexcept {
  const InsideCall inside(*state);
  Attempt attempt(*state, std::move(run));
  if (!attempt.begin()) return;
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
  attempt.end(result, std::move(error));
}

}  // namespace reconq::detail::dispatch
