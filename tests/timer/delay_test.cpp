// When delayed keys become ready, on a manual clock and on the real one.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <random>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using std::chrono::nanoseconds;
using std::chrono::steady_clock;

class Delay : public testing::Test {
 protected:
  void run(int key, const Result& result) {
    queue.add(key);
    take(queue).finish(result);
  }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};

// A wheel that visited each of these 3e11 ticks would run into the test's timeout.
TEST_F(Delay, TenYearsIsExactToTheTick) {
  for (int round = 0; round < 3; ++round) {
    queue.add_after(1, std::chrono::years(10));
    ASSERT_TRUE(fires_after(queue, clock, std::chrono::years(10)));
    EXPECT_EQ(drain(queue), Ints{1});
  }
}

TEST_F(Delay, IsExactAroundEveryPowerOfTwo) {
  for (int bit = 1; bit <= 38; ++bit) {
    for (const int offset : {-1, 0, 1}) {
      const std::chrono::milliseconds delay((1LL << bit) + offset);
      queue.add_after(1, delay);
      ASSERT_TRUE(fires_after(queue, clock, delay)) << delay.count() << " ms";
      take(queue).done();
    }
  }
}

TEST_F(Delay, PastTheRangeNeverFiresButCanBePulledForward) {
  clock.advance(1h);
  EXPECT_EQ(queue.add_after(1, std::chrono::hours::max()), Added::queued);
  run(2, Result::after(std::chrono::duration<double>::max()));
  run(3, Result::retry().not_before(nanoseconds::max()));
  clock.advance(std::chrono::years(220));  // The range ends at 2^46 ticks, or 222 years.
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 3, .tracked = 3}));
  EXPECT_EQ(queue.add_after(1, 1s), Added::merged);
  EXPECT_TRUE(fires_after(queue, clock, 1s));
  EXPECT_EQ(drain(queue), Ints{1});

  clock.advance(std::chrono::hours::max());
  EXPECT_EQ(queue.size(), 0U);
}

TEST_F(Delay, ZeroOrLessMeansNow) {
  queue.add_after(1, 0s);
  queue.add_after(2, -1ns);
  queue.add_after(3, std::chrono::hours::min());
  EXPECT_EQ(drain(queue), (Ints{1, 2, 3}));
}

TEST_F(Delay, RoundsUpToTheTick) {
  queue.add_after(1, 1ns);
  EXPECT_TRUE(fires_after(queue, clock, 100us, 1ns));
  queue.add_after(2, 1ms + 1ns);
  EXPECT_TRUE(fires_after(queue, clock, 1100us, 1ns));
  queue.add_after(3, std::chrono::duration<double>(0.1));
  EXPECT_TRUE(fires_after(queue, clock, 100ms, 1ns));
}

