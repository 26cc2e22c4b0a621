// What happens between the user's Result and the end of its run: the retry limit and the hooks.
// Any thread may call it.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>

#include <reconq/detail/controller_core.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {

class Reporter {
 public:
  Reporter(Engine& engine, Reconciler& reconciler, const ControllerOptions& options) noexcept
      : engine_(engine), reconciler_(reconciler), max_retries_(options.max_retries) {}

  void report_error(const Lease& lease, const std::exception_ptr& error) const noexcept {
    engine_.count(Event::exception);
    call_hook([&] { reconciler_.on_error(lease, error); });
  }

  /// Turns a retry past the limit into a give-up, and reports a give-up.
  void review(const Lease& lease, Result& result) const noexcept {
    const Outcome::Kind kind = ResultAccess::outcome(result).kind;
    if (kind == Outcome::Kind::give_up || (kind == Outcome::Kind::retry && max_retries_)) {
      review_failure(lease, result);
    }
  }

 private:
  [[gnu::noinline]] void review_failure(const Lease& lease, Result& result) const noexcept {
    const Outcome outcome = ResultAccess::outcome(result);
    const bool retry = outcome.kind == Outcome::Kind::retry;
    // The count goes before the hook runs, or an add that voids the run meanwhile would keep it.
    const auto counted = engine_.give_up_past(lease.id, retry ? *max_retries_ : 0);
    if (!counted) return;
    result =
        outcome.priority ? Result::give_up().with_priority(*outcome.priority) : Result::give_up();
    const std::uint32_t failures = retry ? *counted : lease.failures;
    call_hook([&] { reconciler_.on_give_up(lease, failures); });
  }

  void call_hook(const auto& hook) const noexcept {
    try {
      hook();
    } catch (...) {
      engine_.count(Event::exception);
    }
  }

  Engine& engine_;
  Reconciler& reconciler_;
  std::optional<std::uint32_t> max_retries_;
};

}  // namespace reconq::detail
