// Async reconcilers: their limit, how their runs end, and runs that outlive the controller.
#include <cstddef>
#include <cstdint>
#include <exception>
#include <latch>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

static_assert(std::is_constructible_v<Controller<int>, void (*)(AsyncRun<int>)>);
static_assert(!std::is_constructible_v<Controller<int>, Result (*)(AsyncRun<int>)>,
              "its Result would be lost");

class Async : public testing::Test {
 protected:
  Hooks<int> counting_hooks() {
    return {.on_error = [this](int, const std::exception_ptr&) { errors.bump(); },
            .on_give_up = [this](int, std::uint32_t) { give_ups.bump(); }};
  }

  ManualClock clock;
  Counter errors;
  Counter give_ups;
  Mailbox mailbox;
};

TEST_F(Async, FourWorkersKeepTwoThousandSlowCallsInFlight) {
  Controller<int> controller(mailbox.reconciler(),
                             {.workers = 4, .queue = {.clock = &clock}, .max_async_runs = 2'000});
  controller.add_many(keys_from(0, 20'000));
  controller.start();
  while (clock.now() < moment(1s)) {
    Runs runs = mailbox.collect(2'000);
    await_others_asleep();
    ASSERT_EQ(controller.stats().running, 2'000U);
    clock.advance(100ms);
    finish_all(runs);
  }
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(controller.stats().runs, 20'000U);
}

TEST_F(Async, AHighKeyStartsAtOnceWhileLowOnesFillTheirCap) {
  Controller<int> controller(mailbox.reconciler(),
                             {.workers = 4,
                              .queue = {.clock = &clock, .max_running = {.low = 100}},
                              .max_async_runs = 2'000});
  controller.add_many(keys_from(0, 20'000), kLow);
  controller.start();
  const Runs low = mailbox.collect(100);
  await_others_asleep();
  EXPECT_EQ(controller.stats().running, 100U);
  controller.add(-1, kHigh);
  EXPECT_EQ(mailbox.only().key(), -1);
}

TEST_F(Async, TheLimitIs1024ByDefault) {
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}});
  controller.add_many(keys_from(0, 1'100));
  EXPECT_EQ(controller.run_ready(), 1'024U);
  EXPECT_EQ(controller.run_ready(), 0U);
  finish_all(mailbox.collect());
  EXPECT_EQ(controller.run_ready(), 76U);
}

TEST_F(Async, NoKeyIsTakenUntilThereIsRoomForIt) {
  Controller<int> controller(
      mailbox.reconciler(),
      {.workers = 3, .queue = {.clock = &clock, .strict_priority = true}, .max_async_runs = 1});
  controller.add_many(Ints{1, 2});
  controller.start();
  AsyncRun<int> run = mailbox.only();
  await_others_asleep();
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1, .running = 1, .tracked = 2}));
  controller.add(3, kHigh);
  run.finish(Result::done());
  run = mailbox.only();
  EXPECT_EQ(run.key(), 3);
}

TEST_F(Async, AWorkerThatGoesOffDutyKeepsNoRoom) {
  Controller<int> controller(mailbox.reconciler(),
                             {.workers = 4, .queue = {.clock = &clock}, .max_async_runs = 1});
  controller.start();
  for (int key = 0; key < 40; ++key) {
    await_others_asleep();
    controller.set_workers(key % 2 == 0 ? 1 : 4);
    controller.add(key);
    AsyncRun<int> run = mailbox.only();
    EXPECT_EQ(run.key(), key);
    run.finish(Result::done());
  }
}

TEST_F(Async, AKeyStaysExclusiveUntilItsRunIsFinished) {
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}});
  controller.add(1);
  controller.run_ready();
  EXPECT_EQ(controller.add(1), Added::queued);
  EXPECT_EQ(controller.add(1), Added::merged);
  EXPECT_EQ(controller.run_ready(), 0U);
  EXPECT_FALSE(controller.wait_settled(0s));
  std::jthread([&] { mailbox.only().finish(Result::done()); }).join();
  EXPECT_EQ(controller.run_ready(), 1U);
}

TEST_F(Async, AKeyStaysExclusiveUntilTheReconcilerHasReturned) {
  int runs = 0;
  Controller<int> controller(
      [&](AsyncRun<int> run) {
        if (++runs == 1) controller.add(1);
        run.finish(Result::done());
        EXPECT_EQ(gauges(controller), (Gauges{.running = 1, .tracked = 1}));
      },
      {.workers = 2, .queue = {.clock = &clock}});
  controller.add(1);
  controller.start();
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(runs, 2);
}

TEST_F(Async, ARunThatIsDroppedOrOverwrittenIsARetry) {
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}}, counting_hooks());
  controller.add_many(Ints{1, 2});
  controller.run_ready();
  Runs runs = mailbox.collect();
  runs.at(0) = std::move(runs.at(1));
  EXPECT_EQ(runs.at(0).key(), 2);
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 1, .running = 1, .tracked = 2}));
  runs.clear();
  clock.advance(5ms);
  EXPECT_EQ(controller.run_ready(), 2U);
  for (const AsyncRun<int>& run : mailbox.collect()) EXPECT_EQ(run.context().failures(), 1U);
  EXPECT_EQ(errors.value(), 0);
}

