#include <sys/random.h>

#include <chrono>
#include <cstddef>
#include <utility>

#include <reconq/backoff.hpp>

#include "base/random_at.hpp"
#include "base/require.hpp"
#include "timer/backoff_policy.hpp"

namespace reconq {
namespace {

using detail::BackoffPolicy;
using detail::Nanos;
using detail::require;

Nanos nanos(Duration duration) { return duration.nanoseconds().count(); }

// Built in place: at -O2, g++ 12 warns that moving the variant reads uninitialized memory.
template <class Step>
BackoffPolicy then(BackoffPolicy policy, Step step) {
  policy.steps.emplace_back(std::move(step));
  return policy;
}

}  // namespace

std::uint64_t detail::random_seed() noexcept {
  std::uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed) return seed;
  // getrandom can fail early in boot, or in a sandbox that forbids it.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return random_at(reinterpret_cast<std::uintptr_t>(&seed), static_cast<std::uint64_t>(now));
}

Backoff::Backoff(BackoffPolicy policy)
    : policy_(std::make_shared<const BackoffPolicy>(std::move(policy))) {}

Backoff Backoff::exponential(Duration base, Duration cap) {
  require(nanos(base) >= 0, "Backoff::exponential: base must not be negative");
  require(cap >= base, "Backoff::exponential: cap must be at least base");
  return Backoff(then({}, BackoffPolicy::Exponential{nanos(base), nanos(cap)}));
}

Backoff Backoff::fast_slow(Duration fast, Duration slow, int fast_attempts) {
  require(nanos(fast) >= 0, "Backoff::fast_slow: fast must not be negative");
  require(nanos(slow) >= 0, "Backoff::fast_slow: slow must not be negative");
  require(fast_attempts >= 0, "Backoff::fast_slow: fast_attempts must not be negative");
  return Backoff(then({}, BackoffPolicy::FastSlow{nanos(fast), nanos(slow),
                                                  static_cast<std::uint32_t>(fast_attempts)}));
}

Backoff Backoff::token_bucket(double per_second, int burst) {
  require(per_second > 0, "Backoff::token_bucket: per_second must be positive");
  require(burst >= 1, "Backoff::token_bucket: burst must be at least 1");
  // Half the range is left for the clock's own reading.
  require(1e9L / per_second * burst < 0x1p62L,
          "Backoff::token_bucket: burst / per_second must be under 146 years");
  return Backoff(then({}, BackoffPolicy::Bucket{{per_second, static_cast<std::size_t>(burst)}}));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the published signature.
Backoff Backoff::max_of(Backoff first, Backoff second) {
  BackoffPolicy both = *first.policy_;
  const auto& steps = second.policy_->steps;
  both.steps.insert(both.steps.end(), steps.begin(), steps.end());
  return Backoff(then(std::move(both), BackoffPolicy::Max{steps.size()}));
}

Backoff Backoff::client_go_default() {
  return max_of(exponential(std::chrono::milliseconds(5), std::chrono::seconds(1000)),
                token_bucket(10, 100));
}

Backoff Backoff::custom(std::function<std::chrono::nanoseconds(std::uint32_t)> delay) {
  require(static_cast<bool>(delay), "Backoff::custom: delay must not be empty");
  return Backoff(then({}, BackoffPolicy::Custom{std::move(delay)}));
}

Backoff Backoff::capped(Duration cap) const {
  require(nanos(cap) >= 0, "Backoff::capped: cap must not be negative");
  return Backoff(then(*policy_, BackoffPolicy::Cap{nanos(cap)}));
}

Backoff Backoff::with_jitter(double fraction, std::uint64_t seed) const {
  require(fraction >= 0 && fraction <= 1, "Backoff::with_jitter: fraction must be from 0 to 1");
  return Backoff(then(*policy_, BackoffPolicy::Jitter{fraction, seed}));
}

}  // namespace reconq
