// Scheduling options that are bad or contradict each other are refused, by name.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

/// A value that no enumerator has.
template <class Enum>
Enum out_of_range() {
  const std::uint8_t byte = 7;
  Enum value{};
  std::memcpy(&value, &byte, sizeof value);
  return value;
}

Result do_nothing(int /*key*/, Context& /*context*/) { return Result::done(); }
void drop_run(AsyncRun<int> /*run*/) {}

testing::AssertionResult queue_refuses(std::string_view field, const QueueOptions& options) {
  return rejects(field, [&] { const Queue<int> queue(options); });
}

testing::AssertionResult controller_refuses(std::string_view field,
                                            const ControllerOptions& options) {
  return rejects(field, [&] { const Controller<int> controller(do_nothing, options); });
}

TEST(SchedulingOptions, ADebounceMustMakeSense) {
  EXPECT_TRUE(queue_refuses("debounce.quiet", {.debounce = {.quiet = -1s}}));
  EXPECT_TRUE(queue_refuses("debounce.max_wait", {.debounce = {.quiet = 1s, .max_wait = -1s}}));
  for (const std::string_view field : {"debounce.quiet", "debounce.max_wait"}) {
    EXPECT_TRUE(queue_refuses(field, {.debounce = {.max_wait = 1s}}));
    EXPECT_TRUE(queue_refuses(field, {.debounce = {.quiet = 2s, .max_wait = 1s}}));
  }
}

TEST(SchedulingOptions, ACapMustLetAKeyRun) {
  EXPECT_TRUE(queue_refuses("max_running.low", {.max_running = {.low = 0}}));
  EXPECT_TRUE(queue_refuses("max_running.normal", {.max_running = {.normal = 0}}));
  EXPECT_TRUE(queue_refuses("max_running.high", {.max_running = {.high = 0}}));
  EXPECT_TRUE(queue_refuses("max_running.tenant", {.max_running = {.tenant = 0}}));
  EXPECT_TRUE(controller_refuses("max_running.low", {.queue = {.max_running = {.low = 0}}}));
}

TEST(SchedulingOptions, ARateMustLetAKeyRun) {
  using Double = std::numeric_limits<double>;
  for (const double rate : {0.0, -1.0, -Double::infinity(), Double::quiet_NaN()}) {
    EXPECT_TRUE(queue_refuses("dispatch_rate.per_second", {.dispatch_rate = {.per_second = rate}}));
  }
  EXPECT_TRUE(
      queue_refuses("dispatch_rate.burst", {.dispatch_rate = {.per_second = 1, .burst = 0}}));
  for (const std::string_view field : {"dispatch_rate.per_second", "dispatch_rate.burst"}) {
    EXPECT_TRUE(queue_refuses(field, {.dispatch_rate = {.burst = 2}}));
    EXPECT_TRUE(queue_refuses(field, {.dispatch_rate = {.per_second = 1e-300}}));
  }
}

TEST(SchedulingOptions, AControllersLimitsMustBeInRange) {
  EXPECT_TRUE(controller_refuses("max_retries", {.max_retries = max_failures}));
  EXPECT_TRUE(controller_refuses("timeout", {.timeout = 0s}));
  EXPECT_TRUE(controller_refuses("timeout", {.timeout = -1s}));
  EXPECT_TRUE(controller_refuses("max_async_runs", {.max_async_runs = 10}));
  EXPECT_TRUE(rejects("max_async_runs",
                      [] { const Controller<int> controller(drop_run, {.max_async_runs = 0}); }));
}

TEST(SchedulingOptions, AnEnumMustHaveOneOfItsValues) {
  EXPECT_TRUE(queue_refuses("during_backoff", {.during_backoff = out_of_range<DuringBackoff>()}));
  EXPECT_TRUE(rejects("priority", [] {
    static_cast<void>(Result::done().with_priority(out_of_range<Priority>()));
  }));
}

TEST(SchedulingOptions, ABadAddHasNoEffect) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_after(1, 1h);
  const auto expect_refused = [&](std::string_view field, const AddOptions& options) {
    for (const int key : {1, 2}) {
      EXPECT_TRUE(rejects(field, [&] { queue.add(key, options); }));
      EXPECT_TRUE(rejects(field, [&] { queue.add_after(key, 1s, options); }));
      EXPECT_TRUE(rejects(field, [&] { queue.add_rate_limited(key, options); }));
      EXPECT_TRUE(rejects(field, [&] { queue.add_many(Ints{key}, options); }));
    }
  };
  expect_refused("priority", {.priority = out_of_range<Priority>()});
  expect_refused("deadline", {.deadline = out_of_range<Deadline>()});
  expect_refused("tenant", {.tenant = std::string(max_tenant_size + 1, 'x')});
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 1, .tracked = 1}));
  EXPECT_EQ(info(queue, 1).due, moment(1h));
  EXPECT_EQ(queue.failures(1), 0U);
}

TEST(SchedulingOptions, SetWorkersMustStayWithinItsLimit) {
  Controller<int> bounded(do_nothing, {.max_workers = 4});
  EXPECT_TRUE(rejects("workers", [&] { bounded.set_workers(0); }));
  EXPECT_TRUE(rejects("max_workers", [&] { bounded.set_workers(5); }));
  EXPECT_NO_THROW(bounded.set_workers(4));

  Controller<int> unbounded(do_nothing);
  EXPECT_TRUE(rejects("workers", [&] { unbounded.set_workers(4'097); }));
  EXPECT_NO_THROW(unbounded.set_workers(4'096));
}

TEST(SchedulingOptions, ValuesAtTheirLimitsWork) {
  constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max() - 1;
  for (const DispatchRate rate : {DispatchRate{1e-9, 3}, DispatchRate{1e300, 1'000'000'000}}) {
    ManualClock clock;
    Mailbox mailbox;
    Controller<int> controller(mailbox.reconciler(),
                               {.queue = {.clock = &clock,
                                          .debounce = {.quiet = 1ns, .max_wait = 1ns},
                                          .max_running = {kHuge, kHuge, kHuge, kHuge},
                                          .dispatch_rate = rate},
                                .max_retries = max_failures - 1,
                                .timeout = 1ns,
                                .max_async_runs = kHuge});
    controller.add_many(Ints{1, 2, 3}, {.tenant = "a"});
    clock.advance(1ms);
    EXPECT_EQ(controller.run_ready(), 3U) << "at a rate of " << rate.per_second;
  }
}

TEST(SchedulingOptions, AQuietPeriodTooLongToMultiplyDoesNotWrap) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .debounce = {.quiet = std::chrono::years(100)}});
  queue.add(1);
  EXPECT_TRUE(fires_after(queue, clock, std::chrono::years(100)));
}

}  // namespace
}  // namespace reconq::test
