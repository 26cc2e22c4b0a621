// A controller at work: its workers' share of keys, pause, set_workers and the longest run.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

/// A reconciler that blocks until it is let through or asked to stop.
class Turnstile {
 public:
  std::function<Result(const int&, Context&)> reconciler() {
    return [this](int key, Context& context) {
      std::unique_lock lock(mutex_);
      started_.push_back(key);
      if (opened_.wait(lock, context.stop_token(), [&] { return passes_ > 0; })) --passes_;
      return Result::done();
    };
  }

  void let_through(int runs) {
    const std::scoped_lock lock(mutex_);
    passes_ += runs;
    opened_.notify_all();
  }

  /// The keys that have started, once at least `count` have and the workers are at rest.
  Ints started(std::size_t count) {
    await([&] { return snapshot().size() >= count; });
    await_others_asleep();
    return snapshot();
  }

 private:
  Ints snapshot() {
    const std::scoped_lock lock(mutex_);
    return started_;
  }

  std::mutex mutex_;
  std::condition_variable_any opened_;
  Ints started_;
  int passes_ = 0;
};

class Operating : public testing::Test {
 protected:
  Controller<int> make(std::size_t workers, QueueOptions queue = {}) {
    queue.clock = &clock;
    return Controller<int>(turnstile.reconciler(), {.workers = workers, .queue = queue});
  }

  /// How many runs are in progress, once `count` have started in all and no more can.
  std::size_t running_after(const Controller<int>& controller, std::size_t count) {
    EXPECT_EQ(turnstile.started(count).size(), count);
    return controller.stats().running;
  }

  ManualClock clock;
  Turnstile turnstile;
};
using Pause = Operating;
using SetWorkers = Operating;
using LongestRun = Operating;

TEST_F(Operating, ATenantWhoseRunsHangLeavesWorkersForAnother) {
  Controller<int> controller = make(8, {.max_running = {.tenant = 6}});
  controller.add_many(keys_from(0, 1'000), {.tenant = "a"});
  controller.start();
  EXPECT_EQ(running_after(controller, 6), 6U);
  controller.add(-1, {.tenant = "b"});
  EXPECT_EQ(turnstile.started(7).back(), -1);
}

TEST_F(Operating, AWorkerDoesNotFetchAheadOfAPriorityOrATenant) {
  Controller<int> controller = make(1, {.strict_priority = true});
  controller.add_many(keys_from(0, 100));
  controller.start();
  turnstile.let_through(2);
  EXPECT_EQ(turnstile.started(3), (Ints{0, 1, 2}));
  controller.add(-1, kHigh);
  turnstile.let_through(2);
  EXPECT_EQ(turnstile.started(5), (Ints{0, 1, 2, -1, 3}));
  controller.add(-2, {.tenant = "b"});
  turnstile.let_through(2);
  EXPECT_EQ(std::ranges::count(turnstile.started(7), -2), 1);
}

TEST_F(Operating, ADrainKeepsToTheCapsAndTheRateAndEndsDebounces) {
  Controller<int> controller = make(4, {.debounce = {.quiet = 1h},
                                        .max_running = {.normal = 1},
                                        .dispatch_rate = {.per_second = 1, .burst = 2}});
  controller.add_many(Ints{1, 2, 3});
  controller.start();
  const std::jthread driver([&] {
    EXPECT_EQ(running_after(controller, 1), 1U);
    turnstile.let_through(3);
    EXPECT_EQ(running_after(controller, 2), 0U);
    clock.advance(1s);
  });
  const ShutdownReport<int> report = controller.shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(report.dropped_ready + report.dropped_delayed, 0U);
  EXPECT_EQ(controller.stats().runs, 3U);
}

TEST_F(Operating, ADrainThatTimesOutCountsTheKeysHeldBack) {
  Controller<int> controller = make(2, {.dispatch_rate = {.per_second = 1}});
  turnstile.let_through(1);
  controller.add_many(keys_from(0, 10), {.tenant = "a"});
  controller.start();
  EXPECT_EQ(running_after(controller, 1), 0U);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, 1ms).dropped_ready, 9U);
}

