// A Controller with Driver::caller, on real epoll.
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <reconq/controller.hpp>

#include "support/batches.hpp"
#include "support/event_loop.hpp"

namespace reconq::test {
namespace {

// On a manual clock no housekeeping wakes the loop, so the descriptor's state is exact.
class ControllerFd : public testing::Test {
 protected:
  Controller<int>& make(auto reconciler) {
    return subject.emplace(std::move(reconciler), options,
                           Hooks<int>{.on_dropped = [this](int key, const KeyInfo& left) {
                             EXPECT_TRUE(dropped.emplace(key, left.state).second);
                           }});
  }

  Controller<int>& make_plain() {
    return make([this](int key, Context&) {
      ran.push_back(key);
      return result;
    });
  }

  bool has_work() { return readable(subject->fd()); }
  /// As a loop would, it polls only if the descriptor says so.
  std::size_t serve() { return has_work() ? subject->poll(kAmple) : 0; }
  testing::AssertionResult rests() {
    return goes_quiet(subject->fd(), [this] { EXPECT_EQ(serve(), 0U); });
  }

  using Phases = std::map<int, KeyPhase>;

  ManualClock clock;
  ControllerOptions options{.queue = {.clock = &clock, .driver = Driver::caller}};
  Result result = Result::done();
  Ints ran;
  Batches batches;
  Phases dropped;
  Mailbox mailbox;
  std::optional<Controller<int>> subject;
};

TEST_F(ControllerFd, PollRunsKeysOnItsCallerAndSaysHowMany) {
  Controller<int>& controller = make([&, loop = std::this_thread::get_id()](int, Context&) {
    EXPECT_EQ(std::this_thread::get_id(), loop);
    return Result::done();
  });
  EXPECT_FALSE(has_work());
  EXPECT_EQ(controller.poll(kAmple), 0U);
  std::jthread([&] { controller.add_many(keys_from(0, 3)); }).join();
  EXPECT_EQ(serve(), 3U);
  EXPECT_FALSE(has_work());
}

TEST_F(ControllerFd, WithNoBudgetPollRunsOneKeyAndStaysReadable) {
  make_plain().add_many(keys_from(0, 3));
  for (int key = 0; key < 3; ++key) {
    EXPECT_TRUE(has_work());
    EXPECT_EQ(subject->poll(key == 0 ? -1s : 0s), 1U);
  }
  EXPECT_FALSE(has_work());
  subject->add(3);
  EXPECT_EQ(subject->poll(std::chrono::hours::max()), 1U);
}

TEST_F(ControllerFd, AKeyThatAlwaysRunsAgainCannotHoldPollPastItsBudget) {
  result = Result::after(0s);
  make_plain().add(1);
  EXPECT_GE(subject->poll(1ms), 1U);
  EXPECT_TRUE(has_work());
}

TEST_F(ControllerFd, ARetryWakesTheLoopAfterItsBackoff) {
  result = Result::retry();
  make_plain().add(1);
  for (const auto backoff : {5ms, 10ms}) {
    EXPECT_EQ(serve(), 1U);
    clock.advance(backoff - 1ms);
    EXPECT_FALSE(has_work());
    clock.advance(1ms);
  }
}

TEST_F(ControllerFd, APauseDoesNotSpinTheLoop) {
  make_plain().add(1);
  subject->pause();
  EXPECT_TRUE(rests());
  subject->add(2);
  EXPECT_TRUE(rests());
  std::jthread([&] { subject->resume(); }).join();
  EXPECT_EQ(serve(), 2U);
}

TEST_F(ControllerFd, TheRateAndAnOutageDoNotSpinTheLoop) {
  options.queue.dispatch_rate.per_second = 1;
  options.queue.outage_backoff = Backoff::exponential(1min, 1min);
  make_plain().add_many(keys_from(0, 3));
  EXPECT_EQ(serve(), 1U);
  EXPECT_FALSE(has_work());
  result = Result::unavailable();
  clock.advance(1s);
  EXPECT_EQ(serve(), 1U);
  clock.advance(59s);
  EXPECT_TRUE(rests());
  clock.advance(1s);
  EXPECT_EQ(serve(), 1U);
  EXPECT_FALSE(has_work());
  subject->retry_all();
  clock.advance(1s);
  EXPECT_EQ(serve(), 1U);
}

TEST_F(ControllerFd, MaxAsyncRunsDoesNotSpinTheLoopAndAFinishWakesIt) {
  options.max_async_runs = 2;
  make(mailbox.reconciler()).add_many(keys_from(0, 3));
  EXPECT_EQ(serve(), 2U);
  EXPECT_TRUE(rests());
  subject->add(3);
  EXPECT_TRUE(rests());
  Runs runs = mailbox.collect();
  std::jthread([&] { runs[0].finish(Result::done()); }).join();
  EXPECT_EQ(serve(), 1U);
  finish_all(runs);
  EXPECT_EQ(serve(), 1U);
  finish_all(mailbox.collect());
  EXPECT_TRUE(rests());
  subject->add(4);
  EXPECT_EQ(serve(), 1U);
}

TEST_F(ControllerFd, AFinishWithNoKeyWaitingDoesNotWakeTheLoop) {
  make(mailbox.reconciler()).add(1);
  EXPECT_EQ(serve(), 1U);
  finish_all(mailbox.collect());
  EXPECT_FALSE(has_work());
}

TEST_F(ControllerFd, ABatchLingersAcrossPolls) {
  options.batch = {.max_size = 3, .linger = 1s};
  make(note_batches(batches)).add(1);
  EXPECT_EQ(serve(), 0U);
  clock.advance(999ms);
  EXPECT_FALSE(has_work());
  subject->add(2);
  EXPECT_EQ(serve(), 0U);
  EXPECT_FALSE(has_work());
  clock.advance(1ms);
  EXPECT_EQ(serve(), 2U);
  EXPECT_FALSE(has_work());
  EXPECT_EQ(batches, (Batches{{1, 2}}));
}

TEST_F(ControllerFd, AFullBatchOrAHighKeyEndsTheLingerAndLeavesNoWakeUp) {
  options.batch = {.max_size = 3, .linger = 1s};
  make(note_batches(batches)).add_many(keys_from(0, 4));
  EXPECT_EQ(serve(), 3U);
  subject->add(9, kHigh);
  EXPECT_EQ(serve(), 2U);
  clock.advance(1s);
  EXPECT_FALSE(has_work());
  EXPECT_EQ(batches, (Batches{{0, 1, 2}, {3, 9}}));
}

TEST_F(ControllerFd, AHighAddOfAKeyThatLingersEndsTheLinger) {
  options.batch.linger = 1s;
  make(note_batches(batches)).add(1);
  EXPECT_EQ(serve(), 0U);
  subject->add(1, kHigh);
  EXPECT_GE(serve(), 1U);
  EXPECT_EQ(gauges(*subject), Gauges{});
}

TEST_F(ControllerFd, ABatchThatIsShortOfRoomLingersWithoutSpinning) {
  options.batch = {.max_size = 3, .linger = 1s};
  options.max_async_runs = 3;
  BatchMailbox calls;
  make(calls.reconciler()).add_many(keys_from(0, 6));
  EXPECT_EQ(serve(), 3U);
  for (AsyncRun<int>& run : calls.next()) {
    EXPECT_TRUE(rests());
    run.finish(Result::done());
  }
  EXPECT_EQ(serve(), 3U);
  EXPECT_EQ(calls.finish_next(), (Ints{3, 4, 5}));
  subject.reset();
}

TEST_F(ControllerFd, ALingeringBatchRunsDuringAPause) {
  options.batch.linger = 1s;
  make(note_batches(batches)).add(1);
  EXPECT_EQ(serve(), 0U);
  subject->pause();
  subject->add(2);
  EXPECT_TRUE(rests());
  clock.advance(1s);
  EXPECT_EQ(serve(), 1U);
}

TEST_F(ControllerFd, WaitsRunNothingAndABarrierFollowsThePolls) {
  make_plain().add_many(keys_from(0, 2));
  const Barrier barrier = subject->barrier();
  EXPECT_FALSE(subject->wait_settled(1ms));
  EXPECT_FALSE(subject->wait_idle(1ms));
  EXPECT_FALSE(barrier.wait(1ms));
  EXPECT_EQ(ran, Ints{});
  const std::jthread waiter([&] { EXPECT_TRUE(subject->wait_idle(kPatience)); });
  await_others_asleep();
  EXPECT_EQ(serve(), 2U);
  EXPECT_EQ(barrier.status(), BarrierStatus{.succeeded = 2});
}

TEST_F(ControllerFd, RunReadyStillWorks) {
  make_plain().add(1);
  EXPECT_EQ(subject->run_ready(), 1U);
  EXPECT_TRUE(rests());
  subject->add(2);
  EXPECT_EQ(serve(), 1U);
}

TEST_F(ControllerFd, ADrainRunsReadyAndLingeringKeysOnItsCaller) {
  options.batch.linger = 1h;
  make(note_batches(batches)).add(1);
  EXPECT_EQ(serve(), 0U);
  subject->pause();
  subject->add(2);
  subject->add_after(3, 1s);
  const ShutdownReport<int> report = subject->shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(batches, (Batches{{1, 2}}));
  EXPECT_EQ(report.dropped_ready, 0U);
  EXPECT_EQ(report.dropped_delayed, 1U);
  EXPECT_EQ(dropped, (Phases{{3, KeyPhase::delayed}}));
  EXPECT_TRUE(rests());
}

TEST_F(ControllerFd, FinishRunningRunsTheLingeringBatchAndDropsReadyKeys) {
  options.batch.linger = 1h;
  make(note_batches(batches)).add(1);
  EXPECT_EQ(serve(), 0U);
  subject->add(2);
  const ShutdownReport<int> report = subject->shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(batches, Batches{{1}});
  EXPECT_EQ(report.dropped_ready, 1U);
  EXPECT_EQ(report.stuck, Ints{});
  EXPECT_EQ(dropped, (Phases{{2, KeyPhase::ready}}));
  EXPECT_TRUE(rests());
}

TEST_F(ControllerFd, ShutdownWaitsForARunThatAnotherThreadFinishes) {
  make(mailbox.reconciler()).add(1);
  const std::jthread backend([&] {
    AsyncRun<int> run = mailbox.only();
    await_others_asleep();
    run.finish(Result::done());
  });
  EXPECT_EQ(subject->shutdown(Shutdown::drain, std::chrono::hours::max()).stuck, Ints{});
  EXPECT_EQ(dropped, Phases{});
}

TEST_F(ControllerFd, ShutdownNamesAnOpenRunAtItsTimeout) {
  options.max_async_runs = 1;
  make(mailbox.reconciler()).add_many(keys_from(1, 2));
  EXPECT_EQ(serve(), 1U);
  const ShutdownReport<int> report = subject->shutdown(Shutdown::drain, 5ms);
  EXPECT_EQ(report.stuck, Ints{1});
  EXPECT_EQ(report.dropped_ready, 1U);
  EXPECT_EQ(mailbox.only().context().stop_cause(), StopCause::shutdown);
  EXPECT_TRUE(rests());
}

TEST_F(ControllerFd, BeginShutdownEndsInThePollAfterTheLastFinish) {
  make(mailbox.reconciler()).add(1);
  subject->begin_shutdown(Shutdown::drain, 1h);
  EXPECT_EQ(serve(), 1U);
  EXPECT_TRUE(rests());
  mailbox.only().finish(Result::retry());
  EXPECT_EQ(dropped, Phases{});
  serve();
  EXPECT_EQ(dropped, (Phases{{1, KeyPhase::backing_off}}));
  EXPECT_TRUE(rests());
  EXPECT_EQ(subject->shutdown(Shutdown::drain, 1h).dropped_delayed, 1U);
}

TEST_F(ControllerFd, BeginShutdownWakesTheLoopAtItsTimeout) {
  make(mailbox.reconciler()).add(1);
  EXPECT_EQ(serve(), 1U);
  subject->begin_shutdown(Shutdown::drain, 10ms);
  EXPECT_LE(Epoll(subject->fd()).run_until([&] { return !dropped.empty(); }, [&] { serve(); }), 3);
  EXPECT_EQ(dropped, (Phases{{1, KeyPhase::running}}));
  EXPECT_TRUE(rests());
}

TEST_F(ControllerFd, AReconcilerMayShutDown) {
  make([&](int key, Context&) {
    ran.push_back(key);
    subject->shutdown(Shutdown::finish_running, kPatience);
    return Result::done();
  }).add_many(keys_from(1, 2));
  EXPECT_EQ(serve(), 1U);
  EXPECT_TRUE(rests());
  EXPECT_EQ(ran, Ints{1});
  EXPECT_EQ(dropped, (Phases{{2, KeyPhase::ready}}));
}

TEST_F(ControllerFd, TheDestructorHandsOverALingeringKeyWithNoFailure) {
  options.batch.linger = 1h;
  std::map<int, KeyInfo> left;
  subject.emplace(note_batches(batches), options,
                  Hooks<int>{.on_dropped = [&](int key, const KeyInfo& was) { left[key] = was; }});
  subject->add(1, {.reasons = 4});
  EXPECT_EQ(serve(), 0U);
  subject.reset();
  EXPECT_EQ(batches, Batches{});
  ASSERT_EQ(left.size(), 1U);
  EXPECT_EQ(left[1].failures, 0U);
  EXPECT_EQ(left[1].reasons, 4);
}

TEST_F(ControllerFd, ARunMayFinishAfterItsControllerIsGone) {
  options.max_async_runs = 1;
  make(mailbox.reconciler()).add(1);
  EXPECT_EQ(serve(), 1U);
  subject.reset();
  EXPECT_EQ(mailbox.only().context().stop_cause(), StopCause::shutdown);
}

TEST_F(ControllerFd, PollThrowsFromAReconcilerAndFromAHook) {
  int refusals = 0;
  const auto poll_inside = [&](auto&&...) {
    EXPECT_THROW(subject->poll(0s), std::logic_error);
    ++refusals;
  };
  subject.emplace(
      [&](int, Context&) -> Result {
        poll_inside();
        throw std::runtime_error("failed");
      },
      options, Hooks<int>{.on_error = poll_inside, .on_dropped = poll_inside});
  subject->add(1);
  subject->shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(refusals, 3);
}

TEST_F(ControllerFd, ThereAreNoWorkersToStartOrToCount) {
  EXPECT_THROW(make_plain().start(), std::logic_error);
  EXPECT_EQ(subject->running_workers(), 0U);
  EXPECT_TRUE(rejects("workers", [&] { subject->set_workers(2); }));
  options.workers = 2;
  EXPECT_TRUE(rejects("workers", [&] { make_plain(); }));
}

TEST_F(ControllerFd, FdAndPollNeedDriverCaller) {
  options.queue.driver = Driver::threads;
  EXPECT_THROW((void)make_plain().fd(), std::logic_error);
  EXPECT_THROW(subject->poll(0s), std::logic_error);
}

// On the steady clock.
class ControllerOnEpoll : public testing::TestWithParam<Trigger> {
 protected:
  /// Runs the loop with the least budget.
  static void run_until(Controller<int>& controller, const std::function<bool()>& done) {
    Epoll(controller.fd(), GetParam()).run_until(done, [&] { controller.poll(0s); });
  }

