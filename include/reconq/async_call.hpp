#pragma once

#include <exception>
#include <utility>

#include <reconq/context.hpp>
#include <reconq/result.hpp>

namespace reconq {

namespace detail::dispatch {
class OpenCall;

Context& context_of(OpenCall& call) noexcept;
/// Call one of these, once. `error` may be null, and the dispatcher may be gone.
void finish_call(OpenCall& call, const Result& result, std::exception_ptr error) noexcept;
void drop_call(OpenCall& call) noexcept;
}  // namespace detail::dispatch

/// One attempt of an async call. The attempt ends once this has been finished and execute has
/// returned. Until then, the call object stays alive, and no other call for the same key starts.
///
/// One thread uses it at a time. It may move between threads and finish on any of them. Finishing
/// it again, or finishing a moved-from one, does nothing. It may outlive its dispatcher, whose
/// destructor gives the call the outcome `closed`; finishing it then only frees the call.
///
/// It is move-only. To capture it in a std::function, wrap it in a std::shared_ptr.
class AsyncCall {
 public:
  AsyncCall(AsyncCall&& other) noexcept : call_(std::exchange(other.call_, nullptr)) {}

  /// If this handle holds an unfinished attempt, that attempt fails as in the destructor.
  AsyncCall& operator=(AsyncCall&& other) noexcept {
    const AsyncCall dropped(std::exchange(call_, std::exchange(other.call_, nullptr)));
    return *this;
  }

  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;

  /// An unfinished attempt fails with the exception that execute threw, or else with
  /// std::future_errc::broken_promise.
  ~AsyncCall() {
    if (call_ != nullptr) detail::dispatch::drop_call(*call_);
  }

  /// The reference is valid until this handle is finished, even if the handle is moved.
  [[nodiscard]] Context& context() const noexcept { return detail::dispatch::context_of(*call_); }

  /// Finishes the attempt. The call's outcome callback may run inside this function.
  void finish(const Result& result) noexcept { end(result, nullptr); }

  /// Finishes the attempt as a failure, and puts `error` in the CallOutcome. With the default
  /// `result`, it is as if execute had thrown. Result::done() is treated as Result::give_up().
  void fail(std::exception_ptr error, const Result& result = Result::retry()) noexcept {
    const bool done = detail::ResultAccess::outcome(result).kind == detail::Outcome::Kind::done;
    end(done ? Result::give_up() : result, std::move(error));
  }

 private:
  friend class detail::dispatch::OpenCall;

  explicit AsyncCall(detail::dispatch::OpenCall* call) noexcept : call_(call) {}

  void end(const Result& result, std::exception_ptr error) noexcept {
    if (call_ == nullptr) return;
    detail::dispatch::finish_call(*std::exchange(call_, nullptr), result, std::move(error));
  }

  detail::dispatch::OpenCall* call_;  // Null once finished.
};

}  // namespace reconq