TEST_F(Async, OnlyTheFirstFinishCounts) {
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}}, counting_hooks());
  controller.add(1);
  controller.run_ready();
  AsyncRun<int> run = mailbox.only();
  run.finish(Result::after(1s).with_priority(Priority::low));
  run.finish(Result::give_up());
  run.fail(std::make_exception_ptr(std::runtime_error("late")));
  const KeyInfo found = info(controller.queue(), 1);
  EXPECT_EQ(found.due, moment(1s));
  EXPECT_EQ(found.priority, Priority::low);
  EXPECT_EQ(found.failures, 0U);
  EXPECT_EQ(errors.value() + give_ups.value(), 0);
}

TEST_F(Async, FailIsARetryThatCallsOnErrorWhileTheKeyIsExclusive) {
  const std::exception_ptr error = std::make_exception_ptr(std::runtime_error("refused"));
  Hooks<int> hooks = counting_hooks();
  Controller<int>* subject = nullptr;
  hooks.on_error = [&](int key, const std::exception_ptr& given) {
    errors.bump();
    EXPECT_TRUE(given == error);
    EXPECT_EQ(info(subject->queue(), key).state, KeyPhase::running);
  };
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}, .max_retries = 1},
                             hooks);
  subject = &controller;
  controller.add(1);
  for (const int failures : {1, 2}) {
    controller.run_ready();
    mailbox.only().fail(error);
    EXPECT_EQ(errors.value(), failures);
    EXPECT_EQ(give_ups.value(), failures - 1);
    clock.advance(5ms);
  }
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Async, AReconcilerThatThrowsIsOneRetryAndOneError) {
  Controller<int> controller([](AsyncRun<int>) { throw std::runtime_error("no"); },
                             {.queue = {.clock = &clock}}, counting_hooks());
  controller.add(1);
  EXPECT_EQ(controller.run_ready(), 1U);
  EXPECT_EQ(controller.failures(1), 1U);
  EXPECT_EQ(errors.value(), 1);
  EXPECT_EQ(controller.stats().exceptions, 1U);
}

TEST_F(Async, TheResultOfARunStandsThoughItsReconcilerThrows) {
  Controller<int> controller(
      [&](AsyncRun<int> run) {
        mailbox.reconciler()(std::move(run));
        throw std::runtime_error("no");
      },
      {.queue = {.clock = &clock}}, counting_hooks());
  controller.add(1);
  controller.run_ready();
  EXPECT_EQ(gauges(controller), (Gauges{.running = 1, .tracked = 1}));
  mailbox.only().finish(Result::done());
  EXPECT_EQ(gauges(controller), Gauges{});
  EXPECT_EQ(errors.value(), 1);
}

