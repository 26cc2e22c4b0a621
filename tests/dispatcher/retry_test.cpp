// Failures: the retries belong to a call, and the backoff to its object.
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

class DispatcherRetry : public DispatcherTest {
 protected:
  /// Advances by `delay`, and checks that one call starts on the last tick and not before.
  bool starts_after(Subject& dispatcher, std::chrono::milliseconds delay) {
    clock.advance(delay - 1ms);
    const std::size_t early = dispatcher.run_ready();
    clock.advance(1ms);
    return early == 0 && dispatcher.run_ready() == 1;
  }

  Subject subject{options({.max_retries = 2, .backoff = Backoff::exponential(10ms, 1s)})};
};

TEST_F(DispatcherRetry, ByDefaultAFailureIsFinalAndDelaysNothing) {
  Subject plain(options());
  AsyncCall running = launch(plain, 1, "a");
  plain.add(1, failing("b"), as("b"));
  running.finish(Result::retry());
  EXPECT_EQ(plain.run_ready(), 1U);
  EXPECT_EQ(outcomes.take(), (Lines{"running failed 1", "b failed 1"}));
  EXPECT_TRUE(plain.wait_idle(0s));
}

TEST_F(DispatcherRetry, WithNoRetriesTheNextCallStillHonoursANamedDelay) {
  for (const Result& result : {Result::retry().not_before(40ms), Result::after(40ms)}) {
    Subject plain(options());
    AsyncCall running = launch(plain, 1, "a");
    plain.add(1, patch("b"));
    running.finish(result);
    EXPECT_TRUE(starts_after(plain, 40ms));
  }
}

TEST_F(DispatcherRetry, UnavailableIsARetryAndHoldsUpNoOtherObject) {
  subject.add(1, failing("a", Result::unavailable().because("down")), as("a"));
  EXPECT_EQ(subject.run_ready(), 1U);
  subject.add(2, patch("b"));
  subject.add(3, patch("c"));
  EXPECT_EQ(subject.run_ready(), 2U);
  EXPECT_TRUE(starts_after(subject, 10ms));
  EXPECT_TRUE(starts_after(subject, 20ms));
  EXPECT_EQ(outcomes.take(), Lines{"a failed 3"});
}

TEST_F(DispatcherRetry, ACallBacksOffUntilItsRetriesAreSpent) {
  subject.add(1, Bind{&server, [](Context&) -> Result { boom(); }}, as("bind"));
  subject.run_ready();
  EXPECT_TRUE(starts_after(subject, 10ms));
  EXPECT_EQ(outcomes.take(), Lines{});
  EXPECT_TRUE(starts_after(subject, 20ms));
  EXPECT_EQ(outcomes.take(), Lines{"bind failed 3 (boom)"});

  subject.add(1, failing("a"));
  EXPECT_EQ(subject.run_ready(), 1U);
  EXPECT_TRUE(starts_after(subject, 10ms));
}

TEST_F(DispatcherRetry, SuccessOnARetryHasNoError) {
  const Reply second_time = [](Context& context) {
    if (context.failures() == 0) boom();
    return Result::done();
  };
  subject.add(1, Bind{&server, second_time}, as("bind"));
  subject.run_ready();
  EXPECT_TRUE(starts_after(subject, 10ms));
  EXPECT_EQ(outcomes.take(), Lines{"bind succeeded 2"});
}

TEST_F(DispatcherRetry, GiveUpIsFinalAndDelaysNothing) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, failing("b", Result::give_up()), as("b"));
  running.finish(Result::give_up());
  EXPECT_EQ(subject.run_ready(), 1U);
  EXPECT_EQ(outcomes.take(), (Lines{"running failed 1", "b failed 1"}));
}

TEST_F(DispatcherRetry, NotBeforeIsAFloorThatANewerCallKeeps) {
  subject.add(1, failing("a", Result::retry().not_before(500ms)));
  subject.run_ready();
  subject.add(1, Bind{&server});
  EXPECT_TRUE(starts_after(subject, 500ms));
}

