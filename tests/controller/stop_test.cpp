// Timeouts and superseding: when a run's stop token fires, and what becomes of its result.
#include <chrono>
#include <cstdint>
#include <latch>
#include <stop_token>
#include <thread>
#include <vector>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

class Stopping : public testing::Test {
 protected:
  /// Starts `key`, and leaves it in flight.
  AsyncRun<int> start_run(int key) {
    controller.add(key);
    controller.run_ready();
    return mailbox.only();
  }

  /// The cause, checked against the token.
  static StopCause cause_of(const AsyncRun<int>& run) {
    const StopCause cause = run.context().stop_cause();
    EXPECT_EQ(run.context().stop_token().stop_requested(), cause != StopCause::none);
    return cause;
  }

  /// Blocks until the run is asked to stop, and returns why.
  static StopCause wait_for_cause(const Context& context) {
    std::latch stopped(1);
    const std::stop_callback callback(context.stop_token(), [&] { stopped.count_down(); });
    stopped.wait();
    return context.stop_cause();
  }

  ManualClock clock;
  Mailbox mailbox;
  Controller<int> controller{mailbox.reconciler(), {.queue = {.clock = &clock}, .timeout = 30s}};
};
using Timeout = Stopping;
using Supersede = Stopping;

TEST_F(Timeout, AHungRunIsAskedToStopWhileOthersGoOnAndItsKeyWaits) {
  std::latch hung(1);
  std::latch release(1);
  const Context* first = nullptr;
  Counter other_runs;
  Controller<int> blocking(
      [&](int key, Context& context) {
        if (key != 0) {
          other_runs.bump();
        } else if (first == nullptr) {
          first = &context;
          hung.count_down();
          release.wait();
        }
        return Result::done();
      },
      {.workers = 2, .queue = {.clock = &clock}, .timeout = 30s});
  blocking.start();
  blocking.add(0);
  hung.wait();
  clock.advance(30s - 1ms);
  EXPECT_FALSE(first->stop_token().stop_requested());
  clock.advance(1ms);
  EXPECT_TRUE(first->stop_token().stop_requested());
  EXPECT_EQ(first->stop_cause(), StopCause::timeout);
  clock.advance(1h);

  blocking.add_many(keys_from(0, 11));
  await([&] { return other_runs.value() == 10; });
  await_others_asleep();
  EXPECT_EQ(blocking.stats().runs, 11U);
  release.count_down();
  EXPECT_TRUE(blocking.wait_idle(kPatience));
  EXPECT_EQ(blocking.stats().runs, 12U);
  EXPECT_EQ(blocking.stats().timeouts, 1U);
}

TEST_F(Timeout, CountsFromTheStartOfEachRun) {
  start_run(1).finish(Result::done());
  clock.advance(10s);
  const AsyncRun<int> again = start_run(1);
  clock.advance(10s);
  const AsyncRun<int> other = start_run(2);
  clock.advance(20s - 1ms);
  EXPECT_EQ(cause_of(again), StopCause::none);
  clock.advance(1ms);
  EXPECT_EQ(cause_of(again), StopCause::timeout);
  EXPECT_EQ(cause_of(other), StopCause::none);
  clock.advance(10s);
  EXPECT_EQ(cause_of(other), StopCause::timeout);
  EXPECT_EQ(controller.stats().timeouts, 2U);
}

