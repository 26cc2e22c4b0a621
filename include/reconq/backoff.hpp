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
/// It is the counterpart of client-go's RateLimiter, but a copyable value: each queue keeps its own
/// state, such as a bucket's tokens. No duration may be negative. A bad argument throws
/// std::invalid_argument that names it.
class Backoff {
 public:
  /// Waits `base` after the first failure, and doubles with each further one, up to `cap`. `cap`
  /// must be at least `base`.
  [[nodiscard]] static Backoff exponential(Duration base, Duration cap);
  /// Waits `fast` for the first `fast_attempts` failures, then `slow`.
  [[nodiscard]] static Backoff fast_slow(Duration fast, Duration slow, int fast_attempts);
  /// One token bucket shared by all keys. Each failure takes a token, and waits until that token is
  /// due. If two failures of one key race, they may use one token more than they need. `per_second`
  /// must be positive, and `burst` at least 1.
  [[nodiscard]] static Backoff token_bucket(double per_second, int burst);
  /// The longer of two delays.
  [[nodiscard]] static Backoff max_of(Backoff first, Backoff second);
  /// client-go's default for controllers: max_of(exponential(5ms, 1000s), token_bucket(10, 100)).
  [[nodiscard]] static Backoff client_go_default();
  /// Calls `delay` with the failure count, which starts at 1. It may run on several threads at
  /// once, and more than once for one failure. queue.hpp lists the calls that it may make on the
  /// queue.
  ///
  /// If it throws in add_rate_limited, that call throws and has no effect. If it throws at the end
  /// of a run, the error is logged and the default backoff is used instead.
  [[nodiscard]] static Backoff custom(
      std::function<std::chrono::nanoseconds(std::uint32_t failures)> delay);

  /// This delay, but never more than `cap`.
  [[nodiscard]] Backoff capped(Duration cap) const;
  /// This delay, moved at random by up to `fraction` (0 to 1) of itself either way. The same
  /// fraction is also applied, upwards only, to a retry's Result::not_before.
  [[nodiscard]] Backoff with_jitter(double fraction,
                                    std::uint64_t seed = detail::random_seed()) const;

  // There are no move operations, so a Backoff is never empty.
  Backoff(const Backoff&) = default;
  Backoff& operator=(const Backoff&) = default;
  ~Backoff() = default;

 private:
  friend class detail::Limiter;
  explicit Backoff(detail::BackoffPolicy policy);

  std::shared_ptr<const detail::BackoffPolicy> policy_;
};

}  // namespace reconq