TEST_F(Async, ShutdownWaitsForRunsInFlight) {
  for (const Shutdown mode : {Shutdown::drain, Shutdown::finish_running}) {
    const bool draining = mode == Shutdown::drain;
    Controller<int> controller(mailbox.reconciler(), {.max_async_runs = 1});
    controller.add_many(Ints{1, 2});
    controller.start();
    AsyncRun<int> run = mailbox.only();
    const std::jthread client([&] {
      await([&] { return controller.add(2) == Added::closed; });
      await_others_asleep();
      EXPECT_EQ(run.context().stop_cause(), draining ? StopCause::none : StopCause::shutdown);
      run.finish(Result::done());
      if (draining) mailbox.only().finish(Result::done());
    });
    const ShutdownReport<int> report = controller.shutdown(mode, kPatience);
    EXPECT_EQ(report.stuck, Ints{});
    EXPECT_EQ(report.dropped_ready, draining ? 0U : 1U);
    EXPECT_EQ(gauges(controller), Gauges{});
  }
}

TEST_F(Async, ARunMayFinishAfterAShutdownThatNamedItAsStuck) {
  Controller<int> controller(mailbox.reconciler());
  controller.add(1);
  controller.start();
  AsyncRun<int> run = mailbox.only();
  EXPECT_EQ(controller.shutdown(Shutdown::drain, 0s).stuck, Ints{1});
  EXPECT_EQ(run.context().stop_cause(), StopCause::shutdown);
  run.finish(Result::after(1h));
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Async, ARunThatOutlivesItsControllerIsStoppedAndCallsNoHook) {
  Runs runs;
  {
    Controller<int> controller(mailbox.reconciler(),
                               {.queue = {.max_running = {.tenant = 3}}, .timeout = 1h},
                               counting_hooks());
    controller.add_many(Ints{1, 2, 3, 4}, {.tenant = "a"});
    controller.start();
    runs = mailbox.collect(3);
  }
  EXPECT_EQ(keys_of(runs), (Ints{1, 2, 3}));
  for (const AsyncRun<int>& run : runs) {
    EXPECT_TRUE(run.context().stop_token().stop_requested());
    EXPECT_EQ(run.context().stop_cause(), StopCause::shutdown);
  }
  runs.at(0).finish(Result::give_up());
  runs.at(1).fail(std::make_exception_ptr(std::runtime_error("late")));
  runs.clear();
  EXPECT_EQ(errors.value() + give_ups.value(), 0);
}

TEST_F(Async, AStringKeyOutlivesItsController) {
  const std::string key(2'000, 'k');
  std::optional<AsyncRun<std::string>> kept;
  {
    Controller<std::string> controller([&](AsyncRun<std::string> run) { kept = std::move(run); });
    controller.add(key);
    controller.run_ready();
  }
  EXPECT_EQ(kept.value().key(), key);
}

TEST_F(Async, NoHookRunsOnceTheDestructorHasReturnedThoughFinishesRaceIt) {
  for (int round = 0; round < 50; ++round) {
    int hook_calls = 0;  // Plain data, so that a late hook is a data race.
    std::optional<Controller<int>> controller;
    controller.emplace(mailbox.reconciler(), ControllerOptions{.queue = {.clock = &clock}},
                       Hooks<int>{.on_give_up = [&](int, std::uint32_t) { ++hook_calls; }});
    controller->add_many(keys_from(0, 16));
    controller->run_ready();
    std::latch started(2);
    std::jthread client([&] {
      Runs runs = mailbox.collect();
      started.arrive_and_wait();
      for (AsyncRun<int>& run : runs) run.finish(Result::give_up());
    });
    started.arrive_and_wait();
    controller.reset();
    const int calls_in_time = hook_calls;
    client.join();
    ASSERT_EQ(hook_calls, calls_in_time);
  }
}

}  // namespace
}  // namespace reconq::test
