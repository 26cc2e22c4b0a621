// What happens between the user's Result and the end of its run: the retry limit, the hooks
// and the log. Any thread may call it.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include <reconq/detail/controller_core.hpp>
#include <reconq/detail/expected_failure.hpp>
#include <reconq/detail/log.hpp>

#include "queue/finish.hpp"

namespace reconq::detail {

class Reporter {
 public:
  Reporter(Engine& engine, Reconciler& reconciler, const ControllerOptions& options)
      : engine_(engine),
        reconciler_(reconciler),
        max_retries_(options.max_retries),
        name_(options.name) {}

  void name_if_unnamed(std::string_view name) {
    const std::lock_guard lock(name_mutex_);
    if (name_.empty()) name_ = name;
  }

  /// Reports an exception from a run. If `result` is a failure with no text, it gets the
  /// exception's message.
  [[gnu::noinline]] void report_error(const RunHandle& handle, const std::exception_ptr& error,
                                      Result& result) const noexcept {
    if (!ExpectedFailure::delay(error, result)) engine_.count_event(Event::exception);
    try {
      const Outcome& outcome = ResultAccess::outcome(result);
      if (outcome.error.empty() && !outcome.succeeds()) result = result.because(message_of(error));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the key does without.
    }
    const auto hook = [&] { return reconciler_.on_error(handle, error); };
    if (!call_hook(handle, "Hooks::on_error threw", hook)) log(handle, "the run failed", error);
  }

  /// Call it while handling an exception that kept a key from Hooks::on_dropped, or came from that.
  void report_lost_key(std::string_view key) const noexcept {
    engine_.count_event(Event::exception);
    log_exception(source(), key, "Hooks::on_dropped failed", std::current_exception());
  }

  /// Turns a retry past the limit into a give-up, and reports a give-up.
  void review(const RunHandle& handle, Result& result) const noexcept {
    const Outcome::Kind kind = ResultAccess::outcome(result).kind;
    if (kind == Outcome::Kind::give_up || (kind == Outcome::Kind::retry && max_retries_)) {
      review_failure(handle, result);
    }
  }

 private:
  [[gnu::noinline]] void review_failure(const RunHandle& handle, Result& result) const noexcept {
    const Outcome outcome = ResultAccess::outcome(result);
    const bool retry = outcome.kind == Outcome::Kind::retry;
    // Clear the failure count before the hook runs. Otherwise it would survive if an add superseded
    // the run meanwhile.
    const auto counted = give_up_past(engine_, handle.id, retry ? *max_retries_ : 0);
    if (!counted) return;
    result = ResultAccess::of(
        {.kind = Outcome::Kind::give_up, .priority = outcome.priority, .error = outcome.error});
    const std::uint32_t failures = retry ? *counted : handle.failures;
    const auto hook = [&] { return reconciler_.on_give_up(handle, failures); };
    if (call_hook(handle, "Hooks::on_give_up threw", hook)) return;
    const std::string_view what =
        retry ? "given up: it is past max_retries" : "given up by its reconciler";
    std::array<char, 64 + max_error_size> line;
    std::size_t size = what.copy(line.data(), what.size());
    if (!outcome.error.empty()) {
      size += std::string_view(": ").copy(&line[size], 2);
      size += outcome.error.view().copy(&line[size], max_error_size);
    }
    log(handle, {line.data(), size}, nullptr);
  }

  /// False if there is no such hook, or it threw.
  bool call_hook(const RunHandle& handle, std::string_view if_it_throws,
                 const auto& hook) const noexcept {
    try {
      return hook();
    } catch (...) {
      engine_.count_event(Event::exception);
      log(handle, if_it_throws, std::current_exception());
      return false;
    }
  }

  [[nodiscard]] std::string_view source() const noexcept {
    const std::lock_guard lock(name_mutex_);
    return name_.empty() ? "controller" : std::string_view(name_);
  }

  /// `error` may be null.
  void log(const RunHandle& handle, std::string_view what,
           const std::exception_ptr& error) const noexcept {
    const std::string key = reconciler_.describe(handle);
    if (error) return log_exception(source(), key, what, error);
    detail::log(LogLevel::error, source(), key, what);
  }

  Engine& engine_;
  Reconciler& reconciler_;
  std::optional<std::uint32_t> max_retries_;
  mutable std::mutex name_mutex_;
  std::string name_;  // Once it is not empty, it never changes.
};

}  // namespace reconq::detail
