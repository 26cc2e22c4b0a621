// What an add does to a key that is backing off.
#include <chrono>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

class BackingOff : public testing::Test {
 protected:
  static constexpr AddOptions kReset{.reset_backoff = true};

  QueueOptions options(DuringBackoff mode, Duration quiet = {}) {
    return {.backoff = Backoff::exponential(1s, 1000s),
            .clock = &clock,
            .during_backoff = mode,
            .debounce = {.quiet = quiet}};
  }

  /// Starts key 1 at once, debounce or not.
  static Claim<int> start_run(Queue<int>& subject, ManualClock& time) {
    subject.add_after(1, 1ms);
    time.advance(1ms);
    return take(subject);
  }

  /// Leaves key 1 with one failure, and a retry that is due in 1 s.
  static void fail_once(Queue<int>& subject) {
    subject.add(1);
    take(subject).finish(Result::retry());
  }

  ManualClock clock;
  Queue<int> queue{options(DuringBackoff::wait)};
  Queue<int> eager{options(DuringBackoff::run_now)};
};

TEST_F(BackingOff, AKeyThatAddsItselfOnEachFailureKeepsToItsBackoffUntilReset) {
  Ints seconds;
  queue.add(1);
  for (int second = 0; second <= 40; ++second) {
    if (second == 40) queue.add(1, kReset);
    for (Claim<int>& claim : hold_all(queue)) {
      seconds.push_back(second);
      queue.add(1);
      claim.finish(Result::retry());
    }
    clock.advance(999ms);
    ASSERT_EQ(queue.size(), 0U) << "just after " << second << " s";
    clock.advance(1ms);
  }
  EXPECT_EQ(seconds, (Ints{0, 1, 3, 7, 15, 31, 40}));
  EXPECT_EQ(queue.failures(1), 1U);
}