TEST_F(Pause, MergesAddsAndResumeRunsEachKeyOnce) {
  Controller<int> controller = make(4);
  turnstile.let_through(10'000);
  controller.start();
  await_others_asleep();
  controller.pause();
  for (int round = 0; round < 10; ++round) controller.add_many(keys_from(0, 1'000));
  await_others_asleep();
  EXPECT_EQ(controller.stats().runs, 0U);
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1'000, .tracked = 1'000}));
  controller.resume();
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(controller.stats().runs, 1'000U);
}

TEST_F(Pause, LetsRunsInProgressEndAndResumeWakesEveryWorker) {
  Controller<int> controller = make(3);
  controller.add_many(keys_from(0, 10));
  controller.start();
  EXPECT_EQ(running_after(controller, 3), 3U);
  controller.pause();
  EXPECT_EQ(running_after(controller, 3), 3U);
  turnstile.let_through(3);
  await([&] { return controller.stats().running == 0; });
  EXPECT_EQ(running_after(controller, 3), 0U);
  controller.resume();
  EXPECT_EQ(running_after(controller, 6), 3U);
}

TEST_F(Pause, HoldsFromBeforeStartUntilADrainOverridesIt) {
  Controller<int> controller = make(2);
  turnstile.let_through(10);
  controller.add_many(keys_from(0, 10));
  controller.pause();
  controller.start();
  EXPECT_EQ(running_after(controller, 0), 0U);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_ready, 0U);
  EXPECT_EQ(controller.stats().runs, 10U);
}

TEST_F(Pause, NoKeyIsTakenOnceItHasReturned) {
  Controller<int> controller([](int, Context&) { return Result::after(0s); },
                             {.workers = 3, .queue = {.clock = &clock}});
  controller.add_many(keys_from(0, 8));
  controller.start();
  std::uint64_t runs = 0;
  for (int round = 0; round < 20; ++round) {
    await([&] { return controller.stats().runs > runs; });
    controller.pause();
    runs = controller.stats().runs;
    await_others_asleep();
    ASSERT_EQ(controller.stats().runs, runs) << "round " << round;
    controller.resume();
  }
}

TEST_F(SetWorkers, GrowsAtOnceAndShrinksWithoutInterruptingARun) {
  Controller<int> controller = make(2);
  controller.add_many(keys_from(0, 100));
  controller.start();
  EXPECT_EQ(running_after(controller, 2), 2U);
  controller.set_workers(8);
  EXPECT_EQ(running_after(controller, 8), 8U);
  controller.set_workers(1);
  EXPECT_EQ(running_after(controller, 8), 8U);

  // The first to come free are the ones that stop.
  turnstile.let_through(7);
  await([&] { return controller.stats().running == 1; });
  EXPECT_EQ(running_after(controller, 8), 1U);
  turnstile.let_through(1);
  EXPECT_EQ(running_after(controller, 9), 1U);

  controller.set_workers(3);
  EXPECT_EQ(running_after(controller, 11), 3U);
}

TEST_F(SetWorkers, HoldsForWorkersThatAreAlreadyWaitingForAKey) {
  Controller<int> controller = make(8);
  controller.start();
  await_others_asleep();
  controller.set_workers(2);
  controller.add_many(keys_from(0, 100));
  EXPECT_EQ(running_after(controller, 2), 2U);
}

TEST_F(SetWorkers, WorksBeforeStartAndDuringAPause) {
  Controller<int> controller = make(1);
  controller.add_many(keys_from(0, 100));
  controller.set_workers(3);
  EXPECT_EQ(running_after(controller, 0), 0U);
  controller.start();
  EXPECT_EQ(running_after(controller, 3), 3U);
  controller.pause();
  controller.set_workers(5);
  EXPECT_EQ(running_after(controller, 3), 3U);
  controller.resume();
  EXPECT_EQ(running_after(controller, 5), 5U);
}

TEST_F(SetWorkers, NoRunThatStartsOnceItHasReturnedExceedsIt) {
  constexpr int kLate = 1'000;
  std::atomic<int> late_runs{0};
  Controller<int> controller(
      [&](int key, Context&) {
        if (key < kLate) return Result::done();
        EXPECT_EQ(late_runs.fetch_add(1), 0);
        std::this_thread::yield();
        late_runs.fetch_sub(1);
        return Result::done();
      },
      {.queue = {.clock = &clock}, .max_workers = 4});
  controller.start();
  for (int round = 0; round < 30; ++round) {
    controller.set_workers(4);
    controller.add_many(keys_from(0, 50));
    controller.set_workers(1);
    controller.add_many(keys_from(kLate, 4));
    ASSERT_TRUE(controller.wait_idle(kPatience));
  }
}

