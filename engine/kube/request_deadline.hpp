// How long a request may still wait, and the errors that end it.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/require.hpp"
#include "base/ticks.hpp"
#include "kube/access.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {

struct RequestDeadline {
  static Nanos now() noexcept {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
  static Nanos after(Nanos delay) noexcept {
    return saturating_add(now(), std::max<Nanos>(delay, 0));
  }

  /// Such as "GET /api/v1/pods".
  std::string during;
  std::stop_token stop;
  Nanos at = kForever;

  [[noreturn]] void fail(Error::Kind kind, std::string_view why) const {
    throw Error(concat({"reconq: ", during, ": ", why}), kind);
  }

  /// Throws if the request is cancelled or late. `awaited` is such as "the server".
  void check(std::string_view awaited) const {
    if (stop.stop_requested()) fail(Error::Kind::cancelled, "cancelled");
    if (now() >= at) fail(Error::Kind::timeout, concat({"timed out waiting for ", awaited}));
  }

  /// For poll: up to the earlier of `limit` and the deadline, rounded up, and at most a minute.
  [[nodiscard]] int milliseconds_until(Nanos limit = kForever) const noexcept {
    const Nanos left = std::clamp<Nanos>(std::min(limit, at) - now(), 0, 60'000'000'000);
    return static_cast<int>((left + 999'999) / 1'000'000);
  }

  /// Returns early for `ready`, a stop or the deadline, and may do so for no reason.
  template <class Ready>
  void wait(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
            Ready ready) const {
    changed.wait_for(lock, stop, std::chrono::milliseconds(milliseconds_until()), ready);
  }
};

/// A call's own timeout, if it has one.
inline Nanos timeout_or(const std::optional<Duration>& given, Nanos otherwise) {
  require(!given || *given > Duration(), "a request's timeout must be positive");
  return given ? given->nanoseconds().count() : otherwise;
}

}  // namespace reconq::detail::kube