TEST_F(DispatcherRetry, JitterSpreadsObjectsAboveTheFloor) {
  for (const std::uint32_t max_retries : {0U, 1U}) {
    Subject spread(options({.max_retries = max_retries}));
    for (int key = 0; key < 200; ++key) spread.add(key, slow("a"));
    spread.run_ready();
    for (int key = 0; key < 200; ++key) spread.add(key, patch("b"));
    for (AsyncCall& handle : server.handles.take()) {
      handle.finish(Result::retry().not_before(1s).with_jitter(0.5));
    }
    clock.advance(999ms);
    EXPECT_EQ(spread.run_ready(), 0U);
    clock.advance(251ms);
    const std::size_t first_half = spread.run_ready();
    EXPECT_TRUE(first_half > 40 && first_half < 160) << first_half;
    clock.advance(251ms);
    EXPECT_EQ(first_half + spread.run_ready(), 200U);
  }
}

TEST_F(DispatcherRetry, AFailureCountLastsThroughADelayOfHours) {
  subject.add(1, slow("a"));
  subject.run_ready();
  server.handles.only().finish(Result::retry().not_before(3h));
  EXPECT_TRUE(starts_after(subject, 3h));
  EXPECT_EQ(server.handles.only().context().failures(), 1U);
}

TEST_F(DispatcherRetry, AfterIsARetryWithADelayOfItsOwn) {
  subject.add(1, failing("a", Result::after(3ms)), as("a"));
  subject.run_ready();
  EXPECT_TRUE(starts_after(subject, 3ms));
  EXPECT_TRUE(starts_after(subject, 3ms));
  EXPECT_EQ(outcomes.take(), Lines{"a failed 3"});
}

TEST_F(DispatcherRetry, ANewerCallTakesThePlaceOfTheRetry) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, patch("b"), as("b"));
  running.finish(Result::retry());
  EXPECT_EQ(outcomes.take(), Lines{"running failed 1"});
  EXPECT_TRUE(starts_after(subject, 10ms));
  EXPECT_EQ(server.received.take(), Lines{"ab"});
}

TEST_F(DispatcherRetry, SteadyAddsDoNotShortenABackoffAndEachCallHasItsOwnRetries) {
  subject.add(1, failing("a"), as("a"));
  subject.run_ready();
  for (const std::chrono::milliseconds backoff : {10ms, 20ms, 40ms, 80ms}) {
    subject.add(1, failing("b"), as("b"));
    EXPECT_TRUE(starts_after(subject, backoff));
  }
  EXPECT_EQ(outcomes.take(), (Lines{"a failed 1", "b failed 1", "b failed 1", "b failed 1"}));
  EXPECT_TRUE(starts_after(subject, 160ms));
  EXPECT_TRUE(starts_after(subject, 320ms));
  EXPECT_EQ(outcomes.take(), Lines{"b failed 3"});
}

TEST_F(DispatcherRetry, ANoOpIsKeptDuringABackoff) {
  subject.add(1, failing("a"));
  subject.run_ready();
  EXPECT_EQ(subject.add(1, patch("b", "ab")), Admission::accepted);
  EXPECT_EQ(subject.add(1, Label{&server}), Admission::accepted);
  EXPECT_EQ(subject.add(1, patch("c", "c")), Admission::accepted);
  EXPECT_TRUE(starts_after(subject, 10ms));
}

TEST_F(DispatcherRetry, ASyncThatShowsTheWorkDoneEndsTheBackoff) {
  subject.add(1, failing("a"), as("a"));
  subject.run_ready();
  (void)subject.sync_object(1, "a");
  EXPECT_EQ(outcomes.take(), Lines{"a failed 1"});
  subject.add(1, patch("b"));
  EXPECT_EQ(subject.run_ready(), 1U);
  clock.advance(1s);
  EXPECT_EQ(subject.run_ready(), 0U);
}

TEST_F(DispatcherRetry, ATimeoutFiresTheStopTokenAndTheResultCounts) {
  Subject timed(options({.timeout = 50ms}));
  AsyncCall running = launch(timed, 1, "a");
  clock.advance(49ms);
  EXPECT_EQ(running.context().stop_cause(), StopCause::none);
  clock.advance(1ms);
  EXPECT_EQ(running.context().stop_cause(), StopCause::timeout);
  running.finish(Result::done());
  EXPECT_EQ(outcomes.take(), Lines{"running succeeded 1"});
}

}  // namespace
}  // namespace reconq::test
