// Stats::oldest_ready and Queue::latencies.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "support/backlog.hpp"

namespace reconq::test {
namespace {

class OldestReady : public UnderPolicy {
 protected:
  [[nodiscard]] std::int64_t oldest_ms() const { return queue_.stats().oldest_ready / 1ms; }

  /// Makes the key ready in 10 ms, with or without a debounce, and moves the clock there.
  void arrive(int key) {
    queue_.add_after(key, 10ms, labels(key));
    clock_.advance(10ms);
  }

  Queue<int> queue_{options()};
};

INSTANTIATE_TEST_SUITE_P(, OldestReady, every_policy(), testing::PrintToStringParamName());

TEST_P(OldestReady, OnlyReadyKeysCount) {
  EXPECT_EQ(oldest_ms(), 0);
  queue_.add_after(1, 2h, labels(1));
  arrive(0);
  Claim<int> claim = take(queue_);
  queue_.add(0);
  clock_.advance(1h);
  EXPECT_EQ(oldest_ms(), 0);
  claim.finish(Result::done());
  clock_.advance(5s);
  EXPECT_EQ(oldest_ms(), 5000);
}

// The tiny library remembers only its last four advances.
TEST_P(OldestReady, ItFollowsTheOldestKeyAsKeysLeave) {
  for (int key = 0; key < 4; ++key) arrive(key);
  for (int key = 0; key < 4; ++key) {
    queue_.add(key);
    EXPECT_EQ(oldest_ms(), 30 - key * 10);
    queue_.cancel(key);
  }
  clock_.advance(1s);
  EXPECT_EQ(oldest_ms(), 0);
}

TEST_P(OldestReady, ItSeesPastManyCancelledKeys) {
  fill(queue_, 3000);
  clock_.advance(1s);
  const std::int64_t before = oldest_ms();
  EXPECT_GE(before, 1000);
  for (int key = 0; key < 2400; ++key) queue_.cancel(key);
  EXPECT_EQ(oldest_ms(), before);
  EXPECT_EQ(drain(queue_).size(), 600U);
}

TEST_P(OldestReady, ItGrowsThroughAnOutage) {
  fill(queue_, 100);
  for (int probe = 0; probe < 3; ++probe) {
    take(queue_).finish(Result::unavailable());
    clock_.advance(1s);
  }
  EXPECT_GE(oldest_ms(), 3000);
}

TEST(OldestReadyKey, AStarvedKeyShowsWhileOthersAreServedAndOnceItIsRaised) {
  for (const bool measure_times : {false, true}) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock, .strict_priority = true, .measure_times = measure_times});
    queue.add(0, kLow);
    for (int key = 1; key <= 10; ++key) {
      queue.add(key, kHigh);
      clock.advance(1s);
      run_next(queue, 1);
      EXPECT_EQ(queue.stats().oldest_ready, key * 1s);
    }
    queue.add(0, kHigh);
    clock.advance(1s);
    EXPECT_EQ(queue.stats().oldest_ready, measure_times ? 11s : 1s);
  }
}

TEST(OldestReadyKey, RepeatedCallsFindItAmongManyTenants) {
  for (const bool measure_times : {false, true}) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock, .measure_times = measure_times});
    queue.add(0, {.tenant = "first"});
    clock.advance(1s);
    for (int key = 1; key < 5000; ++key) queue.add(key, {.tenant = std::to_string(key)});
    for (int call = 0; call < 5000 && queue.stats().oldest_ready != 1s; ++call) {
    }
    for (int call = 0; call < 3; ++call) EXPECT_EQ(queue.stats().oldest_ready, 1s);
  }
}

TEST(OldestReadyKey, ItSeesTheKeysOfEveryThread) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 4; ++key) {
    std::jthread([&] { queue.add(key); }).join();
    clock.advance(1s);
  }
  for (int key = 0; key < 4; ++key) {
    EXPECT_EQ(queue.stats().oldest_ready, (4 - key) * 1s);
    queue.cancel(key);
  }
}

TEST(OldestReadyKey, OnTheSteadyClockItGrowsWithNoFurtherAddAndNeverErrsHigh) {
  for (const bool measure_times : {false, true}) {
    Queue<int> queue({.measure_times = measure_times});
    const auto before = std::chrono::steady_clock::now();
    queue.add(1);
    while (queue.stats().oldest_ready < 20ms) {
      ASSERT_LT(std::chrono::steady_clock::now() - before, kPatience);
      std::this_thread::yield();
    }
    const std::chrono::nanoseconds age = queue.stats().oldest_ready;
    // The cycle counter of measure_times may be a little off the steady clock.
    EXPECT_LE(age, std::chrono::steady_clock::now() - before + 1ms);
  }
}

