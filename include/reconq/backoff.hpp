#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include <reconq/duration.hpp>

namespace reconq {

namespace detail {
struct BackoffPolicy;
class Limiter;
inline constexpr std::chrono::nanoseconds kDefaultBackoffBase = std::chrono::milliseconds(5);
inline constexpr std::chrono::nanoseconds kDefaultBackoffCap = std::chrono::seconds(1000);
/// A value that differs from call to call and from process to process.
std::uint64_t random_seed() noexcept;
}  // namespace detail

/// How long a failing key waits before its next run.
///
/// A copyable value: each queue that is given one keeps state of its own, such as a bucket's
/// tokens. A bad argument throws std::invalid_argument that names it.
class Backoff {
 public:
  /// `base` after the first failure, doubling up to `cap`.
  [[nodiscard]] static Backoff exponential(Duration base, Duration cap);
  /// `fast` for the first `fast_attempts` failures, then `slow`.
  [[nodiscard]] static Backoff fast_slow(Duration fast, Duration slow, int fast_attempts);
  /// One bucket for all keys. Each failure takes a token, and waits if it has to borrow one.
  [[nodiscard]] static Backoff token_bucket(double per_second, int burst);
  /// The longer of two delays.
  [[nodiscard]] static Backoff max_of(Backoff first, Backoff second);
  /// max_of(exponential(5ms, 1000s), token_bucket(10, 100))
  [[nodiscard]] static Backoff client_go_default();
  /// Calls `delay` with the failure count, from 1. It may run on several threads at once, and more
  /// than once for one failure. If it throws in add_rate_limited, so does that call, with no
  /// effect. If it throws at the end of a run, that is logged, and the default backoff stands in
  /// for it.
  [[nodiscard]] static Backoff custom(
      std::function<std::chrono::nanoseconds(std::uint32_t failures)> delay);

  /// This delay, but never more than `cap`.
  [[nodiscard]] Backoff capped(Duration cap) const;
  /// This delay, moved at random by up to `fraction` (0 to 1) of itself either way. It also
  /// spreads retries above their Result::not_before.
  [[nodiscard]] Backoff with_jitter(double fraction,
                                    std::uint64_t seed = detail::random_seed()) const;

  // Moving copies, so that no Backoff is ever empty.
  Backoff(const Backoff&) = default;
  Backoff& operator=(const Backoff&) = default;
  ~Backoff() = default;

 private:
  friend class detail::Limiter;
  explicit Backoff(detail::BackoffPolicy policy);

  std::shared_ptr<const detail::BackoffPolicy> policy_;
};

}  // namespace reconq
