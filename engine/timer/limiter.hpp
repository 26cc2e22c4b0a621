// One queue's state for a Backoff. Any thread may call it; lock-free, apart from a custom function.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include <reconq/backoff.hpp>

#include "base/seam.hpp"
#include "timer/backoff_policy.hpp"
#include "timer/token_bucket.hpp"

namespace reconq::detail {

class Limiter {
 public:
  explicit Limiter(const Backoff& backoff);

  /// The delay after a key's `failures`th failure, from 1. Takes a token from each bucket.
  /// What a custom function throws goes to `error`, and the default backoff stands in for that
  /// function. With no `error`, this throws it.
  Nanos delay(std::uint32_t failures, Nanos now, std::exception_ptr* error = nullptr) {
    return evaluate(policy_->steps.size() - 1, failures, now, error);
  }

  /// Raises a positive `floor` at random, by up to the largest fraction of jitter in the backoff.
  Nanos spread(Nanos floor) noexcept;

  /// The delay for one failure, which a CAS loop may ask for many times. It takes a second token
  /// only if another failure of the same key got in first.
  class Draw {
   public:
    Draw(Limiter& limiter, Nanos now, std::exception_ptr* error = nullptr) noexcept
        : limiter_(limiter), now_(now), error_(error) {}

    Nanos delay(std::uint32_t failures) {
      if (std::exchange(failures_, failures) != failures) {
        delay_ = limiter_.delay(failures, now_, error_);
      }
      return delay_;
    }

   private:
    Limiter& limiter_;
    Nanos now_;
    std::exception_ptr* error_;
    Nanos delay_ = 0;
    std::uint32_t failures_ = 0;
  };

 private:
  struct State {
    std::unique_ptr<TokenBucket> bucket;  // Null unless the step is a Bucket.
    // How many random numbers a Jitter step has drawn. Relaxed: it publishes nothing.
    Atomic<std::uint64_t> draws;
  };

  Nanos evaluate(std::size_t step, std::uint32_t failures, Nanos now, std::exception_ptr* error);
  std::uint64_t next_random(std::size_t step, const BackoffPolicy::Jitter& jitter) noexcept;

  std::shared_ptr<const BackoffPolicy> policy_;
  std::vector<State> states_;  // One for each step.
};

}  // namespace reconq::detail
