// The series of a queue: what each counts, and when.
#include <cstddef>
#include <string>
#include <thread>
#include <vector>

#include "metrics/scrape.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

struct QueueSeries : testing::Test {
  explicit QueueSeries(QueueOptions options = {}) : queue(with_clock(std::move(options))) {
    metrics.add("q", queue);
  }

  QueueOptions with_clock(QueueOptions options) {
    options.clock = &clock;
    return options;
  }

  [[nodiscard]] double value(const std::string& name, const std::string& more = "") const {
    return Scrape(metrics)[of_queue(name, more)];
  }

  ManualClock clock;
  Queue<int> queue;
  Metrics metrics;
};

TEST_F(QueueSeries, AddsCountWhenAKeyBecomesReady) {
  queue.add(1);
  queue.add(1);
  queue.add_after(2, 1s);
  EXPECT_EQ(value("workqueue_adds_total"), 1);
  EXPECT_EQ(value("workqueue_depth"), 1);
  EXPECT_EQ(value("reconq_merged_adds_total"), 1);
  EXPECT_EQ(value("reconq_delayed_keys"), 1);

  Claim<int> claim = take(queue);
  queue.add(1);
  EXPECT_EQ(value("workqueue_depth"), 0);
  claim.done();
  clock.advance(1s);
  EXPECT_EQ(value("workqueue_adds_total"), 3);
  EXPECT_EQ(value("workqueue_depth"), 2);
  EXPECT_EQ(value("reconq_delayed_keys"), 0);
  EXPECT_EQ(value("reconq_live_keys"), 2);

  queue.shutdown();
  queue.add(3);
  EXPECT_EQ(value("workqueue_adds_total"), 3);
  EXPECT_EQ(value("reconq_refused_adds_total"), 1);
}

TEST_F(QueueSeries, RetriesCountFailuresAndNotHealthyDelays) {
  queue.add_many(Ints{1, 2});
  take(queue).finish(Result::retry());
  take(queue).finish(Result::after(1s));
  queue.add_rate_limited(3);
  queue.add_after(4, 1s);
  EXPECT_EQ(value("workqueue_retries_total"), 2);
}

TEST_F(QueueSeries, TheOldestReadyKeyIsInSecondsWithOrWithoutMeasuredTimes) {
  Queue<int> timed({.clock = &clock, .measure_times = true});
  metrics.add("timed", timed);
  const auto expect_age = [&](double seconds) {
    EXPECT_EQ(value("reconq_oldest_ready_seconds"), seconds);
    EXPECT_EQ(Scrape(metrics)[R"(reconq_oldest_ready_seconds{name="timed"})"], seconds);
  };
  expect_age(0);
  for (const int key : {1, 2}) {
    queue.add(key);
    timed.add(key);
    clock.advance(1250ms);
  }
  for (const double seconds : {2.5, 1.25}) {
    expect_age(seconds);
    take(queue).done();
    take(timed).done();
  }
  expect_age(0);
}

TEST_F(QueueSeries, AnOutageShowsUntilAProbeSucceedsAndCountsNoRetry) {
  EXPECT_EQ(value("reconq_in_outage"), 0);
  EXPECT_EQ(value("reconq_unavailable_runs_total"), 0);
  queue.add(1);
  for (const int runs : {1, 2}) {
    take(queue).finish(Result::unavailable());
    EXPECT_EQ(value("reconq_in_outage"), 1);
    EXPECT_EQ(value("reconq_unavailable_runs_total"), runs);
    clock.advance(2s);
  }
  take(queue).done();
  EXPECT_EQ(value("reconq_in_outage"), 0);
  EXPECT_EQ(value("reconq_unavailable_runs_total"), 2);
  EXPECT_EQ(value("workqueue_retries_total"), 0);
  EXPECT_NE(metrics.text().find("# TYPE reconq_unavailable_runs_total counter"), std::string::npos);
}

TEST_F(QueueSeries, AWaitRunsFromReadyAndLeavesOutTheDelay) {
  queue.add_after(1, 1h);
  clock.advance(1h);
  clock.advance(1s);
  queue.add(1, {.priority = Priority::high});  // Neither merging nor raising restarts it.
  clock.advance(2s);
  take(queue).done();
  EXPECT_EQ(value("workqueue_queue_duration_seconds_sum"), 3);
  EXPECT_EQ(value("workqueue_queue_duration_seconds_bucket", R"(,le="1")"), 0);
  EXPECT_EQ(value("workqueue_queue_duration_seconds_bucket", R"(,le="10")"), 1);
}