  ControllerOptions options{.queue = {.driver = Driver::caller}};
  Batches batches;
  Mailbox mailbox;
};

INSTANTIATE_TEST_SUITE_P(, ControllerOnEpoll, testing::Values(Trigger::level, Trigger::edge),
                         trigger_name);

TEST_P(ControllerOnEpoll, KeysThatOnePollLeavesAndTheirRetriesWakeTheLoopAgain) {
  int succeeded = 0;
  Controller<int> controller(
      [&](int, Context& context) {
        if (context.failures() < 2) return Result::retry();
        ++succeeded;
        return Result::done();
      },
      options);
  controller.add_many(keys_from(0, 500));
  run_until(controller, [&] { return succeeded == 500; });
  EXPECT_EQ(controller.stats().runs, 1500U);
}

TEST_P(ControllerOnEpoll, TheEndOfALingerWakesTheLoop) {
  options.batch.linger = 10ms;
  Controller<int> controller(note_batches(batches), options);
  for (std::size_t round = 1; round <= 2; ++round) {
    const auto before = std::chrono::steady_clock::now();
    controller.add(1);
    run_until(controller, [&] { return batches.size() == round; });
    EXPECT_GE(std::chrono::steady_clock::now() - before, 10ms);
  }
}

TEST_P(ControllerOnEpoll, ATimeoutWakesTheLoopAndFiresThere) {
  options.timeout = 10ms;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add(1);
  ASSERT_EQ(controller.poll(0s), 1U);
  const AsyncRun<int> run = mailbox.only();
  std::thread::id fired_on;
  const std::stop_callback note(run.context().stop_token(),
                                [&] { fired_on = std::this_thread::get_id(); });
  run_until(controller, [&] { return run.context().stop_cause() == StopCause::timeout; });
  EXPECT_EQ(fired_on, std::this_thread::get_id());
}

TEST_P(ControllerOnEpoll, ProbesWakeTheLoopUntilTheOutageEnds) {
  options.queue.outage_backoff = Backoff::exponential(2ms, 2ms);
  Controller<int> controller(
      note_batches(
          batches,
          [&](int) { return batches.size() < 5 ? Result::unavailable() : Result::done(); }),
      options);
  controller.add_many(keys_from(0, 100));
  run_until(controller, [&] { return controller.stats().tracked_keys == 0; });
  EXPECT_EQ(controller.stats().unavailable, 103U);
}

TEST_P(ControllerOnEpoll, FinishesThatRaceThePollsLoseNoWakeUp) {
  constexpr int kKeys = rounds(2000, 300);
  options.max_async_runs = 1;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add_many(keys_from(0, kKeys));
  {
    const std::jthread backend([&] {
      for (int key = 0; key < kKeys; ++key) mailbox.only().finish(Result::done());
    });
    run_until(controller, [&] { return controller.stats().runs == kKeys; });
  }
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_P(ControllerOnEpoll, AnotherThreadMayShutDownWhileTheLoopRuns) {
  for (int round = 0; round < 20; ++round) {
    Counter ran;
    Counter dropped;
    Controller<int> controller(
        [&](int, Context&) {
          ran.bump();
          return Result::done();
        },
        options, {.on_dropped = [&](int, const KeyInfo&) { dropped.bump(); }});
    controller.add_many(keys_from(0, 50));
    const std::jthread stopper(
        [&] { EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_ready, 0U); });
    // The other thread may run the last key, so the loop cannot count on a wake-up for it.
    const Epoll epoll(controller.fd(), GetParam());
    await([&] {
      if (epoll.wait(0ms)) controller.poll(0s);
      return ran.value() == 50;
    });
    EXPECT_EQ(dropped.value(), 0);
  }
}

}  // namespace
}  // namespace reconq::test
