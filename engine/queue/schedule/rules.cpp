#include "queue/schedule/rules.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/require.hpp"

namespace reconq::detail {
namespace {

constexpr Nanos kDefaultWaitFactor = 10;

Nanos max_wait_of(const Debounce& debounce) noexcept {
  if (debounce.max_wait != Duration()) return debounce.max_wait.nanoseconds().count();
  const Nanos quiet = debounce.quiet.nanoseconds().count();
  return quiet > kForever / kDefaultWaitFactor ? kForever : quiet * kDefaultWaitFactor;
}

void label_new_key(KeyPlan& plan, const AddOptions& options) noexcept {
  plan.priority = options.priority.value_or(Priority::normal);
  plan.tenancy = options.tenant.empty() ? Tenancy::none : Tenancy::given;
}

/// All that an add's options do before it is scheduled.
void apply_options(KeyPlan& plan, const AddRequest& request) noexcept {
  const AddOptions& options = request.options;
  if (plan.resync) plan = plan.lifted();
  if (!plan.live()) {
    label_new_key(plan, options);
  } else if (options.priority > plan.priority) {
    plan.priority = *options.priority;
    plan.state = plan.state.relisted();
  }
  if (options.supersede && plan.state.running()) {
    plan.superseded = true;
    plan.state = plan.state.as_voided();
  }
  if (options.reset_backoff) {
    const bool at_once = request.deadline == 0 && !request.rate_limited;
    if (at_once && plan.state.backing_off()) plan.state = plan.state.without_delay();
    plan.state = plan.state.forgotten().as_plain_delay();
    plan.backoff_end = 0;
    plan.urgent |= at_once;
  }
}

KeyState delayed(KeyState state, Tick tick, Deadline deadline) noexcept {
  if (deadline == Deadline::latest) return state.pushed_back_to(tick);
  return (deadline == Deadline::replace ? state.without_delay() : state).delayed_until(tick);
}

/// Drops the adds that wait for a run or a debounce to end. A key that is ready stays so.
KeyPlan without_waiting_adds(KeyPlan plan) noexcept {
  if (plan.state.running()) plan.state = plan.state.without_owed_run();
  return plan.without_debounce();
}

/// Under DuringBackoff::wait, the retry that is about to be set stands for all of this.
KeyPlan left_to_retry(KeyPlan plan) noexcept {
  plan.state = plan.state.without_delay();
  return plan.urgent ? plan : without_waiting_adds(plan);
}

}  // namespace

void check_scheduling(const QueueOptions& options) {
  require(options.during_backoff <= DuringBackoff::wait,
          "QueueOptions::during_backoff must be run_now or wait");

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

void check(const AddOptions& options) {
  require(options.priority <= Priority::high, "AddOptions::priority must be low, normal or high");
  require(options.tenant.size() <= max_tenant_size,
          "AddOptions::tenant must be at most 1024 bytes");
  require(options.deadline <= Deadline::latest,
          "AddOptions::deadline must be earliest, replace or latest");
}

Rules::Rules(const QueueOptions& options, const TickScale& scale) noexcept
    : scale_(scale),
      quiet_(options.debounce.quiet.nanoseconds().count()),
      max_wait_(max_wait_of(options.debounce)),
      waits_(options.during_backoff == DuringBackoff::wait),
      shape_ends_(waits() || options.measure_times),
      shape_adds_(debounces() || shape_ends_) {}

KeyPlan Rules::added(KeyPlan plan, const AddRequest& request, Nanos now, Limiter::Draw& backoff,
                     AddVerdict& verdict) const {
  if (request.is_resync()) return resynced(plan, request.options, now, verdict);
  const bool was_delayed = plan.state.delayed();
  const bool only_resync = plan.resync;
  apply_options(plan, request);
  verdict = {.merged = true};
  if (waits_ && plan.state.backing_off()) return plan;

  const Deadline deadline = request.options.deadline;
  if (request.rate_limited) {
    Nanos delay = scale_.time_until(plan.backoff_end, now);
    verdict.failure = delay == 0;
    if (verdict.failure) {
      plan.state = plan.state.failed();
      delay = backoff.delay(plan.state.failures());
    }
    if (delay > 0) {
      verdict.merged = was_delayed;
      if (waits_) plan = left_to_retry(plan);
      if (only_resync) plan = without_waiting_adds(plan);
      const Tick tick = scale_.deadline(now, delay);
      if (limits_retries_) plan.backoff_end = tick;
      return plan.with(delayed(plan.state, tick, deadline).as_backoff());
    }
  } else if (request.deadline != 0) {
    verdict.merged = was_delayed;
    return plan.with(delayed(plan.state, request.deadline, deadline));
  }

  if (deadline == Deadline::latest && plan.state.delayed()) return plan;
  if (deadline == Deadline::replace) plan.state = plan.state.without_delay();
  if (debounces() && !request.rate_limited && !plan.state.owed()) {
    verdict.merged = plan.debouncing();
    return debounced(plan, now);
  }
  verdict.merged = plan.state.owed();
  return plan.with(plan.state.added());
}

KeyPlan Rules::resynced(KeyPlan plan, const AddOptions& options, Nanos now,
                        AddVerdict& verdict) const noexcept {
  verdict = {.merged = plan.awaited() || plan.state.backing_off()};
  if (verdict.merged) return plan;
  if (!plan.live()) label_new_key(plan, options);
  plan.resync = true;
  plan.own_priority = std::exchange(plan.priority, Priority::low);
  return debounces() ? debounced(plan, now) : plan.with(plan.state.added());
}

KeyPlan Rules::debounced(KeyPlan plan, Nanos now) const noexcept {
  // Its timer is about to fire. One that was posted now could miss the advance that made it due.
  if (plan.debouncing() && plan.debounce_limit <= scale_.floor(now)) return plan;
  if (!plan.debouncing()) plan.debounce_limit = scale_.deadline(now, max_wait_);
  // An add that read the clock earlier may get here later.
  plan.quiet_at = std::clamp(scale_.deadline(now, quiet_), plan.quiet_at, plan.debounce_limit);
  return plan;
}

KeyPlan Rules::ended(KeyPlan plan, Ending& ending) const noexcept {
  if (plan.state.voided()) return plan.with(ending.of(plan.state));
  if (const std::optional<Priority> priority = ending.priority(); priority && plan.resync) {
    plan.own_priority = *priority;
  } else if (priority) {
    plan.priority = plan.awaited() ? std::max(plan.priority, *priority) : *priority;
  }

  ending.set_backoff_end(plan.backoff_end);
  if (const Tick retry = ending.retry_tick(plan.state); retry != 0) {
    if (waits_) plan = left_to_retry(plan);
    if (plan.resync) plan = without_waiting_adds(plan);
    if (limits_retries_ && ending.counts_failure()) plan.backoff_end = retry;
  } else if (plan.resync && ending.requeues_at_once(plan.state)) {
    plan = plan.lifted();
  }
  return plan.with(ending.of(plan.state));
}

}  // namespace reconq::detail
