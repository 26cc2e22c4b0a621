#include "plan.hpp"

#include <chrono>
#include <cstddef>
#include <limits>
#include <thread>

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

/// Says whether a plan has the next feature.
class Features {
 public:
  explicit Features(Random& random) : random_(random), mix_(random.below(6)) {}

  [[nodiscard]] bool none() const { return mix_ < 2; }
  bool next() { return mix_ == 5 || (!none() && random_.one_in(3)); }

 private:
  Random& random_;
  std::uint32_t mix_;
};

QueueOptions draw_plain_options(Random& random, ManualClock* clock) {
  const Backoff doubling = Backoff::exponential(100us, 2ms);
  const Backoff throttled = Backoff::max_of(doubling, Backoff::token_bucket(1e5, 50));
  QueueOptions options{
      .backoff = random.one_in(2) ? doubling : throttled.with_jitter(0.5, random.next()),
      .pending_delay = random.one_in(2) ? PendingDelay::keep : PendingDelay::clear,
      .clock = clock,
      .tick = random.one_in(2) ? 100us : 1ms,
      .spin = random.one_in(4) ? 20us : 0us};
  if (random.one_in(3)) options.forget_after = 1ms;
  return options;
}

void draw_scheduling(Random& random, Features& features, QueueOptions& options) {
  if (features.next() && !random.one_in(4)) options.during_backoff = DuringBackoff::wait;
  if (features.next() && !random.one_in(4)) {
    const microseconds quiet(50 + random.below(500));
    options.debounce = {.quiet = quiet, .max_wait = quiet * random.below(4)};
  }
  options.strict_priority = features.next() && random.one_in(2);
  RunCaps& caps = options.max_running;
  if (features.next()) {
    for (std::size_t* cap : {&caps.low, &caps.normal, &caps.high}) {
      if (!random.one_in(3)) *cap = 1 + random.below(4);
    }
  }
  options.measure_times = features.next() && random.one_in(2);
  if (features.next()) caps.tenant = 1 + random.below(3);
  if (features.next() && random.one_in(2)) {
    options.dispatch_rate = {.per_second = 2e5, .burst = 50 + random.below(200)};
  }
}

void draw_controller(Random& random, Features& features, Plan& plan) {
  ControllerOptions& options = plan.options;
  plan.async = features.next() && !random.one_in(4);
  if (plan.async && !random.one_in(4)) {
    options.max_async_runs = 1 + random.below(random.one_in(2) ? 4 : 64);
  }
  plan.batch = plan.async && random.one_in(2);
  if (plan.batch) {
    options.batch = {.max_size = 1 + random.below(random.one_in(2) ? 4 : 64),
                     .linger = microseconds(random.one_in(3) ? 0 : random.below(300))};
  }
  plan.hands_over = features.next() || features.next();
  if (features.next()) options.timeout = microseconds(100 + random.below(2'000));
  if (features.next()) options.max_retries = random.below(3);
  plan.operated = features.next() || features.next();
  if (plan.operated && !plan.has_loop() && random.one_in(2))
    options.max_workers = options.workers + 2;
}

}  // namespace

Plan draw_plan(Random& random, bool controller, ManualClock* clock) {
  Features features(random);
  Plan plan;
  plan.controller = controller;
  plan.options.workers = random.one_in(6) ? 1 : std::thread::hardware_concurrency() + 2;
  plan.options.queue = draw_plain_options(random, clock);
  draw_scheduling(random, features, plan.options.queue);
  if (features.next() && random.one_in(2)) {
    plan.options.queue.driver = Driver::caller;
    plan.options.workers = 1;
  }
  if (controller) draw_controller(random, features, plan);

  const bool tenant_cap = plan.options.queue.max_running.tenant != RunCaps{}.tenant;
  plan.adds = {.priority = features.next() || features.next(),
               .tenant = features.next() || tenant_cap,
               .deadline = features.next(),
               .reset_backoff = features.next(),
               .supersede = features.next()};
  plan.first_wave = random.one_in(3) ? 1 + random.below(2) : 0;
  plan.result_priorities = features.next();
  plan.errors = features.next();
  plan.inspects = features.next() || plan.errors;
  plan.reasons = features.next();
  plan.outages = features.next() && random.one_in(2);
  plan.options.queue.outage_backoff = Backoff::exponential(20us, 200us);
  plan.walks = features.next();

  // Rounds with features are mostly short, so that a brief run meets many combinations.
  const bool slow = plan.async || plan.outages || plan.options.queue.dispatch_rate.burst > 1;
  const bool brief = !features.none() && (slow || !random.one_in(6));
  plan.waves = 2 + random.below(brief ? 6 : 20);
  plan.longest_wave = brief ? 500 : 5'000;
  plan.tickets = !brief && random.one_in(4) ? 30'000 : 3'000;
  return plan;
}

bool Plan::has_timeout() const { return options.timeout != ControllerOptions{}.timeout; }

std::string Plan::describe() const {
  const QueueOptions& queue = options.queue;
  const RunCaps& caps = queue.max_running;
  constexpr std::size_t kNoCap = std::numeric_limits<std::size_t>::max();
  std::string text = controller ? "controller" : "queue";
  text += " with " + std::to_string(options.workers) + " workers";
  const auto note = [&](bool used, const char* name) {
    if (used) text.append(", ").append(name);
  };
  note(queue.clock != nullptr, "manual clock");
  note(queue.pending_delay == PendingDelay::clear, "runs clear delays");
  note(queue.during_backoff == DuringBackoff::wait, "wait during backoff");
  note(queue.debounce.quiet != Duration{}, "debounce");
  note(queue.strict_priority, "strict");
  note(caps.low != kNoCap || caps.normal != kNoCap || caps.high != kNoCap, "priority caps");
  note(caps.tenant != kNoCap, "tenant cap");
  note(queue.dispatch_rate.burst > 1, "rate");
  note(queue.measure_times, "times");
  note(adds.priority, "priorities");
  note(adds.tenant, "tenants");
  note(adds.deadline, "deadlines");
  note(adds.reset_backoff, "reset_backoff");
  note(adds.supersede, "supersede");
  note(result_priorities, "with_priority");
  note(inspects, "inspect");
  note(reasons, "reasons");
  note(errors, "errors");
  note(outages, "outages");
  note(walks, "walks");
  note(has_loop(), "event loop");
  note(async, batch ? "batches" : "async");
  note(options.batch.linger != Duration{}, "linger");
  note(hands_over, "on_dropped");
  note(has_timeout(), "timeout");
  note(options.max_retries.has_value(), "max_retries");
  note(operated, "operated");
  return text;
}

}  // namespace reconq::stress