TEST_F(Timeout, RoundsUpToTheTick) {
  Controller<int> coarse(mailbox.reconciler(),
                         {.queue = {.clock = &clock, .tick = 1s}, .timeout = 1'500ms});
  coarse.add(1);
  coarse.run_ready();
  const AsyncRun<int> run = mailbox.only();
  clock.advance(1'499ms);
  EXPECT_EQ(cause_of(run), StopCause::none);
  clock.advance(501ms);
  EXPECT_EQ(cause_of(run), StopCause::timeout);
}

TEST_F(Timeout, TheResultCountsAndTheNextRunHasAFreshToken) {
  AsyncRun<int> run = start_run(1);
  clock.advance(30s);
  run.finish(Result::retry());
  clock.advance(5ms);
  controller.run_ready();
  run = mailbox.only();
  EXPECT_EQ(run.context().failures(), 1U);
  EXPECT_EQ(cause_of(run), StopCause::none);
  clock.advance(30s);
  run.finish(Result::done());
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Timeout, ACallbackRunsInAdvanceAndMayAddKeysAndFinishTheRun) {
  AsyncRun<int> run = start_run(1);
  const std::stop_callback callback(run.context().stop_token(), [&] {
    controller.add(2);
    run.finish(Result::done());
  });
  clock.advance(30s);
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1, .tracked = 1}));
}

TEST_F(Timeout, FiresOnTheSteadyClock) {
  Controller<int> real(
      [](int, Context& context) {
        EXPECT_EQ(wait_for_cause(context), StopCause::timeout);
        return Result::done();
      },
      {.workers = 2, .timeout = 2ms});
  real.start();
  await_others_asleep();
  real.add_many(keys_from(0, 5));
  EXPECT_TRUE(real.wait_idle(kPatience));
  EXPECT_EQ(real.stats().timeouts, 5U);
}

TEST_F(Timeout, CallbacksThatBlockHoldUpNoDelayAndNoOtherTimeout) {
  constexpr int kBlocked = 3;
  std::latch blocked(kBlocked);
  std::latch delayed_key_ran(1);
  Controller<int> real(
      [&](int key, Context& context) {
        if (key == kBlocked) {
          delayed_key_ran.count_down();
          return Result::done();
        }
        std::latch returned(1);
        const std::stop_callback callback(context.stop_token(), [&] {
          blocked.count_down();
          delayed_key_ran.wait();
          returned.count_down();
        });
        returned.wait();
        return Result::done();
      },
      {.workers = kBlocked + 1, .timeout = 50ms});
  real.add_many(keys_from(0, kBlocked));
  real.start();
  blocked.wait();
  real.add_after(kBlocked, 1ms);
  EXPECT_TRUE(real.wait_idle(kPatience));
}

TEST_F(Timeout, WithNoThreadFiresAtTheNextRunReady) {
  Controller<int> real(mailbox.reconciler(), {.timeout = 1ms});
  real.add(1);
  real.run_ready();
  const AsyncRun<int> run = mailbox.only();
  std::this_thread::sleep_for(3ms);  // The timeout, and the tick that it rounds up to.
  real.run_ready();
  EXPECT_EQ(cause_of(run), StopCause::timeout);
}

TEST_F(Supersede, StopsTheRunAndGivesOneMoreWithNoFailure) {
  std::latch running(1);
  std::vector<std::uint32_t> failures;
  Controller<int> blocking(
      [&](int, Context& context) {
        failures.push_back(context.failures());
        if (failures.size() > 1) {
          EXPECT_EQ(context.stop_cause(), StopCause::none);
          return Result::done();
        }
        running.count_down();
        EXPECT_EQ(wait_for_cause(context), StopCause::superseded);
        return Result::retry();
      },
      {.queue = {.clock = &clock}});
  blocking.start();
  blocking.add(1);
  running.wait();
  EXPECT_EQ(blocking.add(1, kSupersede), Added::queued);
  EXPECT_TRUE(blocking.wait_idle(kPatience));
  EXPECT_EQ(failures, (std::vector<std::uint32_t>{0, 0}));
  EXPECT_EQ(blocking.stats().retries, 0U);
  EXPECT_EQ(blocking.stats().superseded, 1U);
}