TEST_F(BackingOff, ByDefaultAnAddRunsTheKeyAtOnce) {
  fail_once(eager);
  EXPECT_EQ(eager.add(1), Added::queued);
  EXPECT_EQ(runs_until(eager, clock, 2s), (Times{0, 1'000}));
}

TEST_F(BackingOff, EveryAddMergesIntoTheRetry) {
  fail_once(queue);
  for (const Deadline deadline : {Deadline::earliest, Deadline::replace, Deadline::latest}) {
    for (const auto delay : {0ms, 10ms, 2'000ms}) {
      EXPECT_EQ(queue.add_after(1, delay, {.deadline = deadline}), Added::merged);
    }
  }
  EXPECT_EQ(queue.add_many(Ints{1}).at(0), Added::merged);
  EXPECT_EQ(queue.add_rate_limited(1), Added::merged);
  EXPECT_EQ(queue.failures(1), 1U);
  EXPECT_EQ(queue.stats().retries, 1U);
  EXPECT_EQ(runs_until(queue, clock, 3s), Times{1'000});
}

TEST_F(BackingOff, AnAddThatMergesStillRaisesThePriority) {
  fail_once(queue);
  queue.add(1, kHigh);
  queue.add(2);
  EXPECT_TRUE(fires_after(queue, clock, 1s));
  EXPECT_EQ(drain(queue), (Ints{1, 2}));
}

TEST_F(BackingOff, AnOrdinaryDelayHoldsNoAddBack) {
  queue.add(1);
  take(queue).finish(Result::after(1s));
  queue.add(1);
  EXPECT_EQ(runs_until(queue, clock, 2s), (Times{0, 1'000}));
}

TEST_F(BackingOff, EndsWhenTheRetryFires) {
  fail_once(queue);
  clock.advance(1s);
  take(queue).done();
  EXPECT_EQ(info(queue, 1).state, KeyPhase::failed);
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(BackingOff, EndsWhenTheRetryIsMoved) {
  fail_once(eager);
  eager.add_after(1, 2s);
  EXPECT_EQ(info(eager, 1).state, KeyPhase::backing_off);
  eager.add_after(1, 10ms);
  EXPECT_EQ(info(eager, 1).state, KeyPhase::delayed);
}

TEST_F(BackingOff, EndsWhenARunStarts) {
  queue.add(1);
  queue.add_rate_limited(1);
  take(queue).finish(Result::done());  // It stayed in line.
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(BackingOff, AFailureTakesInAnyPendingDelay) {
  queue.add_many(Ints{1, 2});
  Held held = hold_all(queue);
  queue.add_after(1, 10ms);
  queue.add_after(2, 2s);
  for (Claim<int>& claim : held) claim.finish(Result::retry());
  EXPECT_EQ(runs_until(queue, clock, 3s), (Times{1'000, 1'000}));
}

TEST_F(BackingOff, AFailureTakesInADebouncedAdd) {
  for (const auto quiet : {100ms, 1'500ms}) {
    Queue<int> debounced(options(DuringBackoff::wait, quiet));
    Claim<int> claim = start_run(debounced, clock);
    debounced.add(1);
    claim.finish(Result::retry());
    EXPECT_EQ(debounced.add(1), Added::merged);
    EXPECT_TRUE(fires_after(debounced, clock, 1s));
    EXPECT_EQ(drain(debounced), Ints{1});
    EXPECT_EQ(gauges(debounced), Gauges{});
  }
}

TEST_F(BackingOff, AnAddDuringARunThatSucceedsDoesNotWait) {
  fail_once(queue);
  clock.advance(1s);
  Claim<int> claim = take(queue);
  queue.add(1);
  claim.finish(Result::done());
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(BackingOff, AddRateLimitedTakesInAnOwedRunAndAPendingDelay) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1);
  queue.add_after(2, 10ms);
  for (const int key : {1, 2}) queue.add_rate_limited(key);
  claim.done();
  for (const int key : {1, 2}) EXPECT_EQ(queue.add(key), Added::merged);
  EXPECT_EQ(runs_until(queue, clock, 2s), (Times{1'000, 1'000}));
}

TEST_F(BackingOff, AddRateLimitedTakesInADebouncedAdd) {
  Queue<int> debounced(options(DuringBackoff::wait, 100ms));
  debounced.add(1);
  debounced.add_rate_limited(1);
  EXPECT_EQ(runs_until(debounced, clock, 2s), Times{1'000});
}

TEST_F(BackingOff, AFloorOnTheRetryHoldsAddsBackForAsLong) {
  queue.add(1);
  take(queue).finish(Result::retry().not_before(2s));
  clock.advance(1'500ms);
  queue.add(1);
  EXPECT_EQ(runs_until(queue, clock, 3s), Times{2'000});
}

TEST_F(BackingOff, AfterShutdownAnAddDuringTheFailingRunDoesRun) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1);
  queue.shutdown();
  claim.finish(Result::retry());
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(BackingOff, AResetWithNoDelayTakesThePlaceOfTheRetryInEitherMode) {
  for (Queue<int>* subject : {&queue, &eager}) {
    fail_once(*subject);
    subject->add(1, kReset);
    EXPECT_EQ(subject->failures(1), 0U);
    EXPECT_EQ(gauges(*subject), (Gauges{.ready = 1, .tracked = 1}));
    EXPECT_EQ(drain(*subject), Ints{1});
    clock.advance(1min);
    EXPECT_EQ(gauges(*subject), Gauges{});
  }
}

TEST_F(BackingOff, AResetLeavesAnOrdinaryDelay) {
  queue.add_after(1, 1s);
  queue.add(1, kReset);
  EXPECT_EQ(runs_until(queue, clock, 2s), (Times{0, 1'000}));
}

TEST_F(BackingOff, AResetWithNoDelayIsDebounced) {
  Queue<int> debounced(options(DuringBackoff::wait, 1'500ms));
  start_run(debounced, clock).finish(Result::retry());
  debounced.add(1, kReset);
  EXPECT_EQ(runs_until(debounced, clock, 3s), Times{1'501});
}

TEST_F(BackingOff, AResetWithADelayMakesTheRetryAnOrdinaryDelay) {
  fail_once(queue);
  queue.add_after(1, 2s, kReset);
  EXPECT_EQ(queue.failures(1), 0U);
  EXPECT_EQ(info(queue, 1).state, KeyPhase::delayed);
  queue.add(1);
  EXPECT_EQ(runs_until(queue, clock, 3s), (Times{0, 1'000}));
}

TEST_F(BackingOff, AResetDuringARunDoesNotWaitEvenIfThatRunFails) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1, kReset);
  claim.finish(Result::retry());
  claim = take(queue);

  // The exemption was for that run alone.
  queue.add(1);
  claim.finish(Result::retry());
  EXPECT_EQ(queue.size(), 0U);
}

TEST_F(BackingOff, ForgetClearsTheCountAndLeavesTheWait) {
  fail_once(queue);
  queue.forget(1);
  EXPECT_EQ(queue.failures(1), 0U);
  EXPECT_EQ(queue.add(1), Added::merged);
  EXPECT_EQ(runs_until(queue, clock, 2s), Times{1'000});
}

TEST_F(BackingOff, CancelEndsTheWait) {
  fail_once(queue);
  queue.cancel(1);
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(runs_until(queue, clock, 2s), Times{0});
}

TEST(KeepingFailures, LetsABackoffGoOnAfterASuccessUntilItIsForgotten) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .forget_after = 1s});
  queue.add(1);
  take(queue).finish(Result::retry());
  EXPECT_TRUE(fires_after(queue, clock, 5ms));
  take(queue).finish(Result::after(2s).keeping_failures());
  EXPECT_TRUE(fires_after(queue, clock, 2s));
  take(queue).finish(Result::retry().keeping_failures());
  EXPECT_TRUE(fires_after(queue, clock, 10ms));
  take(queue).finish(Result::done().keeping_failures());
  clock.advance(999ms);
  EXPECT_EQ(queue.failures(1), 2U);
  clock.advance(1ms);
  EXPECT_EQ(gauges(queue), Gauges{});

  queue.add_rate_limited(1);
  queue.add(1);
  take(queue).finish(Result::give_up().keeping_failures());
  EXPECT_EQ(queue.failures(1), 0U);
}

}  // namespace
}  // namespace reconq::test