TEST_F(QueueSeries, EveryWayToBecomeReadyIsTimed) {
  queue.add_many(Ints{1, 2, 3});
  Claim<int> owed = take(queue);
  queue.add(1);
  owed.done();
  take(queue).finish(Result::after(0s));
  take(queue).finish(Result::retry());
  queue.add(4, {.tenant = "t"});
  queue.add_rate_limited(5);
  queue.add(6);
  clock.advance(5ms);
  queue.cancel(6);
  queue.add(6);
  clock.advance(1s);
  std::vector<Claim<int>> claims;
  ASSERT_EQ(queue.try_get_many(claims, 9), 6U);
  EXPECT_EQ(value("workqueue_queue_duration_seconds_count"), 9);
  EXPECT_DOUBLE_EQ(value("workqueue_queue_duration_seconds_sum"), 6.015);
}

TEST_F(QueueSeries, RunsAreTimedWhileOpenAndWhenTheyEnd) {
  queue.add_many(Ints{1, 2, 3});
  Claim<int> first = take(queue);
  clock.advance(9s);
  Claim<int> second = take(queue);
  clock.advance(1s);
  EXPECT_EQ(value("workqueue_unfinished_work_seconds"), 11);
  EXPECT_EQ(value("workqueue_longest_running_processor_seconds"), 10);
  EXPECT_EQ(value("workqueue_work_duration_seconds_count"), 0);

  first.finish(Result::done());
  EXPECT_EQ(value("workqueue_longest_running_processor_seconds"), 1);
  queue.cancel(2);
  second.finish(Result::retry());
  queue.shutdown();
  {
    const Claim<int> dropped = take(queue);
    clock.advance(2000s);
  }
  EXPECT_EQ(value("workqueue_unfinished_work_seconds"), 0);
  EXPECT_EQ(value("workqueue_work_duration_seconds_sum"), 2011);
  EXPECT_EQ(value("workqueue_work_duration_seconds_bucket", R"(,le="1")"), 1);
  EXPECT_EQ(value("workqueue_work_duration_seconds_bucket", R"(,le="1000")"), 2);
  EXPECT_EQ(value("workqueue_work_duration_seconds_bucket", R"(,le="+Inf")"), 3);
  EXPECT_EQ(Scrape(metrics).after("workqueue_work_duration_seconds_bucket").size(), 13U);
}

TEST_F(QueueSeries, BoundsAreGosToTheLastDigit) {
  queue.add(1);
  clock.advance(10us);
  take(queue).done();
  const std::string waits = "workqueue_queue_duration_seconds_bucket";
  for (const std::string& bucket : {waits, std::string("workqueue_work_duration_seconds_bucket")}) {
    EXPECT_EQ(Scrape(metrics).bounds(bucket + R"({name="q")"),
              "1e-08 1e-07 1e-06 9.999999999999999e-06 9.999999999999999e-05 0.001 0.01 0.1 1 10 "
              "100 1000 +Inf");
  }
  EXPECT_EQ(value(waits, R"(,le="9.999999999999999e-06")"), 0);
  EXPECT_EQ(value(waits, R"(,le="9.999999999999999e-05")"), 1);
}

TEST_F(QueueSeries, ManyRunsInFlightAreAllTimed) {
  constexpr int kRuns = 20'000;
  std::vector<Claim<int>> claims;
  for (int key = 0; key < kRuns; ++key) queue.add(key);
  ASSERT_EQ(queue.try_get_many(claims, kRuns), std::size_t{kRuns});
  clock.advance(1s);
  EXPECT_EQ(value("workqueue_unfinished_work_seconds"), kRuns);
  finish_all(claims);
  EXPECT_EQ(value("workqueue_unfinished_work_seconds"), 0);
  EXPECT_EQ(value("workqueue_work_duration_seconds_sum"), kRuns);
}

TEST_F(QueueSeries, LatenessCountsOnlyTimersThatStillStand) {
  queue.add_after(1, 10ms);
  queue.add_after(2, 10ms);
  queue.cancel(2);
  queue.add_after(3, 11ms);
  queue.add_after(3, 8ms);
  clock.advance(12ms);
  EXPECT_EQ(value("reconq_timer_lateness_seconds_count"), 2);
  EXPECT_DOUBLE_EQ(value("reconq_timer_lateness_seconds_sum"), 0.006);
  EXPECT_EQ(value("reconq_timer_lateness_seconds_bucket", R"(,le="0.0025")"), 1);
}

struct DebouncedSeries : QueueSeries {
  DebouncedSeries() : QueueSeries({.debounce = {.quiet = 1s}}) {}
};