TEST_P(OldestReady, ReadingItWhileOthersAddAndGetLosesNoKey) {
  constexpr int kKeys = rounds(5000, 1000);
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::chrono::nanoseconds age = queue_.stats().oldest_ready;
      ASSERT_GE(age, 0s);
      ASSERT_LE(age, clock_.now().time_since_epoch());
    }
  });
  for (int key = 0; key < kKeys; ++key) {
    queue_.add(key, labels(key));
    if (key % 2 == 0) queue_.cancel(key);
    if (key % 10 != 9) continue;
    for (int run = 0; run < 5; ++run) {
      clock_.advance(2ms);
      must(queue_.get_for(kPatience)).finish(Result::done());
    }
  }
  EXPECT_EQ(gauges(queue_), Gauges{});
}

testing::AssertionResult within_seven_percent(std::chrono::nanoseconds got,
                                              std::chrono::nanoseconds truth) {
  if (std::chrono::abs(got - truth) <= truth * 0.07) return testing::AssertionSuccess();
  return testing::AssertionFailure() << got.count() << " ns for " << truth.count();
}

class Percentiles : public testing::Test {
 protected:
  void run_one(std::chrono::nanoseconds wait, std::chrono::nanoseconds run) {
    queue_.add(1);
    clock_.advance(wait);
    Claim<int> claim = take(queue_);
    clock_.advance(run);
    claim.finish(Result::done());
  }

  [[nodiscard]] Latencies read() const { return queue_.latencies().value_or(Latencies{}); }

  ManualClock clock_;
  Queue<int> queue_{{.clock = &clock_, .measure_times = true}};
};

TEST_F(Percentiles, TheyNeedMeasureTimesAndStartEmpty) {
  EXPECT_FALSE(Queue<int>().latencies());
  EXPECT_TRUE(queue_.latencies());
  EXPECT_EQ(read().wait.count(), 0U);
  EXPECT_EQ(read().run.percentile(99), 0s);
}

TEST_F(Percentiles, ABadPercentIsRefused) {
  for (const double percent : {-0.1, 100.1, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_TRUE(rejects("percent", [&] { (void)read().wait.percentile(percent); }));
  }
}

TEST_F(Percentiles, EachTimeFromANanosecondToAYearIsWithinSevenPercent) {
  for (auto time = 0ns; time < 24h * 365; time += time / 9 + 1ns) {
    const Latencies before = read();
    run_one(time, time / 3);
    ASSERT_EQ(read().wait.since(before.wait).count(), 1U);
    ASSERT_TRUE(within_seven_percent(read().wait.since(before.wait).percentile(50), time));
    ASSERT_TRUE(within_seven_percent(read().run.since(before.run).percentile(50), time / 3));
  }
  EXPECT_EQ(Latencies{}.wait.since(read().wait).count(), 0U);
}

TEST_F(Percentiles, TheyMatchThoseOfTheSortedTimes) {
  std::mt19937_64 random(16);
  std::vector<std::chrono::nanoseconds> waits;
  for (int run = 0; run < 1000; ++run) {
    const auto scale = random() % 24;
    run_one(waits.emplace_back((random() % 1000 + 1) << scale), 1ms);
  }
  std::ranges::sort(waits);
  EXPECT_TRUE(within_seven_percent(read().wait.percentile(0), waits.front()));
  for (std::size_t rank = 1; rank <= waits.size(); ++rank) {
    const double percent = (static_cast<double>(rank) - 0.5) / 10;
    ASSERT_TRUE(within_seven_percent(read().wait.percentile(percent), waits[rank - 1])) << percent;
  }
}

TEST_F(Percentiles, AnOutlierJustPastThePercentileDoesNotShowInIt) {
  for (int run = 0; run < 999; ++run) run_one(1ms, 1ms);
  run_one(1h, 1ms);
  EXPECT_TRUE(within_seven_percent(read().wait.percentile(99.9), 1ms));
  EXPECT_TRUE(within_seven_percent(read().wait.percentile(100), 1h));
}

TEST_F(Percentiles, ADelayIsNoWaitAndAnOpenRunIsNotYetCounted) {
  queue_.add_after(1, 1h);
  clock_.advance(1h);
  clock_.advance(3ms);
  const Claim<int> claim = take(queue_);
  EXPECT_TRUE(within_seven_percent(read().wait.percentile(100), 3ms));
  EXPECT_EQ(read().run.count(), 0U);
}

TEST_F(Percentiles, TheyCountTheRunsOfThreadsThatHaveEnded) {
  queue_.add_many(keys_from(0, 2000));
  {
    const std::jthread first([&] { drain(queue_); });
    const std::jthread second([&] { drain(queue_); });
    EXPECT_LE(read().run.count(), 2000U);
  }
  drain(queue_);
  clock_.advance(1h);
  EXPECT_EQ(read().wait.count(), 2000U);
  EXPECT_EQ(read().run.count(), 2000U);
}

}  // namespace
}  // namespace reconq::test
