// Draining, cancelling and the destructor.
#include <future>
#include <latch>
#include <stdexcept>
#include <stop_token>
#include <vector>

#include "dispatcher/support.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

using DispatcherClose = DispatcherTest;

Result until_stopped(Context& context) {
  std::latch stopped(1);
  const std::stop_callback on_stop(context.stop_token(), [&] { stopped.count_down(); });
  stopped.wait();
  return Result::retry();
}

/// Returns once the drain waits.
std::future<bool> drain_in_background(Subject& subject) {
  EXPECT_TRUE(others_fall_asleep());  // So that it cannot sleep on a lock that a worker holds.
  auto drained =
      std::async(std::launch::async, [&] { return subject.close(Close::drain, kPatience); });
  EXPECT_TRUE(others_fall_asleep());
  return drained;
}

TEST_F(DispatcherClose, ADrainRunsTheCallBehindOneInFlightAndRefusesAdds) {
  Subject subject(options());
  subject.start();
  subject.add(1, slow("a"), as("a"));
  AsyncCall running = server.handles.only();
  subject.add(1, patch("b"), as("b"));
  std::future<bool> drained = drain_in_background(subject);
  EXPECT_EQ(subject.add(1, Bind{&server}, as("late")), Admission::closed);
  EXPECT_EQ(subject.sync_object(1, ""), "ab");
  EXPECT_EQ(running.context().stop_cause(), StopCause::none);
  running.finish(Result::done());
  EXPECT_TRUE(drained.get());
  EXPECT_EQ(sorted(outcomes.take()), (Lines{"a succeeded 1", "b succeeded 1", "late closed"}));
}

TEST_F(DispatcherClose, ADrainKeepsBackoffsAndRetries) {
  Subject subject(options({.max_retries = 1}));
  subject.add(1, failing("a"), as("a"));
  subject.run_ready();
  std::future<bool> drained = drain_in_background(subject);
  EXPECT_EQ(server.received.take(), Lines{"a"});
  clock.advance(5ms);
  EXPECT_TRUE(drained.get());
  EXPECT_EQ(outcomes.take(), Lines{"a failed 2"});
}

TEST_F(DispatcherClose, ADrainStartsTheWorkersIfItHasTo) {
  Subject subject(options());
  subject.add(1, patch("a"), as("a"));
  EXPECT_TRUE(subject.close(Close::drain, kPatience));
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
  subject.start();
  EXPECT_TRUE(subject.close(Close::drain, 0s));
}

TEST_F(DispatcherClose, ADrainCancelsAtItsTimeout) {
  Subject subject(options());
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, patch("b"), as("b"));
  EXPECT_FALSE(subject.close(Close::drain, 1ms));
  EXPECT_EQ(outcomes.take(), Lines{"b closed"});
  EXPECT_EQ(running.context().stop_cause(), StopCause::shutdown);
  running.finish(Result::done());
  EXPECT_TRUE(subject.close(Close::cancel, 0s));
}

TEST_F(DispatcherClose, ACancelStopsCallsInFlightAndEndsTheRest) {
  Subject subject(options({.workers = 1, .max_retries = 5}));
  subject.add(1, failing("backing off"), as("backing off"));
  subject.add(2, Bind{&server, until_stopped}, as("in flight"));
  subject.add(3, patch("ready"), as("ready"));
  subject.start();
  server.received.take(2);
  subject.add(2, Bind{&server}, as("behind"));
  EXPECT_TRUE(subject.close(Close::cancel, kPatience));
  EXPECT_EQ(sorted(outcomes.take()),
            (Lines{"backing off failed 1", "behind closed", "in flight failed 1", "ready closed"}));
  EXPECT_EQ(server.received.take(), Lines{});
}

TEST_F(DispatcherClose, ACancelEndsManyCallsBehindOthersInOneShard) {
  const auto collide = [](int /*key*/) { return 0U; };
  Dispatcher<int, Letters, decltype(collide)> subject(options());
  for (int key = 0; key < 200; ++key) subject.add(key, slow("a"));
  subject.run_ready();
  for (int key = 0; key < 300; ++key) subject.add(key, patch("b"), as("b"));
  EXPECT_FALSE(subject.close(Close::cancel, 0s));
  EXPECT_EQ(outcomes.take(), Lines(300, "b closed"));
}