TEST_F(Delay, SetBetweenTicksIsNeverEarlyAndUnderATickLate) {
  for (const nanoseconds tick : {nanoseconds(100us), nanoseconds(333'333ns), nanoseconds(1h)}) {
    Queue<int> ticking({.clock = &clock, .tick = tick});
    for (int step = 1; step < 40; ++step) {
      clock.advance(tick * step / 7);
      const nanoseconds delay = tick * step / 5;
      ticking.add_after(1, delay);
      clock.advance(delay - 1ns);
      ASSERT_EQ(ticking.size(), 0U);
      clock.advance(tick);
      ASSERT_EQ(drain(ticking), Ints{1});
    }
  }
}

TEST_F(Delay, OneAdvanceReadiesManyKeysInDeadlineOrder) {
  Ints keys;
  for (int key = 1; key <= 50'000; ++key) keys.push_back(key);
  Ints shuffled = keys;
  std::seed_seq seed{1};
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(seed));
  for (const int key : shuffled) queue.add_after(key, key * 37ms);
  clock.advance(1h);
  EXPECT_EQ(drain(queue), keys);
}

std::size_t runs_in_six_hours(PendingDelay pending_delay) {
  ManualClock clock;
  Queue<int> queue({.pending_delay = pending_delay, .clock = &clock});
  queue.add_after(1, 5h);
  queue.add(1);
  std::size_t runs = drain(queue).size();
  for (int hour = 0; hour < 6; ++hour) {
    clock.advance(1h);
    runs += drain(queue).size();
  }
  return runs;
}

TEST_F(Delay, SurvivesAnEarlierRunOnlyIfKept) {
  EXPECT_EQ(runs_in_six_hours(PendingDelay::keep), 2U);
  EXPECT_EQ(runs_in_six_hours(PendingDelay::clear), 1U);
}

TEST_F(Delay, AfterZeroOrLessRunsOnceMoreBehindTheReadyKeys) {
  for (const auto delay : {0s, -3s}) {
    queue.add_many(Ints{1, 2, 3});
    take(queue).finish(Result::after(delay));
    EXPECT_EQ(drain(queue), (Ints{2, 3, 1}));
    EXPECT_EQ(gauges(queue), Gauges{});
  }
}

TEST_F(Delay, RetryWaitsForNotBeforeAndCountsOneFailure) {
  run(1, Result::retry().not_before(60s));
  EXPECT_TRUE(fires_after(queue, clock, 60s));
  EXPECT_EQ(queue.failures(1), 1U);
}

TEST_F(Delay, NotBeforePushesBackAPendingDelayButNotAnOwedRun) {
  queue.add_after(1, 1s);
  run(1, Result::retry().not_before(60s));
  EXPECT_TRUE(fires_after(queue, clock, 60s));

  Claim<int> claim = take(queue);
  queue.add(1);
  claim.finish(Result::retry().not_before(60s));
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 1, .delayed = 1, .tracked = 1}));
}

TEST_F(Delay, JitterBreaksUpPeriodicKeys) {
  for (int key = 0; key < 10'000; ++key) run(key, Result::after(300s).with_jitter(0.1));
  clock.advance(270s - 1ms);
  EXPECT_EQ(queue.size(), 0U);
  clock.advance(1ms);
  std::size_t total = 0;
  for (int second = 271; second <= 330; ++second) {
    clock.advance(1s);
    const std::size_t fired = drain(queue).size();
    EXPECT_LE(fired, 250U) << "second " << second;
    total += fired;
  }
  EXPECT_EQ(total, 10'000U);
}

/// Ends a run of 2,000 keys with `result`, whose floor is 60 s and whose jitter is a fifth.
void expect_spread_above_the_floor(const Backoff& backoff, const Result& result,
                                   bool pending_delay = false) {
  ManualClock clock;
  Queue<int> queue({.backoff = backoff, .clock = &clock});
  for (int key = 0; key < 2'000; ++key) {
    if (pending_delay) queue.add_after(key, 1s);
    queue.add(key);
    take(queue).finish(result.not_before(60s));
  }
  clock.advance(60s - 1ms);
  EXPECT_EQ(queue.size(), 0U);
  clock.advance(1ms);
  for (int second = 61; second <= 72; ++second) {
    clock.advance(1s);
    // Eight standard deviations.
    EXPECT_NEAR(static_cast<double>(drain(queue).size()), 167, 100) << "second " << second;
  }
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(NotBefore, TheJitterOfTheResultSpreadsKeysAboveIt) {
  const Backoff plain = QueueOptions{}.backoff;
  expect_spread_above_the_floor(plain, Result::retry().with_jitter(0.2));
  expect_spread_above_the_floor(plain, Result::retry().with_jitter(0.2), true);
  expect_spread_above_the_floor(plain, Result::after(0s).with_jitter(0.2));
  expect_spread_above_the_floor(plain, Result::after(60s).with_jitter(0.2));
}

TEST(NotBefore, TheJitterOfTheBackoffSpreadsRetriesAboveIt) {
  const Backoff jittered = QueueOptions{}.backoff.with_jitter(0.2);
  expect_spread_above_the_floor(jittered, Result::retry());
  expect_spread_above_the_floor(jittered, Result::retry(), true);
  expect_spread_above_the_floor(Backoff::max_of(jittered.capped(1s), Backoff::fast_slow(1s, 2s, 1)),
                                Result::retry());
}

TEST(NotBefore, TheJitterOfTheBackoffLeavesAfterAlone) {
  ManualClock clock;
  Queue<int> queue({.backoff = QueueOptions{}.backoff.with_jitter(1), .clock = &clock});
  queue.add(1);
  take(queue).finish(Result::after(1s).not_before(60s));
  EXPECT_TRUE(fires_after(queue, clock, 60s));
}

TEST_F(Delay, ByDefaultAFailureCountThatIsAllThatIsLeftExpiresAfterAnHour) {
  run(1, Result::retry());
  run(2, Result::retry());
  clock.advance(5ms);
  take(queue).done();
  take(queue).finish(Result::done().keeping_failures());
  clock.advance(1h - 1ms);
  EXPECT_EQ(gauges(queue), Gauges{.tracked = 2});
  clock.advance(1ms);
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(ForgetAfter, CanBeTurnedOff) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .forget_after = std::chrono::hours::max()});
  queue.add_rate_limited(1);
  clock.advance(5ms);
  take(queue).done();
  clock.advance(std::chrono::years(100));
  EXPECT_EQ(queue.failures(1), 1U);
}

TEST(ForgetAfter, ExpiresACountOnlyOnceItsKeyIsQuiet) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .forget_after = 1min});
  queue.add_rate_limited(1);
  clock.advance(1h);
  Claim<int> claim = take(queue);
  clock.advance(1h);
  claim.done();
  clock.advance(1min - 1ms);
  EXPECT_EQ(queue.failures(1), 1U);
  EXPECT_EQ(gauges(queue), Gauges{.tracked = 1});
  clock.advance(1ms);
  EXPECT_EQ(queue.failures(1), 0U);
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(ManualClock, StartsAtZeroAndOnlyMovesForward) {
  ManualClock clock;
  EXPECT_EQ(clock.now(), ManualClock::time_point{});
  clock.advance(1500us);
  clock.advance(0s);
  EXPECT_TRUE(rejects("step", [&] { clock.advance(-1ns); }));
  EXPECT_EQ(clock.now(), ManualClock::time_point{} + 1500us);
  clock.advance(std::chrono::hours::max());
  EXPECT_GT(clock.now(), ManualClock::time_point{} + std::chrono::years(200));
}

