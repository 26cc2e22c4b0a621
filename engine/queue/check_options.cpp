#include "queue/check_options.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include <reconq/stats.hpp>

namespace reconq::detail {

void check(const QueueOptions& options) {
  using std::chrono::hours;
  using std::chrono::microseconds;
  require(options.max_keys >= 1, "QueueOptions::max_keys must be at least 1");
  require(
      options.pending_delay == PendingDelay::keep || options.pending_delay == PendingDelay::clear,
      "QueueOptions::pending_delay must be keep or clear");
  // A finer tick would run out of deadline bits within a process's life.
  require(options.tick >= microseconds(100) && options.tick <= hours(1),
          "QueueOptions::tick must be from 100 microseconds to 1 hour");
  require(options.spin >= Duration(), "QueueOptions::spin must not be negative");
  require(options.forget_after > Duration(), "QueueOptions::forget_after must be positive");
  require(options.during_backoff <= DuringBackoff::wait,
          "QueueOptions::during_backoff must be run_now or wait");
  require(options.driver <= Driver::caller, "QueueOptions::driver must be threads or caller");

  const auto [quiet, max_wait] = options.debounce;
  require(quiet >= Duration(), "QueueOptions::debounce.quiet must not be negative");
  require(max_wait >= Duration(), "QueueOptions::debounce.max_wait must not be negative");
  require(max_wait == Duration() || quiet != Duration(),
          "QueueOptions::debounce.max_wait needs debounce.quiet");
  require(max_wait == Duration() || max_wait >= quiet,
          "QueueOptions::debounce.max_wait must be at least debounce.quiet");

  const RunCaps& caps = options.max_running;
  require(caps.low >= 1, "QueueOptions::max_running.low must be at least 1");
  require(caps.normal >= 1, "QueueOptions::max_running.normal must be at least 1");
  require(caps.high >= 1, "QueueOptions::max_running.high must be at least 1");
  require(caps.tenant >= 1, "QueueOptions::max_running.tenant must be at least 1");

  const auto [per_second, burst] = options.dispatch_rate;
  require(per_second > 0, "QueueOptions::dispatch_rate.per_second must be positive");
  require(burst >= 1, "QueueOptions::dispatch_rate.burst must be at least 1");
  require(burst == 1 || std::isfinite(per_second),
          "QueueOptions::dispatch_rate.burst needs dispatch_rate.per_second");
  constexpr double kCentury = 100 * 365.25 * 24 * 3600;
  require(static_cast<double>(burst) / std::min(per_second, 1e9) <= kCentury,
          "QueueOptions::dispatch_rate.burst must refill within a century at "
          "dispatch_rate.per_second");
}

void check(const KeyInfo& info) {
  require(info.state <= KeyPhase::failed, "KeyInfo::state must be a KeyPhase");
  require(info.failures <= max_failures, "KeyInfo::failures must be at most 4095");
  require(info.failures != 0 || info.state != KeyPhase::failed,
          "KeyInfo::failures must be at least 1 in KeyPhase::failed");
  require(info.priority <= Priority::high, "KeyInfo::priority must be low, normal or high");
  require(info.tenant.size() <= max_tenant_size, "KeyInfo::tenant must be at most 1024 bytes");
}

}  // namespace reconq::detail
