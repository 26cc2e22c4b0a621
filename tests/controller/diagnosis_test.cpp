// What a controller tells about a key: why it runs, and why it fails.
#include <cstddef>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/backlog.hpp"
#include "support/captured_log.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

class Diagnosis : public testing::Test {
 protected:
  CapturedLog log_;
  ManualClock clock_;
  ControllerOptions options_{.queue = {.clock = &clock_, .measure_times = true}};
};

TEST_F(Diagnosis, AnExceptionLeavesItsTextAndPassesTheReasonsOn) {
  Ints reasons;
  const std::string text(1000, 'x');
  Controller<std::string> controller(
      [&](std::string_view, Context& context) {
        reasons.push_back(context.reasons());
        if (context.failures() == 0) throw std::runtime_error(text);
        return Result::after(1s);
      },
      options_);
  const auto error = [&] { return controller.inspect("web").value_or(KeyInfo{}).last_error; };
  controller.add("web", {.reasons = 1});
  controller.run_ready();
  EXPECT_EQ(error(), text.substr(0, max_error_size));
  controller.add("web", {.reasons = 2});
  controller.run_ready();
  EXPECT_EQ(error(), "");
  clock_.advance(1s);
  controller.run_ready();
  EXPECT_EQ(reasons, (Ints{1, 3, 0}));
}

TEST_F(Diagnosis, AnyExceptionLeavesATextEvenIfAHookTakesIt) {
  Controller<int> controller([](int key, Context&) -> Result { throw key; }, options_,
                             {.on_error = [](int, const std::exception_ptr&) {}});
  controller.add(1);
  controller.run_ready();
  EXPECT_NE(info(controller.queue(), 1).last_error, "");
}

TEST_F(Diagnosis, AnAsyncRunHasItsReasonsAndLeavesItsError) {
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), options_);
  controller.add(1, {.reasons = 1});
  controller.add(2, {.reasons = 2});
  controller.run_ready();
  Runs runs = mailbox.collect(2);
  for (const AsyncRun<int>& run : runs) EXPECT_EQ(run.context().reasons(), run.key());
  runs[0].fail(std::make_exception_ptr(std::runtime_error("thrown")));
  runs[1].finish(Result::retry().because("returned"));
  EXPECT_EQ(info(controller.queue(), 1).last_error, "thrown");
  EXPECT_EQ(info(controller.queue(), 2).last_error, "returned");
}

TEST_F(Diagnosis, AnAsyncReconcilerThatThrowsLeavesItsTextUnlessItsRunHadOne) {
  Controller<int> controller(
      [](AsyncRun<int> run) {
        if (run.key() == 1) run.finish(Result::retry().because("returned"));
        if (run.key() == 2) run.finish(Result::after(1s));
        throw std::runtime_error("thrown");
      },
      options_);
  controller.add_many(Ints{1, 2, 3});
  controller.run_ready();
  EXPECT_EQ(info(controller.queue(), 1).last_error, "returned");
  EXPECT_EQ(info(controller.queue(), 2).last_error, "");
  EXPECT_EQ(info(controller.queue(), 3).last_error, "thrown");
}

TEST_F(Diagnosis, AGiveUpThatNoHookTakesLogsItsText) {
  options_.max_retries = 0;
  const std::string text(max_error_size, 'x');
  Controller<int> controller(
      [&](int key, Context&) {
        return (key == 1 ? Result::give_up() : Result::retry()).because(text);
      },
      options_);
  controller.add_many(Ints{1, 2});
  controller.run_ready();
  ASSERT_EQ(log_.records().size(), 2U);
  for (const LogRecord& record : log_.records()) EXPECT_TRUE(record.message.ends_with(": " + text));
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Diagnosis, ARetryThatRetryAllBringsForwardCountsTowardsMaxRetriesOnlyOnceItWasDue) {
  options_.max_retries = 1;
  Controller<int> controller([](int, Context&) { return Result::retry(); }, options_);
  controller.add(1);
  controller.run_ready();
  for (int repair = 0; repair < 3; ++repair) {
    EXPECT_EQ(controller.retry_all(), 1U);
    EXPECT_EQ(controller.run_ready(), 1U);
  }
  EXPECT_EQ(controller.failures(1), 1U);
}

TEST_F(Diagnosis, AReconcilerMayWalkTheBacklogAndItsRunsAreTimed) {
  std::size_t listed = 0;
  Controller<int> controller(
      [&](int, Context&) {
        controller.for_each([&](int, const KeyInfo&) { ++listed; });
        controller.retry_all();
        return Result::done();
      },
      options_);
  controller.add(1);
  controller.add_rate_limited(2);
  controller.pause();
  controller.start();
  clock_.advance(1ms);
  EXPECT_EQ(controller.stats().oldest_ready, 1ms);
  controller.resume();
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(listed, 3U);
  EXPECT_EQ(controller.latencies().value_or(Latencies{}).run.count(), 2U);
}

}  // namespace
}  // namespace reconq::test