TEST_F(DispatcherClose, ACancelOverridesADrain) {
  Subject subject(options());
  subject.add(1, Bind{&server, until_stopped}, as("bind"));
  std::future<bool> drained = drain_in_background(subject);
  server.received.take(1);
  EXPECT_TRUE(subject.close(Close::cancel, kPatience));
  EXPECT_TRUE(drained.get());
  EXPECT_EQ(outcomes.take(), Lines{"bind failed 1"});
}

TEST_F(DispatcherClose, TheDestructorCancelsAndCallbacksMayStillAdd) {
  {
    Subject subject(options());
    const auto add_more = [&](const CallOutcome& /*outcome*/) {
      subject.add(3, patch("c"), as("more"));
    };
    subject.add(1, Bind{&server, until_stopped}, add_more);
    subject.add(2, patch("b"), add_more);
    subject.add(4, patch("d"), as("d"));
    subject.start();
    server.received.take(1);
  }
  EXPECT_EQ(sorted(outcomes.take()), (Lines{"d closed", "more closed", "more closed"}));
}

TEST_F(DispatcherClose, ADrainFromACallbackReturnsAtOnceAndGoesOn) {
  Subject subject(options());
  subject.add(1, patch("a"), [&](const CallOutcome& /*outcome*/) {
    EXPECT_FALSE(subject.close(Close::drain, 1h));
    EXPECT_THROW(subject.wait_idle(1h), std::logic_error);
  });
  subject.add(2, patch("b"), as("b"));
  subject.start();
  EXPECT_EQ(outcomes.take(1), Lines{"b succeeded 1"});
  EXPECT_EQ(subject.add(3, patch("c")), Admission::closed);
}

TEST_F(DispatcherClose, ADrainFromInsideRunReadyLeavesTheRestToWorkers) {
  Subject subject(options({.workers = 2, .max_in_flight = 1}));
  subject.add(0, patch("a"),
              [&](const CallOutcome& /*outcome*/) { subject.close(Close::drain, 1h); });
  for (int key = 1; key <= 50; ++key) subject.add(key, patch("b"), as("b"));
  subject.run_ready();
  EXPECT_EQ(outcomes.take(50), Lines(50, "b succeeded 1"));
}

TEST_F(DispatcherClose, ADrainFromACallKeepsTheEarlierTimeout) {
  Subject subject(options());
  const Reply close_and_wait = [&](Context& context) {
    subject.close(Close::drain, 1h);
    subject.close(Close::drain, 1ms);
    return until_stopped(context);
  };
  subject.add(1, Bind{&server, close_and_wait}, as("bind"));
  subject.add(2, patch("b"), as("b"));
  subject.start();
  EXPECT_EQ(sorted(outcomes.take(2)), (Lines{"b closed", "bind failed 1"}));
}

TEST_F(DispatcherClose, TheStopCallbackOfATimeoutNeverWaits) {
  Subject subject(options({.timeout = 50ms}));
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, patch("b"), as("b"));
  const std::stop_callback on_stop(running.context().stop_token(), [&] {
    EXPECT_THROW(subject.wait_idle(0s), std::logic_error);
    EXPECT_FALSE(subject.close(Close::drain, kPatience));
  });
  clock.advance(50ms);
  running.finish(Result::done());
  EXPECT_EQ(sorted(outcomes.take(2)), (Lines{"b succeeded 1", "running succeeded 1"}));
}

TEST_F(DispatcherClose, EveryCallbackMayCancel) {
  Subject subject(options());
  int closed = 0;
  for (int key = 0; key < 1'000; ++key) {
    subject.add(key, patch("a"), [&](const CallOutcome& outcome) {
      if (outcome.status == CallStatus::closed) ++closed;
      subject.close(Close::cancel, 1h);
    });
  }
  subject.run_ready();
  EXPECT_EQ(closed, 999);
  EXPECT_TRUE(subject.wait_idle(0s));
}

}  // namespace
}  // namespace reconq::test
