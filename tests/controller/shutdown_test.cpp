// Both shutdown modes, and what their reports say.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <latch>
#include <random>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

void await_stop(const Context& context) {
  std::latch stopped(1);
  const std::stop_callback callback(context.stop_token(), [&] { stopped.count_down(); });
  stopped.wait();
}

/// Returns once a shutdown has begun. `owed` must be owed a run already, so that this adds nothing.
void await_closed(Controller<int>& controller, int owed) {
  while (controller.add(owed) != Added::closed) std::this_thread::yield();
}

/// Key 0 is running and has been added again, 100 keys are ready and 5 are delayed.
void fill(Controller<int>& controller, std::latch& running) {
  controller.start();
  controller.add(0);
  running.wait();
  for (int key = 0; key <= 100; ++key) controller.add(key);
  for (int key = 101; key <= 105; ++key) controller.add_after(key, 1h);
}

void expect_report(const ShutdownReport<int>& report, std::size_t ready, std::size_t delayed,
                   const Ints& stuck = {}) {
  EXPECT_EQ(report.dropped_ready, ready);
  EXPECT_EQ(report.dropped_delayed, delayed);
  EXPECT_EQ(report.stuck, stuck);
}

TEST(Drain, ReturnsToEveryCallerOnlyOnceAllAcceptedAddsHaveRun) {
  std::latch running(1);
  std::latch release(1);
  int runs = 0;
  Controller<int> controller([&](int, Context& context) {
    if (++runs == 1) running.count_down();
    release.wait();
    EXPECT_FALSE(context.stop_token().stop_requested());
    return Result::done();
  });
  fill(controller, running);
  std::array<std::jthread, 3> callers;
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      expect_report(controller.shutdown(Shutdown::drain, kPatience), 0, 5);
      EXPECT_EQ(runs, 102);
    });
  }
  await_closed(controller, 0);
  release.count_down();
  for (std::jthread& caller : callers) caller.join();
  expect_report(controller.shutdown(Shutdown::finish_running, 0s), 0, 5);
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST(Drain, ReturnsAtItsTimeoutAndNamesTheHungKey) {
  std::latch running(1);
  std::latch release(1);
  std::stop_token stop;
  Controller<std::string> controller([&](std::string_view, Context& context) {
    stop = context.stop_token();
    running.count_down();
    release.wait();
    return Result::done();
  });
  controller.start();
  controller.add("ns/hung");
  running.wait();
  controller.add("ns/waiting");

  const auto start = std::chrono::steady_clock::now();
  const ShutdownReport<std::string> report = controller.shutdown(Shutdown::drain, 50ms);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 50ms);
  EXPECT_EQ(report.stuck, std::vector<std::string>{"ns/hung"});
  EXPECT_EQ(report.dropped_ready, 1U);
  EXPECT_TRUE(stop.stop_requested());

  release.count_down();
  EXPECT_TRUE(controller.wait_settled(kPatience));
  EXPECT_EQ(controller.stats().runs, 1U);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).stuck, report.stuck);
}

TEST(Drain, CountsTheRetriesThatItRefuses) {
  std::latch release(1);
  Controller<int> controller([&](int key, Context&) {
    release.wait();
    return std::array{Result::retry(), Result::after(1h), Result::done()}.at(
        static_cast<std::size_t>(key % 3));
  });
  for (int key = 0; key < 9; ++key) controller.add(key);
  controller.start();
  const std::jthread releaser([&] {
    await_closed(controller, 8);
    release.count_down();
  });
  expect_report(controller.shutdown(Shutdown::drain, kPatience), 0, 6);
  EXPECT_EQ(controller.stats().runs, 9U);
}

TEST(FinishRunning, DropsReadyAndOwedRunsAndFiresStopTokensAtOnce) {
  std::latch running(1);
  Controller<int> controller([&](int, Context& context) {
    running.count_down();
    await_stop(context);
    return Result::retry();
  });
  fill(controller, running);
  expect_report(controller.shutdown(Shutdown::finish_running, kPatience), 101, 6);
  EXPECT_EQ(controller.stats().runs, 1U);
  EXPECT_EQ(controller.queue().size(), 0U);
  EXPECT_EQ(controller.add(1), Added::closed);
}

TEST(FinishRunning, NamesEveryStuckKeyAndCountsTheRunsTheyAreOwed) {
  std::latch running(3);
  std::latch release(1);
  Controller<int> controller(
      [&](int, Context&) {
        running.count_down();
        release.wait();
        return Result::done();
      },
      {.workers = 3});
  controller.start();
  controller.add_many(Ints{1, 2, 3});
  running.wait();
  controller.add(2);
  ShutdownReport<int> report = controller.shutdown(Shutdown::finish_running, 0s);
  release.count_down();
  std::ranges::sort(report.stuck);
  expect_report(report, 1, 0, {1, 2, 3});
}

TEST(FinishRunning, IsWhatTheDestructorDoes) {
  std::latch running(1);
  int finished = 0;
  {
    Controller<int> controller([&](int, Context& context) {
      running.count_down();
      await_stop(context);
      EXPECT_EQ(controller.add(1), Added::closed);
      ++finished;
      return Result::done();
    });
    fill(controller, running);
  }
  EXPECT_EQ(finished, 1);
}

