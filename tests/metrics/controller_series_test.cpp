// The series of a controller.
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "metrics/scrape.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

std::vector<double> results_in(const Scrape& scrape) {
  std::vector<double> counts;
  for (const std::string result : {"success", "error", "requeue", "requeue_after"}) {
    counts.push_back(
        scrape[of_controller("controller_runtime_reconcile_total", ",result=\"" + result + '"')]);
  }
  return counts;
}

Result result_for(int key, Context& /*context*/) {
  if (key == 1) throw std::runtime_error("broken");
  if (key == 2) return Result::retry();
  if (key == 3) return Result::give_up();
  return key < 6 ? Result::after(1h) : Result::done();
}

TEST(ControllerSeries, CountsRunsByResultFromZero) {
  ManualClock clock;
  Controller<int> controller(result_for, {.workers = 3, .queue = {.clock = &clock}});
  Metrics metrics;
  metrics.add("c", controller);
  EXPECT_EQ(results_in(Scrape(metrics)), (std::vector<double>{0, 0, 0, 0}));

  controller.add_many(Ints{1, 2, 6});
  controller.run_ready();
  controller.start();
  controller.add_many(Ints{3, 4, 5, 7, 8, 9});
  ASSERT_TRUE(controller.wait_settled(kPatience));
  const Scrape scrape(metrics);
  EXPECT_EQ(results_in(scrape), (std::vector<double>{4, 3, 0, 2}));
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_errors_total")], 3);
  EXPECT_EQ(scrape[of_controller("controller_runtime_terminal_reconcile_errors_total")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_panics_total")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_max_concurrent_reconciles")], 3);
  EXPECT_EQ(scrape[of_controller("controller_runtime_active_workers")], 0);
  EXPECT_EQ(scrape[of_controller("reconq_running_workers")], 3);
  EXPECT_EQ(scrape[of_controller("workqueue_adds_total", R"(,name="c")")], 9);

  controller.shutdown(Shutdown::drain, kPatience);
  const Scrape last(metrics);
  EXPECT_EQ(results_in(last), results_in(scrape));
  EXPECT_EQ(last[of_controller("reconq_running_workers")], 0);
}

TEST(ControllerSeries, FollowsAsyncRunsTheirTimeoutsAndTheRetryLimit) {
  ManualClock clock;
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler(),
                             {.queue = {.clock = &clock, .measure_times = true},
                              .max_retries = 0,
                              .timeout = 1s,
                              .max_async_runs = 50});
  Metrics metrics;
  metrics.add("c", controller);
  controller.add_many(Ints{1, 2, 3});
  controller.run_ready();
  Runs runs = mailbox.collect(3);
  EXPECT_NE(runs[1].context().stop_cause(), StopCause::timeout);  // It now has a stop signal.
  clock.advance(150ms);
  runs[0].finish(Result::done());
  clock.advance(1100ms);
  runs[1].finish(Result::retry());

  const Scrape scrape(metrics);
  EXPECT_EQ(results_in(scrape), (std::vector<double>{1, 1, 0, 0}));
  EXPECT_EQ(scrape[of_controller("controller_runtime_terminal_reconcile_errors_total")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_timeouts_total")], 2);
  EXPECT_EQ(scrape[of_controller("controller_runtime_active_workers")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_max_concurrent_reconciles")], 50);
  EXPECT_EQ(scrape[of_controller("workqueue_unfinished_work_seconds", R"(,name="c")")], 1.25);

  const std::string bucket = "controller_runtime_reconcile_time_seconds_bucket";
  EXPECT_EQ(scrape[of_controller(bucket, R"(,le="0.1")")], 0);
  EXPECT_EQ(scrape[of_controller(bucket, R"(,le="0.15")")], 1);
  EXPECT_EQ(scrape[of_controller(bucket, R"(,le="1.25")")], 2);
  EXPECT_EQ(scrape.bounds(bucket + R"({controller="c")"),
            "0.005 0.01 0.025 0.05 0.1 0.15 0.2 0.25 0.3 0.35 0.4 0.45 0.5 0.6 0.7 0.8 0.9 1 1.25 "
            "1.5 1.75 2 2.5 3 3.5 4 4.5 5 6 7 8 9 10 15 20 25 30 40 50 60 +Inf");
}

TEST(ControllerSeries, EachKeyOfABatchIsOneRun) {
  ManualClock clock;
  Metrics metrics;
  Runs later;
  double active_in_call = 0;
  Controller<int> controller(
      [&](std::span<AsyncRun<int>> runs) {
        ASSERT_EQ(runs.size(), 6);
        active_in_call = Scrape(metrics)[of_controller("controller_runtime_active_workers")];
        runs[0].finish(Result::done());
        runs[1].finish(Result::after(1h));
        runs[2].finish(Result::give_up());
        runs[3].finish(Result::unavailable());
        later.push_back(std::move(runs[4]));  // The last run is left, which makes it a retry.
      },
      {.queue = {.backoff = Backoff::exponential(1h, 1h), .clock = &clock, .measure_times = true},
       .max_async_runs = 40,
       .batch = {.max_size = 8}});
  metrics.add("c", controller);
  controller.add_many(Ints{1, 2, 3, 4, 5, 6});
  clock.advance(1s);
  controller.run_ready();
  clock.advance(2s);

  const auto of_its_queue = [](const char* name) { return of_controller(name, R"(,name="c")"); };
  const Scrape scrape(metrics);
  EXPECT_EQ(active_in_call, 6);
  EXPECT_EQ(results_in(scrape), (std::vector<double>{1, 3, 0, 1}));
  EXPECT_EQ(scrape[of_controller("controller_runtime_terminal_reconcile_errors_total")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_panics_total")], 0);
  EXPECT_EQ(scrape[of_controller("controller_runtime_active_workers")], 1);
  EXPECT_EQ(scrape[of_controller("controller_runtime_max_concurrent_reconciles")], 40);
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_time_seconds_count")], 5);
  EXPECT_EQ(scrape[of_its_queue("workqueue_queue_duration_seconds_count")], 6);
  EXPECT_EQ(scrape[of_its_queue("workqueue_queue_duration_seconds_sum")], 6);
  EXPECT_EQ(scrape[of_its_queue("workqueue_unfinished_work_seconds")], 2);
  EXPECT_EQ(scrape[of_its_queue("workqueue_retries_total")], 1);
  EXPECT_EQ(scrape[of_its_queue("reconq_unavailable_runs_total")], 1);
  EXPECT_EQ(scrape[of_its_queue("reconq_in_outage")], 1);

  finish_all(later);
  const Scrape last(metrics);
  EXPECT_EQ(results_in(last), (std::vector<double>{2, 3, 0, 1}));
  EXPECT_EQ(last[of_controller("controller_runtime_active_workers")], 0);
  EXPECT_EQ(last[of_controller("controller_runtime_reconcile_time_seconds_sum")], 2);
}

TEST(ControllerSeries, ABatchThatThrowsCountsForEachRunThatItFails) {
  ManualClock clock;
  Controller<int> controller(
      [](std::span<AsyncRun<int>> runs) {
        runs[0].finish(Result::done());
        throw std::runtime_error("broken");
      },
      {.queue = {.clock = &clock}});
  Metrics metrics;
  metrics.add("c", controller);
  controller.add_many(Ints{1, 2, 3});
  controller.run_ready();
  const Scrape scrape(metrics);
  EXPECT_EQ(results_in(scrape), (std::vector<double>{1, 2, 0, 0}));
  EXPECT_EQ(scrape[of_controller("controller_runtime_reconcile_panics_total")], 2);
}

}  // namespace
}  // namespace reconq::test
