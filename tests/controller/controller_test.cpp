// A controller's options, runs, hooks and start-up.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <latch>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/reconq.hpp>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

Result succeed(int /*key*/, Context& /*context*/) { return Result::done(); }

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& caught) {
    return caught.what();
  }
}

TEST(ControllerOptions, BadValuesAreNamed) {
  const auto refused = [](std::string_view field, const ControllerOptions& options) {
    return rejects(field, [&] { const Controller<int> controller(succeed, options); });
  };
  EXPECT_TRUE(refused("workers", {.workers = 0}));
  EXPECT_TRUE(refused("workers", {.workers = 4'097}));
  EXPECT_TRUE(refused("max_workers", {.workers = 4, .max_workers = 3}));
  EXPECT_TRUE(refused("max_workers", {.max_workers = 4'097}));
  EXPECT_TRUE(refused("arena_helpers", {.arena_helpers = ~std::size_t{0}}));
  EXPECT_TRUE(refused("tick", {.queue = {.tick = 0s}}));
  EXPECT_TRUE(rejects("reconcile", [] {
    const Controller<int> controller{std::function<Result(const int&, Context&)>()};
  }));
}

TEST(RunReady, RunsEachKeyThatIsReadyNowOnceOnThisThread) {
  const std::thread::id caller = std::this_thread::get_id();
  Ints ran;
  Controller<int> controller([&](int key, Context& context) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_FALSE(context.stop_token().stop_requested());
    ran.push_back(key);
    if (key == 1) controller.add(4);
    return key == 2 ? Result::after(0s) : Result::done();
  });
  EXPECT_EQ(controller.run_ready(), 0U);
  controller.add_many(Ints{1, 2, 3});
  EXPECT_EQ(controller.run_ready(), 3U);
  EXPECT_EQ(controller.run_ready(), 2U);
  EXPECT_EQ(ran, (Ints{1, 2, 3, 4, 2}));
}

TEST(RunReady, RunsNoKeyTwiceWhenAnotherIsCancelledMeanwhile) {
  Ints ran;
  Controller<int> controller([&](int key, Context&) {
    ran.push_back(key);
    controller.cancel(2);
    return Result::after(0s);
  });
  controller.add_many(Ints{1, 2, 3});
  EXPECT_EQ(controller.run_ready(), 2U);
  EXPECT_EQ(ran, (Ints{1, 3}));
}

TEST(RunReady, FiresDelaysOnTheRealClockWithoutAThread) {
  Controller<int> controller(succeed);
  controller.add_after(1, 1ms);
  controller.add_after(2, 1h);
  std::this_thread::sleep_for(3ms);  // The delay, and the tick that it rounds up to.
  EXPECT_EQ(controller.run_ready(), 1U);
}

TEST(RunReady, ShowsFailuresAndClearsThemOnAnyOtherResult) {
  for (const Result& last : {Result::done(), Result::give_up(), Result::after(1h)}) {
    ManualClock clock;
    std::vector<std::uint32_t> seen;
    Controller<int> controller(
        [&](int, Context& context) {
          seen.push_back(context.failures());
          return context.failures() < 2 ? Result::retry() : last;
        },
        {.queue = {.clock = &clock}});
    controller.add(1);
    for (const auto backoff : {5ms, 10ms}) {
      EXPECT_EQ(controller.run_ready(), 1U);
      EXPECT_TRUE(fires_after(controller.queue(), clock, backoff));
    }
    controller.run_ready();
    EXPECT_EQ(seen, (std::vector<std::uint32_t>{0, 1, 2}));
    EXPECT_EQ(controller.failures(1), 0U);
  }
}

TEST(Controller, ForwardsToItsQueue) {
  ManualClock clock;
  Controller<int> controller(succeed, {.queue = {.max_keys = 3, .clock = &clock}});
  EXPECT_EQ(controller.add(1), Added::queued);
  EXPECT_EQ(controller.add_after(2, 1s), Added::queued);
  EXPECT_EQ(controller.add_rate_limited(3), Added::queued);
  std::vector<Added> results(2);
  controller.add_many(Ints{1, 4}, results);
  EXPECT_EQ(results, (std::vector{Added::merged, Added::full}));
  EXPECT_EQ(controller.failures(3), 1U);
  controller.forget(3);
  EXPECT_EQ(std::as_const(controller).queue().failures(3), 0U);
  EXPECT_TRUE(controller.cancel(2));
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1, .delayed = 1, .tracked = 2}));
}

TEST(Hooks, AReconcilerThatThrowsIsRetriedAndItsWorkerLives) {
  ManualClock clock;
  std::vector<std::string> events;
  Controller<std::string> controller(
      [&](std::string_view key, Context& context) {
        events.push_back("run " + std::string(key));
        if (context.failures() == 0) throw std::runtime_error("boom");
        return Result::done();
      },
      {.queue = {.clock = &clock}},
      {.on_error = [&](std::string_view key, const std::exception_ptr& error) {
        events.push_back(message_of(error) + " " + std::string(key));
      }});
  controller.start();
  controller.add("a");
  ASSERT_TRUE(controller.wait_settled(kPatience));
  EXPECT_EQ(controller.failures("a"), 1U);
  clock.advance(5ms);
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(events, (std::vector<std::string>{"run a", "boom a", "run a"}));
  EXPECT_EQ(controller.stats().retries, 1U);
  EXPECT_EQ(controller.stats().exceptions, 1U);
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST(Hooks, OnGiveUpSeesEarlierFailuresWhileTheKeyIsStillExclusive) {
  std::vector<std::pair<int, std::uint32_t>> given_up;
  Controller<int> controller(
      [](int, Context& context) {
        return context.failures() < 3 ? Result::retry() : Result::give_up();
      },
      {}, {.on_give_up = [&](int key, std::uint32_t failures) {
        EXPECT_EQ(controller.stats().running, 1U);
        given_up.emplace_back(key, failures);
      }});
  controller.add(7);
  controller.start();
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(given_up, (std::vector<std::pair<int, std::uint32_t>>{{7, 3}}));
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST(Hooks, ThatThrowAreCountedAndChangeNoResult) {
  struct NotAnException {};
  ManualClock clock;
  Controller<int> controller(
      [](int key, Context&) {
        if (key == 1) throw NotAnException();
        return Result::give_up();
      },
      {.queue = {.clock = &clock}},
      {.on_error = [](int, const std::exception_ptr&) { throw NotAnException(); },
       .on_give_up = [](int, std::uint32_t) { throw NotAnException(); }});
  controller.add_many(Ints{1, 2});
  EXPECT_EQ(controller.run_ready(), 2U);
  EXPECT_EQ(controller.stats().exceptions, 3U);
  EXPECT_EQ(controller.failures(1), 1U);
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 1, .tracked = 1}));
}

TEST(Start, HappensOnceAndRulesOutRunReady) {
  Controller<int> controller(succeed);
  controller.start();
  EXPECT_THROW(controller.start(), std::logic_error);
  EXPECT_THROW(controller.run_ready(), std::logic_error);
}

TEST(Start, FiresDelaysThatWereSetBeforeIt) {
  Controller<int> controller(succeed);
  controller.add_after(1, 5ms);
  controller.start();
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(controller.stats().runs, 1U);
}

TEST(OnThreadStart, RunsFirstOnEachThread) {
  using Start = std::pair<ThreadRole, std::size_t>;
  static thread_local bool prepared = false;
  std::mutex mutex;
  std::vector<Start> starts;
  const auto record = [&](ThreadRole role, std::size_t index) {
    const std::scoped_lock lock(mutex);
    prepared = true;
    starts.emplace_back(role, index);
  };
  std::latch all_running(3);
  Controller<int> controller(
      [&](int, Context&) {
        EXPECT_TRUE(prepared);
        all_running.arrive_and_wait();
        return Result::done();
      },
      {.workers = 3, .queue = {.on_thread_start = record}});
  controller.add_many(Ints{1, 2, 3});
  EXPECT_TRUE(starts.empty());
  controller.start();
  ASSERT_TRUE(controller.wait_idle(kPatience));
  std::ranges::sort(starts);
  EXPECT_EQ(starts, (std::vector<Start>{{ThreadRole::housekeeper, 0},
                                        {ThreadRole::worker, 0},
                                        {ThreadRole::worker, 1},
                                        {ThreadRole::worker, 2}}));
  EXPECT_FALSE(prepared);
}

TEST(OnThreadStart, ThatThrowsFailsAQueuesConstructor) {
  const auto refuse = [](ThreadRole, std::size_t) { throw std::range_error("no such core"); };
  EXPECT_THROW(Queue<int>({.on_thread_start = refuse}), std::range_error);
}

TEST(OnThreadStart, ThatThrowsFailsStartWithNoKeyRunAndStartMayBeTriedAgain) {
  for (const ThreadRole failing : {ThreadRole::housekeeper, ThreadRole::worker}) {
    bool broken = true;
    const auto prepare = [&](ThreadRole role, std::size_t index) {
      const std::size_t last = role == ThreadRole::worker ? 3 : 0;
      if (broken && role == failing && index == last) throw std::range_error("no such core");
    };
    Controller<int> controller(succeed, {.workers = 4, .queue = {.on_thread_start = prepare}});
    controller.add(1);
    controller.add_after(2, 1ms);
    EXPECT_THROW(controller.start(), std::range_error);
    EXPECT_EQ(controller.stats().runs, 0U);
    broken = false;
    controller.start();
    ASSERT_TRUE(controller.wait_idle(kPatience));
    EXPECT_EQ(controller.stats().runs, 2U);
  }
}

TEST(OnThreadStart, ThatThrowsEndsADrainThatBeganDuringStart) {
  std::latch starting(1);
  std::latch draining(1);
  const auto refuse = [&](ThreadRole role, std::size_t) {
    if (role != ThreadRole::worker) return;
    starting.count_down();
    draining.wait();
    throw std::range_error("no such core");
  };
  Controller<int> controller(succeed, {.queue = {.on_thread_start = refuse}});
  controller.add(1);
  std::jthread starter([&] { EXPECT_THROW(controller.start(), std::range_error); });
  starting.wait();
  controller.begin_shutdown(Shutdown::drain, std::chrono::hours::max());
  draining.count_down();
  starter.join();
  EXPECT_TRUE(controller.wait_settled(kPatience));
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_ready, 1U);
}

TEST(Wait, SettledIgnoresDelaysAndIdleDoesNot) {
  ManualClock clock;
  std::latch release(1);
  Controller<int> controller(
      [&](int, Context&) {
        release.wait();
        return Result::done();
      },
      {.queue = {.clock = &clock}});
  EXPECT_TRUE(controller.wait_idle(0s));
  controller.add(1);
  controller.add_after(2, 1h);
  EXPECT_FALSE(controller.wait_settled(0s));
  controller.start();
  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(controller.wait_settled(20ms));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  release.count_down();
  EXPECT_TRUE(controller.wait_settled(std::chrono::hours::max()));
  EXPECT_FALSE(controller.wait_idle(5ms));
  clock.advance(1h);
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(controller.stats().runs, 2U);
}

}  // namespace
}  // namespace reconq::test