TEST(ManualClock, DrivesEveryQueueThatStillExists) {
  ManualClock clock;
  Queue<int> first({.clock = &clock});
  first.add_after(1, 2s);
  Queue<int>({.clock = &clock}).add_after(1, 1s);
  clock.advance(1s);
  Queue<int> second({.clock = &clock});
  second.add_after(2, 1s);
  EXPECT_TRUE(fires_after(second, clock, 1s));
  EXPECT_EQ(drain(first), Ints{1});
}

TEST(RealClock, NoDelayFiresEarly) {
  for (const nanoseconds tick : {nanoseconds(100us), nanoseconds(1ms), nanoseconds(20ms)}) {
    Queue<int> queue({.tick = tick});
    std::vector<steady_clock::time_point> due;
    for (int key = 0; key < 400; ++key) {
      const nanoseconds delay = 1ns + key * 7'919 % 400 * 123us;
      due.push_back(steady_clock::now() + delay);
      queue.add_after(key, delay);
    }
    for (std::size_t i = 0; i < due.size(); ++i) {
      Claim<int> claim = must(queue.get_for(kPatience));
      ASSERT_GE(steady_clock::now(), due.at(static_cast<std::size_t>(claim.key())));
      claim.done();
    }
  }
}

TEST(RealClock, ANearerDeadlineWakesASleepingTimer) {
  Queue<int> queue({.backoff = Backoff::exponential(1ms, 1ms)});
  queue.add_after(0, 1h);
  for (int round = 0; round < 100; ++round) {
    queue.add_after(1, 1h);
    const steady_clock::time_point start = steady_clock::now();
    queue.add_after(1, 1ms);
    must(queue.get_for(kPatience)).finish(Result::retry());
    must(queue.get_for(kPatience)).finish(Result::done());
    ASSERT_GE(steady_clock::now() - start, 2ms);
  }
}

}  // namespace
}  // namespace reconq::test