TEST_F(DebouncedSeries, ADebounceIsADelay) {
  queue.add(1);
  clock.advance(1s);
  clock.advance(2s);
  take(queue).done();
  EXPECT_EQ(value("workqueue_queue_duration_seconds_sum"), 2);
  EXPECT_EQ(value("reconq_timer_lateness_seconds_count"), 1);
}

TEST_F(QueueSeries, HeldBytesFollowTheKeys) {
  const int keys = rounds(400'000, 40'000);
  for (int key = 0; key < keys; ++key) queue.add(key);
  const double full = value("reconq_held_bytes");
  EXPECT_GT(full, 48.0 * keys);  // A timed record, an index slot and a lane entry.
  EXPECT_LT(full, 100.0 * keys);
  drain(queue);
  clock.advance(1s);
  clock.advance(1s);
  EXPECT_LT(value("reconq_held_bytes"), full / 4);
}

TEST(UntimedQueue, HasNoSeriesThatItCannotFill) {
  Queue<int> queue;
  Metrics metrics;
  metrics.add("q", queue, {.measure_times = false});
  queue.add(1);
  const Scrape scrape(metrics);
  EXPECT_EQ(scrape[of_queue("workqueue_depth")], 1);
  EXPECT_EQ(scrape.after("workqueue_").size(), 3U);
  EXPECT_FALSE(queue.latencies());
}

TEST(ExportingAQueueInUse, TimesOnlyWhatBeginsAfterwards) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_many(Ints{1, 2});
  Claim<int> early = take(queue);
  clock.advance(1h);
  Metrics metrics;
  metrics.add("q", queue);
  queue.add_many(Ints{1, 3});
  early.done();
  clock.advance(2s);
  EXPECT_EQ(drain(queue).size(), 3U);

  const Scrape scrape(metrics);
  EXPECT_EQ(scrape[of_queue("workqueue_queue_duration_seconds_count")], 2);
  EXPECT_EQ(scrape[of_queue("workqueue_queue_duration_seconds_sum")], 4);
  EXPECT_EQ(scrape[of_queue("workqueue_work_duration_seconds_count")], 3);
  EXPECT_EQ(scrape[of_queue("workqueue_work_duration_seconds_sum")], 0);
  EXPECT_TRUE(queue.latencies());
}

TEST(ExportingAQueueInUse, RacesWithItsCallsAndInventsNoTime) {
  for (int round = 0; round < rounds(50, 10); ++round) {
    ManualClock clock;
    clock.advance(1h);
    Queue<int> queue({.clock = &clock});
    Metrics metrics;
    {
      const auto cycle = [&] {
        for (int i = 0; i < 2'000; ++i) {
          queue.add(i % 7);
          if (auto claim = queue.try_get()) claim->done();
        }
      };
      const std::jthread first(cycle);
      const std::jthread second(cycle);
      metrics.add("q", queue);
    }
    const Scrape scrape(metrics);
    EXPECT_EQ(scrape[of_queue("workqueue_queue_duration_seconds_sum")], 0);
    EXPECT_EQ(scrape[of_queue("workqueue_work_duration_seconds_sum")], 0);
    EXPECT_EQ(scrape[of_queue("workqueue_unfinished_work_seconds")], 0);
  }
}

TEST(RacingScrapes, MissNoRunAndLeaveNoneOpen) {
  Queue<int> queue({.measure_times = true});
  Metrics metrics;
  metrics.add("q", queue);
  {
    const std::jthread scraper([&](const std::stop_token& stop) {
      for (double before = 0; !stop.stop_requested();) {
        const double ended = Scrape(metrics)[of_queue("workqueue_work_duration_seconds_count")];
        EXPECT_GE(ended, std::exchange(before, ended));
      }
    });
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < rounds(60'000, 6'000); ++i) {
          queue.add(i % 7);
          if (auto claim = queue.try_get()) {
            claim->finish(i % 5 == 0 ? Result::after(0s) : Result::done());
          }
        }
      });
    }
  }
  drain(queue);
  const Scrape scrape(metrics);
  const auto runs = static_cast<double>(queue.stats().runs);
  EXPECT_EQ(scrape[of_queue("workqueue_adds_total")], runs);
  EXPECT_EQ(scrape[of_queue("workqueue_queue_duration_seconds_count")], runs);
  EXPECT_EQ(scrape[of_queue("workqueue_work_duration_seconds_count")], runs);
  EXPECT_EQ(scrape[of_queue("workqueue_unfinished_work_seconds")], 0);
}

}  // namespace
}  // namespace reconq::test
