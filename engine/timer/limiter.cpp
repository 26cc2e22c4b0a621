#include "timer/limiter.hpp"

#include <algorithm>
#include <variant>

#include "base/random_at.hpp"

namespace reconq::detail {
namespace {

Nanos custom_delay(const BackoffPolicy::Custom& custom, std::uint32_t failures,
                   std::exception_ptr* error) {
  try {
    return std::max<Nanos>(custom.delay(failures).count(), 0);
  } catch (...) {
    if (error == nullptr) throw;
    *error = std::current_exception();
    return exponential_delay(kDefaultBackoffBase.count(), kDefaultBackoffCap.count(), failures);
  }
}

}  // namespace

Limiter::Limiter(const Backoff& backoff)
    : policy_(backoff.policy_), states_(policy_->steps.size()) {
  for (std::size_t step = 0; step < states_.size(); ++step) {
    if (const auto* bucket = std::get_if<BackoffPolicy::Bucket>(&policy_->steps[step])) {
      states_[step].bucket = std::make_unique<TokenBucket>(bucket->rate);
    }
  }
}

std::uint64_t Limiter::next_random(std::size_t step, const BackoffPolicy::Jitter& jitter) noexcept {
  return random_at(jitter.seed, states_[step].draws.fetch_add(1, std::memory_order_relaxed));
}

[[gnu::noinline]] Nanos Limiter::spread(Nanos floor) noexcept {
  Nanos highest = floor;
  for (std::size_t step = 0; step < states_.size(); ++step) {
    if (const auto* jitter = std::get_if<BackoffPolicy::Jitter>(&policy_->steps[step])) {
      highest = std::max(highest, jittered_up(floor, jitter->fraction, next_random(step, *jitter)));
    }
  }
  return highest;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the user's expression.
[[gnu::noinline]] Nanos Limiter::evaluate(std::size_t step, std::uint32_t failures, Nanos now,
                                          std::exception_ptr* error) {
  using Policy = BackoffPolicy;
  const Policy::Step* what = &policy_->steps[step];

  if (const auto* exponential = std::get_if<Policy::Exponential>(what)) {
    return exponential_delay(exponential->base, exponential->cap, failures);
  }
  if (const auto* two = std::get_if<Policy::FastSlow>(what)) {
    return failures <= two->fast_attempts ? two->fast : two->slow;
  }
  if (std::holds_alternative<Policy::Bucket>(*what)) return states_[step].bucket->take(now);
  if (const auto* custom = std::get_if<Policy::Custom>(what)) {
    return custom_delay(*custom, failures, error);
  }

  const Nanos operand = evaluate(step - 1, failures, now, error);
  if (const auto* max = std::get_if<Policy::Max>(what)) {
    return std::max(operand, evaluate(step - 1 - max->second_size, failures, now, error));
  }
  if (const auto* jitter = std::get_if<Policy::Jitter>(what)) {
    return jittered(operand, jitter->fraction, next_random(step, *jitter));
  }
  return std::min(operand, std::get_if<Policy::Cap>(what)->cap);
}

}  // namespace reconq::detail
