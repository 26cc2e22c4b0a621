// When a key runs if it is added more than once: deadlines and debounce.
#include <array>
#include <chrono>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

constexpr std::array kDeadlines{Deadline::earliest, Deadline::replace, Deadline::latest};

/// When a key runs that is added with one delay, and then with another and `deadline`.
Times runs_of_two_adds(std::chrono::seconds first, std::chrono::seconds second, Deadline deadline) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_after(1, first);
  queue.add_after(1, second, {.deadline = deadline});
  Times times = runs_until(queue, clock, 6s);
  EXPECT_EQ(gauges(queue), Gauges{});
  return times;
}

TEST(Deadlines, EarliestKeepsTheEarlierOne) {
  EXPECT_EQ(runs_of_two_adds(3s, 5s, Deadline::earliest), Times{3'000});
  EXPECT_EQ(runs_of_two_adds(5s, 3s, Deadline::earliest), Times{3'000});
  EXPECT_EQ(runs_of_two_adds(3s, 0s, Deadline::earliest), (Times{0, 3'000}));
}

TEST(Deadlines, ReplaceSetsTheNewOne) {
  EXPECT_EQ(runs_of_two_adds(3s, 5s, Deadline::replace), Times{5'000});
  EXPECT_EQ(runs_of_two_adds(5s, 3s, Deadline::replace), Times{3'000});
  EXPECT_EQ(runs_of_two_adds(3s, 0s, Deadline::replace), Times{0});
}

TEST(Deadlines, LatestKeepsTheLaterOne) {
  EXPECT_EQ(runs_of_two_adds(3s, 5s, Deadline::latest), Times{5'000});
  EXPECT_EQ(runs_of_two_adds(5s, 3s, Deadline::latest), Times{5'000});
  EXPECT_EQ(runs_of_two_adds(3s, 0s, Deadline::latest), Times{3'000});
}

TEST(Deadlines, MakeNoDifferenceWithNoPendingDelay) {
  for (const Deadline deadline : kDeadlines) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    EXPECT_EQ(queue.add(1, {.deadline = deadline}), Added::queued);
    EXPECT_EQ(queue.add_after(2, 10ms, {.deadline = deadline}), Added::queued);
    EXPECT_EQ(runs_until(queue, clock, 20ms), (Times{0, 10}));
  }
}

TEST(Deadlines, AnAddThatMovesOrJoinsADelayIsMerged) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_after(1, 1s);
  EXPECT_EQ(queue.add_after(1, 2s, {.deadline = Deadline::replace}), Added::merged);
  EXPECT_EQ(queue.add(1, {.deadline = Deadline::latest}), Added::merged);
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 1, .tracked = 1}));
}

TEST(Deadlines, MoveNoRunThatIsReadyOrOwed) {
  for (const Deadline deadline : kDeadlines) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    queue.add_many(Ints{1, 2});
    Claim<int> claim = take(queue);
    queue.add(1);
    for (const int key : {1, 2}) queue.add_after(key, 10ms, {.deadline = deadline});
    claim.done();
    EXPECT_EQ(runs_until(queue, clock, 20ms), (Times{0, 0, 10, 10}));
  }
}

TEST(Deadlines, MoveNoRunThatIsDebouncing) {
  for (const Deadline deadline : kDeadlines) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock, .debounce = {.quiet = 10ms}});
    queue.add(1);
    queue.add_after(1, 30ms, {.deadline = deadline});
    EXPECT_EQ(runs_until(queue, clock, 50ms), (Times{10, 30}));
  }
}

class Debouncing : public testing::Test {
 protected:
  /// Starts key 1, at 1 s.
  Claim<int> start_run() {
    queue.add(1);
    clock.advance(1s);
    return take(queue);
  }

  /// Adds key 1 every 400 ms, and returns when it runs.
  Times runs_under_steady_adds(Queue<int>& subject, std::chrono::milliseconds end) {
    Times times;
    for (auto next = 400ms; next <= end; next += 400ms) {
      subject.add(1);
      for (const int time : runs_until(subject, clock, next)) times.push_back(time);
    }
    return times;
  }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock, .debounce = {.quiet = 1s, .max_wait = 5s}}};
};

TEST_F(Debouncing, ABurstRunsOnceWhenItHasGoneQuiet) {
  EXPECT_EQ(queue.add(1), Added::queued);
  for (int add = 0; add < 2; ++add) {
    clock.advance(100ms);
    EXPECT_EQ(queue.add(1), Added::merged);
  }
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 1, .tracked = 1}));
  EXPECT_EQ(runs_until(queue, clock, 7s), Times{1'200});
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Debouncing, AKeyThatNeverGoesQuietRunsAtTheMaximumWait) {
  // The second wait counts from the first add after the run, at 5.2 s.
  EXPECT_EQ(runs_under_steady_adds(queue, 12s), (Times{5'000, 10'200}));
}

TEST_F(Debouncing, TheMaximumWaitIsTenTimesQuietByDefault) {
  Queue<int> lenient({.clock = &clock, .debounce = {.quiet = 500ms}});
  EXPECT_EQ(runs_under_steady_adds(lenient, 6s), Times{5'000});
}

TEST_F(Debouncing, EachKeyHasItsOwnQuietWhicheverCallAddsIt) {
  queue.add_many(Ints{1, 2});
  clock.advance(300ms);
  queue.add_after(2, 0s);
  EXPECT_EQ(runs_until(queue, clock, 2s), (Times{1'000, 1'300}));
}

TEST_F(Debouncing, AnAddToAReadyKeyMergesIntoThatRun) {
  queue.add(1);
  clock.advance(1s);
  EXPECT_EQ(queue.add(1), Added::merged);
  EXPECT_EQ(runs_until(queue, clock, 3s), Times{1'000});
}

TEST_F(Debouncing, AnAddDuringARunCountsFromTheTimeOfTheAdd) {
  Claim<int> claim = start_run();
  clock.advance(200ms);
  EXPECT_EQ(queue.add(1), Added::queued);
  clock.advance(300ms);
  claim.finish(Result::done());
  EXPECT_EQ(runs_until(queue, clock, 4s), Times{2'200});
}

TEST_F(Debouncing, AnAddToAKeyThatIsOwedARunMergesIntoThatRun) {
  Claim<int> claim = start_run();
  queue.add(1);
  clock.advance(1s);
  EXPECT_FALSE(queue.try_get());
  EXPECT_EQ(queue.add(1), Added::merged);
  claim.finish(Result::done());
  EXPECT_EQ(runs_until(queue, clock, 4s), Times{2'000});
}

TEST_F(Debouncing, DelaysRetriesAndRequeuesAreNotHeldBack) {
  queue.add_after(1, 10ms);
  ASSERT_TRUE(fires_after(queue, clock, 10ms));
  take(queue).finish(Result::retry());
  ASSERT_TRUE(fires_after(queue, clock, 5ms));
  take(queue).finish(Result::after(20ms));
  ASSERT_TRUE(fires_after(queue, clock, 20ms));
  take(queue).finish(Result::after(0s));
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(Debouncing, AnEarlierDelayServesTheAddsThatWait) {
  queue.add(1);
  queue.add_after(1, 300ms);
  queue.add_after(2, 400ms);
  queue.add(2);
  EXPECT_EQ(runs_until(queue, clock, 6s), (Times{300, 400}));
}

TEST_F(Debouncing, ARetryOrARequeueServesTheAddsThatWait) {
  queue.add(2);
  Claim<int> second = start_run();
  Claim<int> first = take(queue);
  queue.add_many(Ints{1, 2});
  first.finish(Result::retry());
  second.finish(Result::after(0s));
  EXPECT_EQ(runs_until(queue, clock, 7s), (Times{1'000, 1'005}));
}

TEST_F(Debouncing, ADelayThatAddsPushTheDebouncePastServesThem) {
  queue.add_after(1, 1'500ms);
  queue.add(1);
  clock.advance(900ms);
  queue.add(1);
  EXPECT_EQ(runs_until(queue, clock, 6s), Times{1'500});
}

TEST_F(Debouncing, ALaterDelayStillFires) {
  queue.add_after(1, 3s);
  queue.add(1);
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 1, .tracked = 1}));
  EXPECT_EQ(runs_until(queue, clock, 6s), (Times{1'000, 3'000}));
}

TEST_F(Debouncing, APriorityDoesNotShortenIt) {
  queue.add(1, kLow);
  queue.add(1, kHigh);
  EXPECT_TRUE(fires_after(queue, clock, 1s));
  EXPECT_EQ(info(queue, 1).priority, Priority::high);
}

TEST_F(Debouncing, CancelDropsItAndTheNextAddStartsAfresh) {
  EXPECT_EQ(runs_under_steady_adds(queue, 4'800ms), Times{});
  EXPECT_TRUE(queue.cancel(1));
  EXPECT_EQ(gauges(queue), Gauges{});
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(runs_until(queue, clock, 7s), Times{5'800});
}

TEST_F(Debouncing, ShutdownEndsItButDropsDelays) {
  Claim<int> claim = start_run();
  queue.add_many(Ints{1, 2});
  queue.add_after(2, 1h);
  queue.add_after(3, 1h);
  queue.shutdown();
  EXPECT_EQ(drain(queue), Ints{2});
  claim.finish(Result::done());
  EXPECT_EQ(drain(queue), Ints{1});
  EXPECT_EQ(gauges(queue), Gauges{});
}

}  // namespace
}  // namespace reconq::test
