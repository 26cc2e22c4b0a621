#include "timer/limiter.hpp"

#include <algorithm>
#include <variant>

#include "base/random_at.hpp"

namespace reconq::detail {
namespace {

Nanos next_interval(Atomic<std::uint64_t>& draws, const TokenInterval& interval) noexcept {
  if (interval.fraction == 0) return interval.whole;
  return interval.before(draws.fetch_add(1, std::memory_order_relaxed) + 1);
}

Nanos take_token(Atomic<Nanos>& full_at, Nanos interval, Nanos depth, Nanos now) noexcept {
  Nanos seen = full_at.load(std::memory_order_relaxed);
  Nanos next = 0;
  do {  // Retries when another thread took a token.
    next = saturating_add(std::max(seen, now), interval);
  } while (!full_at.compare_exchange_weak(seen, next, std::memory_order_relaxed,
                                          std::memory_order_relaxed));
  return next == kForever ? kForever : std::max<Nanos>(next - now - depth, 0);
}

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
    : policy_(backoff.policy_), states_(policy_->steps.size()) {}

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
  if (const auto* bucket = std::get_if<Policy::Bucket>(what)) {
    State& state = states_[step];
    return take_token(state.full_at, next_interval(state.draws, bucket->interval), bucket->depth,
                      now);
  }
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