TEST_F(LongestRun, IsTheAgeOfTheOldestRunInProgress) {
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}});
  controller.add(1);
  clock.advance(1h);
  EXPECT_EQ(controller.longest_run(), 0s);
  controller.run_ready();
  clock.advance(3s);
  controller.add(2);
  controller.run_ready();
  clock.advance(4s);
  EXPECT_EQ(controller.longest_run(), 7s);
  Runs runs = mailbox.collect();
  runs.at(0).finish(Result::done());
  EXPECT_EQ(controller.longest_run(), 4s);
  runs.at(1).finish(Result::retry());
  EXPECT_EQ(controller.longest_run(), 0s);
}

TEST_F(LongestRun, SeesABlockedWorkerOnEitherClock) {
  Controller<int> manual = make(2);
  Controller<int> real(turnstile.reconciler());
  for (Controller<int>* controller : {&manual, &real}) {
    controller->add(1);
    controller->start();
  }
  turnstile.started(2);
  clock.advance(1min);
  EXPECT_EQ(manual.longest_run(), 1min);
  await([&] { return real.longest_run() > 0s; });
  turnstile.let_through(2);
  for (Controller<int>* controller : {&manual, &real}) {
    EXPECT_TRUE(controller->wait_idle(kPatience));
    await_others_asleep();
    EXPECT_EQ(controller->longest_run(), 0s);
  }
}

TEST(RunningWorkers, CountsThoseOnDutyAndThoseThatFinishARun) {
  Turnstile turnstile;
  Controller<int> controller(turnstile.reconciler(), {.workers = 3});
  EXPECT_EQ(controller.running_workers(), 0U);
  controller.start();
  EXPECT_EQ(controller.running_workers(), 3U);
  controller.set_workers(4);
  EXPECT_EQ(controller.running_workers(), 4U);

  controller.add_many(Ints{1, 2});
  turnstile.started(2);
  controller.set_workers(1);
  EXPECT_EQ(controller.running_workers(), 2U);
  controller.begin_shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(controller.running_workers(), 2U);
  turnstile.let_through(2);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).stuck, Ints{});
  EXPECT_EQ(controller.running_workers(), 0U);
}

TEST(BeginShutdown, StartsNoThreadBeforeStart) {
  Turnstile turnstile;
  Controller<int> controller(turnstile.reconciler());
  controller.add(1);
  const std::size_t before = other_threads().size();
  controller.begin_shutdown(Shutdown::drain, kPatience);
  EXPECT_LE(other_threads().size(), before);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, 0s).dropped_ready, 1U);
}

TEST(BeginShutdown, WaitsForNoRunAndKeepsItsTimeout) {
  Turnstile turnstile;
  Controller<int> controller(turnstile.reconciler());
  controller.add_many(Ints{1, 2});
  controller.start();
  turnstile.started(1);
  controller.begin_shutdown(Shutdown::drain, 1ms);
  EXPECT_EQ(controller.add(3), Added::closed);
  ASSERT_TRUE(controller.wait_idle(kPatience));  // Only the timeout fires the run's token.
  const ShutdownReport<int> report = controller.shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(report.stuck, Ints{1});
  EXPECT_EQ(report.dropped_ready, 1U);
}

TEST(Waits, FromAReconcilerOrAHookAreFalseAtOnce) {
  std::vector<bool> answers;
  std::function<void()> ask;
  Controller<int> controller(
      [&](int, Context&) {
        ask();
        return Result::give_up();
      },
      {.workers = 2}, {.on_give_up = [&](int, std::uint32_t) { ask(); }});
  ask = [&] {
    answers.push_back(controller.wait_idle(1h));
    answers.push_back(controller.wait_settled(1h));
  };
  controller.add(1);
  controller.start();
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(answers, std::vector<bool>(4, false));
}

}  // namespace
}  // namespace reconq::test
