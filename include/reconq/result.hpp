#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <reconq/add_options.hpp>
#include <reconq/detail/shared_text.hpp>
#include <reconq/duration.hpp>

namespace reconq {

/// A key keeps at most this many bytes of its last error.
inline constexpr std::size_t max_error_size = 256;

namespace detail {
/// Cuts an error to max_error_size, though not inside a UTF-8 character.
constexpr std::string_view shortened(std::string_view error) noexcept {
  std::size_t size = std::min(error.size(), max_error_size);
  while (size < error.size() && size > max_error_size - 3 &&
         (static_cast<unsigned char>(error[size]) & 0xC0U) == 0x80U) {
    --size;
  }
  return error.substr(0, size);
}

struct Outcome {
  enum class Kind : std::uint8_t { done, retry, after, unavailable, give_up };

  Kind kind = Kind::done;
  std::optional<Priority> priority{};
  bool keeps_failures = false;
  Duration delay{};
  Duration not_before{};
  double jitter = 0;
  SharedText error{};

  [[nodiscard]] constexpr bool succeeds() const noexcept {
    return (kind == Kind::done || kind == Kind::after) && !keeps_failures;
  }
};
struct ResultAccess;
}  // namespace detail

/// How a run ended, and when the key should run again. No Result cancels a run that an add has
/// asked for, though with DuringBackoff::wait that run waits for the retry. For a dispatcher's
/// call, every Result except done() is a failure. with_priority and keeping_failures are not meant
/// for such calls.
class Result {
 public:
  /// Success: clears the failure count.
  [[nodiscard]] static constexpr Result done() noexcept { return Result({.kind = Kind::done}); }
  /// Counts a failure, and runs again after the backoff. An exception from a reconciler has the
  /// same effect.
  [[nodiscard]] static constexpr Result retry() noexcept { return Result({.kind = Kind::retry}); }
  /// Clears the failure count, and runs again after `delay`. Zero or less makes the key ready at
  /// once, behind the keys that are already ready.
  [[nodiscard]] static constexpr Result after(Duration delay) noexcept {
    return Result({.kind = Kind::after, .delay = delay});
  }
  /// A terminal error: clears the failure count, does not retry, and calls Hooks::on_give_up.
  [[nodiscard]] static constexpr Result give_up() noexcept {
    return Result({.kind = Kind::give_up});
  }

  /// The backend is down, which is not this key's fault. The key stays ready and keeps its failure
  /// count. The queue enters an outage: it starts one run at a time, spaced by
  /// QueueOptions::outage_backoff, until one of those runs ends with another result. For a
  /// dispatcher's call, this is the same as retry().
  [[nodiscard]] static constexpr Result unavailable() noexcept {
    return Result({.kind = Kind::unavailable});
  }

  /// Leaves a copy of `error`, cut to max_error_size, in the key's KeyInfo::last_error.
  [[nodiscard]] Result because(std::string_view error) const noexcept {
    Result copy = *this;
    copy.outcome_.error = detail::SharedText(detail::shortened(error));
    return copy;
  }

  /// Moves the delay of retry() or after() at random by up to `fraction` (0 to 1) either way.
  [[nodiscard]] constexpr Result with_jitter(double fraction) const {
    const bool in_range = fraction >= 0 && fraction <= 1;
    if (!in_range) {
      throw std::invalid_argument("reconq: Result::with_jitter: fraction must be from 0 to 1");
    }
    Result copy = *this;
    copy.outcome_.jitter = fraction;
    return copy;
  }

  /// Sets a minimum for the delay of retry() or after(), such as a server's Retry-After. It also
  /// postpones a pending delay. With unavailable(), it is the minimum time until the next run.
  ///
  /// Jitter, from this Result or from a retry's Backoff, only raises the minimum. So keys that
  /// return retry().not_before(60s).with_jitter(0.2) come back spread over 60 to 72 s.
  [[nodiscard]] constexpr Result not_before(Duration delay) const noexcept {
    Result copy = *this;
    copy.outcome_.not_before = delay;
    return copy;
  }

  /// Makes done() or after() leave the failure count and the last error as they are, so that the
  /// next failure continues the backoff. after() then also passes this run's reasons to the next
  /// run. If the key has nothing left but its count, that expires after QueueOptions::forget_after.
  [[nodiscard]] constexpr Result keeping_failures() const noexcept {
    Result copy = *this;
    copy.outcome_.keeps_failures = outcome_.kind == Kind::done || outcome_.kind == Kind::after;
    return copy;
  }

  /// Sets the priority of the key's later runs, up or down. It does not lower the priority if an
  /// add is waiting for this run to end.
  [[nodiscard]] constexpr Result with_priority(Priority priority) const {
    if (priority > Priority::high) {
      throw std::invalid_argument(
          "reconq: Result::with_priority: priority must be low, normal or high");
    }
    Result copy = *this;
    copy.outcome_.priority = priority;
    return copy;
  }

 private:
  friend struct detail::ResultAccess;
  using Kind = detail::Outcome::Kind;

  constexpr explicit Result(detail::Outcome outcome) noexcept : outcome_(std::move(outcome)) {}

  detail::Outcome outcome_;
};

struct detail::ResultAccess {
  static constexpr const Outcome& outcome(const Result& result) noexcept { return result.outcome_; }
  static constexpr Result of(const Outcome& outcome) noexcept { return Result(outcome); }
};

}  // namespace reconq