TEST(ControllerShutdown, TheHarsherModeAndTheEarlierTimeoutWin) {
  for (const Shutdown second : {Shutdown::finish_running, Shutdown::drain}) {
    std::latch running(1);
    std::latch release(1);
    const bool hangs = second == Shutdown::drain;
    const Ints stuck = hangs ? Ints{0} : Ints{};
    Controller<int> controller([&](int, Context& context) {
      running.count_down();
      await_stop(context);
      if (hangs) release.wait();
      return Result::done();
    });
    fill(controller, running);
    std::jthread first(
        [&] { expect_report(controller.shutdown(Shutdown::drain, 1h), 101, 5, stuck); });
    await_closed(controller, 0);
    expect_report(controller.shutdown(second, hangs ? 0h : 1h), 101, 5, stuck);
    first.join();
    release.count_down();
  }
}

TEST(ControllerShutdown, FromAReconcilerDoesNotWait) {
  for (const Shutdown mode : {Shutdown::drain, Shutdown::finish_running}) {
    std::latch returned(1);
    Controller<int> controller([&](int key, Context&) {
      if (key == 1) {
        EXPECT_EQ(controller.shutdown(mode, 1h).stuck, Ints{});
        returned.count_down();
      }
      return Result::done();
    });
    controller.add_many(Ints{1, 2, 3});
    controller.start();
    returned.wait();
    const std::size_t dropped = mode == Shutdown::drain ? 0 : 2;
    expect_report(controller.shutdown(Shutdown::drain, kPatience), dropped, 0);
    EXPECT_EQ(controller.stats().runs, 3 - dropped);
  }
}

TEST(ControllerShutdown, FromAReconcilerTheEarlierTimeoutStillWins) {
  std::latch stopped(1);
  Controller<int> controller([&](int, Context& context) {
    controller.shutdown(Shutdown::drain, 1h);
    controller.shutdown(Shutdown::drain, 10ms);
    await_stop(context);
    stopped.count_down();
    return Result::done();
  });
  controller.add(7);
  controller.start();
  stopped.wait();
  expect_report(controller.shutdown(Shutdown::drain, 1h), 0, 0, {7});
}

TEST(ControllerShutdown, FromRunReadyDoesNotWait) {
  Controller<int> controller([&](int, Context& context) {
    controller.shutdown(Shutdown::finish_running, 1h);
    EXPECT_TRUE(context.stop_token().stop_requested());
    return Result::done();
  });
  controller.add_many(Ints{1, 2, 3});
  EXPECT_EQ(controller.run_ready(), 1U);
  expect_report(controller.shutdown(Shutdown::drain, kPatience), 2, 0);
}

TEST(ControllerShutdown, FromAnotherControllersReconcilerWaits) {
  int runs = 0;
  Controller<int> inner([&](int, Context&) {
    ++runs;
    return Result::done();
  });
  Controller<int> outer([&](int, Context&) {
    for (int key = 0; key < 1'000; ++key) inner.add(key);
    inner.start();
    expect_report(inner.shutdown(Shutdown::drain, kPatience), 0, 0);
    EXPECT_EQ(runs, 1'000);
    return Result::done();
  });
  outer.add(1);
  EXPECT_EQ(outer.run_ready(), 1U);
}

TEST(ControllerShutdown, BeforeStartRunsNothingAndCountsTheKeysAsDropped) {
  for (const Shutdown mode : {Shutdown::drain, Shutdown::finish_running}) {
    Controller<int> controller([](int, Context&) { return Result::done(); });
    controller.add_many(Ints{1, 2, 3});
    controller.add_after(4, 1h);
    expect_report(controller.shutdown(mode, 1h), 3, 1);
    controller.start();
    EXPECT_TRUE(controller.wait_idle(kPatience));
    EXPECT_EQ(controller.stats().runs, 0U);
    EXPECT_EQ(gauges(controller), Gauges{});
  }
}

TEST(ControllerShutdown, AtARandomMomentAccountsForEveryAcceptedAdd) {
  std::seed_seq seed{8};
  std::mt19937 random(seed);
  for (int round = 0; round < rounds(2'000, 150); ++round) {
    const Shutdown mode = round % 2 == 0 ? Shutdown::drain : Shutdown::finish_running;
    const int last = static_cast<int>(random() % 100);
    Counter accepted;
    Counter runs;
    Controller<int> controller(
        [&](int, Context&) {
          runs.bump();
          return Result::done();
        },
        {.workers = 3});
    controller.start();
    std::array<ShutdownReport<int>, 2> reports;
    const auto produce = [&](int index) {
      for (int key = index; accepted.value() <= last; key += 2) {
        if (controller.add_after(key, key % 3 * 500us) == Added::queued) accepted.bump();
      }
      reports.at(static_cast<std::size_t>(index)) = controller.shutdown(mode, kPatience);
    };
    std::jthread other(produce, 1);
    produce(0);
    other.join();
    const ShutdownReport<int>& report = reports[0];
    expect_report(reports[1], report.dropped_ready, report.dropped_delayed);
    ASSERT_EQ(runs.value() + static_cast<int>(report.dropped_ready + report.dropped_delayed),
              accepted.value())
        << "round " << round;
    ASSERT_TRUE(mode != Shutdown::drain || report.dropped_ready == 0) << "round " << round;
  }
}

}  // namespace
}  // namespace reconq::test
