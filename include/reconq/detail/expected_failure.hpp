// A base of exceptions that say that a backend refused, and not that the code is at fault.
#pragma once

#include <exception>

#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq::detail {

class ExpectedFailure {
 public:
  /// Returns whether `error` is one. If so, it makes `result` wait as long as the backend asked.
  static bool delay(const std::exception_ptr& error, Result& result) noexcept {
    try {
      std::rethrow_exception(error);
    } catch (const ExpectedFailure& failure) {
      if (failure.retry_after_ > ResultAccess::outcome(result).not_before) {
        result = result.not_before(failure.retry_after_);
      }
      return true;
    } catch (...) {
      return false;
    }
  }

 protected:
  explicit ExpectedFailure(Duration retry_after = {}) noexcept : retry_after_(retry_after) {}

  [[nodiscard]] Duration asked_delay() const noexcept { return retry_after_; }

 private:
  Duration retry_after_;
};

}  // namespace reconq::detail
