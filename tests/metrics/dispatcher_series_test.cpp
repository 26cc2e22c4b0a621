// The series of a dispatcher.
#include <string>
#include <string_view>

#include <reconq/dispatcher.hpp>

#include "metrics/scrape.hpp"

namespace reconq::test {
namespace {

struct SlowCall {
  static constexpr std::string_view type = "a\"b";

  Result execute(Context& /*context*/) const {
    clock->advance(3ms);
    return result;
  }

  ManualClock* clock;
  Result result;
};

TEST(DispatcherSeries, CountAndTimeAttemptsByTypeAndResult) {
  ManualClock clock;
  Dispatcher<int> dispatcher({.clock = &clock, .measure_times = true});
  Metrics metrics;
  metrics.add("c", dispatcher);
  dispatcher.add(1, SlowCall{&clock, Result::retry()});
  dispatcher.add(1, SlowCall{&clock, Result::done()});
  dispatcher.add(2, SlowCall{&clock, Result::done()});
  dispatcher.add(3, SlowCall{&clock, Result::retry()});
  const auto series = [](const std::string& name, const std::string& more = "") {
    return name + R"({call_type="a\"b",name="c")" + more + "}";
  };
  EXPECT_EQ(Scrape(metrics)[series("scheduler_pending_async_api_calls")], 3);

  dispatcher.run_ready();
  const Scrape scrape(metrics);
  const std::string name = "scheduler_async_api_call_execution_";
  const std::string success = R"(,result="success")";
  EXPECT_EQ(scrape[series("scheduler_pending_async_api_calls")], 0);
  EXPECT_EQ(scrape[series(name + "total", success)], 2);
  EXPECT_EQ(scrape[series(name + "total", R"(,result="error")")], 1);
  EXPECT_EQ(scrape[series(name + "duration_seconds_bucket", success + R"(,le="0.002")")], 0);
  EXPECT_EQ(scrape[series(name + "duration_seconds_bucket", success + R"(,le="0.004")")], 2);
  EXPECT_EQ(scrape[series(name + "duration_seconds_bucket", success + R"(,le="16.384")")], 2);
  EXPECT_EQ(scrape.after(name + "duration_seconds_bucket").size(), 32U);
  EXPECT_EQ(scrape.bounds(name + R"(duration_seconds_bucket{call_type="a\"b",name="c")" + success),
            "0.001 0.002 0.004 0.008 0.016 0.032 0.064 0.128 0.256 0.512 1.024 2.048 4.096 8.192 "
            "16.384 +Inf");
  EXPECT_DOUBLE_EQ(scrape[series(name + "duration_seconds_sum", success)], 0.006);
  EXPECT_DOUBLE_EQ(scrape[R"(workqueue_queue_duration_seconds_sum{name="c"})"], 0.009);
  EXPECT_TRUE(scrape.after("controller_runtime_").empty());
}

struct PatchCall {
  static constexpr std::string_view type = "patch";
  static Result execute(Context& /*context*/) { return Result::done(); }
};

struct BindCall : PatchCall {
  static constexpr std::string_view type = "bind";
};

TEST(DispatcherSeries, CountOverwrittenAndSkippedCalls) {
  Dispatcher<int> dispatcher({.relevance = {{"patch", 1}, {"bind", 2}}});
  Metrics metrics;
  metrics.add("c", dispatcher);
  dispatcher.add(1, PatchCall{});
  dispatcher.add(1, BindCall{});
  dispatcher.add(1, PatchCall{});
  dispatcher.add(1, PatchCall{});
  const Scrape scrape(metrics);
  EXPECT_EQ(scrape[R"(reconq_overwritten_calls_total{call_type="patch",name="c"})"], 1);
  EXPECT_EQ(scrape[R"(reconq_skipped_calls_total{call_type="patch",name="c"})"], 2);
  EXPECT_EQ(scrape[R"(reconq_overwritten_calls_total{call_type="bind",name="c"})"], 0);
}

struct BadlyNamedCall {
  static constexpr std::string_view type = "caf\xE9";
  static Result execute(Context& /*context*/) { return Result::done(); }
};

TEST(DispatcherSeries, ATypeThatIsNotUtf8SpoilsNoScrape) {
  Dispatcher<int> dispatcher;
  Metrics metrics;
  metrics.add("c", dispatcher);
  dispatcher.add(1, BadlyNamedCall{});
  EXPECT_EQ(Scrape(metrics)[R"(scheduler_pending_async_api_calls{call_type="caf%E9",name="c"})"],
            1);
}

}  // namespace
}  // namespace reconq::test