TEST_F(Supersede, APlainAddOrAnotherKeysAddStopsNothing) {
  const AsyncRun<int> run = start_run(1);
  controller.add(1);
  controller.add(1, kHigh);
  controller.add(2, kSupersede);
  controller.add(2, kSupersede);
  EXPECT_EQ(cause_of(run), StopCause::none);
  EXPECT_EQ(controller.stats().superseded, 0U);
  controller.run_ready();
  EXPECT_EQ(cause_of(mailbox.only()), StopCause::none);
}

TEST_F(Supersede, EveryKindOfAddCanAndARunCountsOnce) {
  controller.add_many(Ints{1, 2, 3});
  controller.run_ready();
  const Runs runs = mailbox.collect();
  controller.add_after(1, 1h, kSupersede);
  controller.add_rate_limited(2, kSupersede);
  controller.add_many(Ints{3, 3}, kSupersede);
  for (const AsyncRun<int>& run : runs) EXPECT_EQ(cause_of(run), StopCause::superseded);
  EXPECT_EQ(controller.stats().superseded, 3U);
  EXPECT_EQ(controller.run_ready(), 0U);
}

TEST_F(Supersede, ACallbackRunsInsideTheAddAndMayFinishTheRun) {
  AsyncRun<int> run = start_run(1);
  const std::stop_callback callback(run.context().stop_token(),
                                    [&] { run.finish(Result::retry()); });
  controller.add(1, kSupersede);
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1, .tracked = 1}));
}

TEST_F(Supersede, VoidsTheResultOfAClaim) {
  Queue<int> queue({.clock = &clock, .during_backoff = DuringBackoff::wait});
  for (const Result& result :
       {Result::retry(), Result::done(), Result::after(1h).with_priority(Priority::high)}) {
    queue.add_rate_limited(1);
    clock.advance(5ms);
    Claim<int> claim = take(queue);
    queue.add(1, kSupersede);
    claim.finish(result);
    EXPECT_EQ(gauges(queue), (Gauges{.ready = 1, .tracked = 1}));
    EXPECT_EQ(queue.failures(1), 1U);
    EXPECT_EQ(info(queue, 1).priority, Priority::normal);
    EXPECT_EQ(drain(queue), Ints{1});
    EXPECT_EQ(gauges(queue), Gauges{});
  }
}

TEST_F(Supersede, NeverMissesARunThatIsJustStarting) {
  const int total = rounds(2'000, 300);
  Counter starts;
  Controller<int> blocking([&](int, Context& context) {
    starts.bump();
    wait_for_cause(context);
    return Result::retry();
  });
  blocking.start();
  blocking.add(1);
  for (int round = 1; round <= total; ++round) {
    // Only an add that finds the key running is queued, and that run must then stop.
    await([&] { return blocking.add(1, kSupersede) == Added::queued; });
    await([&] { return starts.value() >= round; });
  }
  EXPECT_EQ(blocking.stats().superseded, static_cast<std::uint64_t>(total));
  EXPECT_EQ(blocking.stats().retries, 0U);
}

TEST_F(Stopping, TheFirstCauseStands) {
  const AsyncRun<int> superseded = start_run(1);
  const AsyncRun<int> timed_out = start_run(2);
  controller.add(1, kSupersede);
  clock.advance(30s);
  controller.add(2, kSupersede);
  const AsyncRun<int> shut_down = start_run(3);
  controller.shutdown(Shutdown::finish_running, 0s);
  clock.advance(30s);
  EXPECT_EQ(cause_of(superseded), StopCause::superseded);
  EXPECT_EQ(cause_of(timed_out), StopCause::timeout);
  EXPECT_EQ(cause_of(shut_down), StopCause::shutdown);
}

TEST_F(Stopping, ACallbackRunsInShutdownAndMayFinishTheRun) {
  AsyncRun<int> run = start_run(1);
  const std::stop_callback callback(run.context().stop_token(),
                                    [&] { run.finish(Result::retry()); });
  const ShutdownReport<int> report = controller.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(report.stuck, Ints{});
  EXPECT_EQ(report.dropped_delayed, 1U);
}

}  // namespace
}  // namespace reconq::test
