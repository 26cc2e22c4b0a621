// Async calls: their bound, how their attempts end, and calls that outlive the dispatcher.
#include <algorithm>
#include <exception>
#include <future>
#include <latch>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "dispatcher/support.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

using DispatcherAsync = DispatcherTest;

struct Scripted {
  static constexpr std::string_view type = "scripted";

  std::function<void(AsyncCall)> script;

  void execute(AsyncCall handle) const { script(std::move(handle)); }
};

TEST_F(DispatcherAsync, OneWorkerKeepsThousandsInFlightAndNoMore) {
  Subject subject(options({.workers = 1, .max_in_flight = 2'000}));
  for (int key = 0; key < 6'000; ++key) subject.add(key, slow("a"));
  subject.start();
  for (int wave = 0; wave < 3; ++wave) {
    std::vector<AsyncCall> handles = server.handles.take(2'000);
    ASSERT_TRUE(others_fall_asleep());
    ASSERT_EQ(handles.size() + server.handles.take().size(), 2'000U);
    for (AsyncCall& handle : handles) handle.finish(Result::done());
  }
  EXPECT_TRUE(subject.wait_idle(kPatience));
}

TEST_F(DispatcherAsync, BlockingCallsRunAtOnceUpToTheSameBound) {
  std::latch release(1);
  Subject subject(options({.workers = 5, .max_in_flight = 3}));
  const Reply wait = [&](Context& /*context*/) {
    release.wait();
    return Result::done();
  };
  for (int key = 0; key < 10; ++key) subject.add(key, Bind{&server, wait});
  subject.start();
  const std::size_t started = server.received.take(3).size();
  EXPECT_TRUE(others_fall_asleep());
  EXPECT_EQ(started + server.received.take().size(), 3U);
  release.count_down();
  EXPECT_TRUE(subject.close(Close::drain, kPatience));
}

TEST_F(DispatcherAsync, FailCarriesItsErrorAndOnlyTheFirstFinishCounts) {
  Subject subject(options());
  AsyncCall running = launch(subject, 1, "a");
  running.fail(std::make_exception_ptr(std::runtime_error("refused")));
  running.finish(Result::done());
  EXPECT_EQ(outcomes.take(), Lines{"running failed 1 (refused)"});
}

TEST_F(DispatcherAsync, FailCanGiveUpAndKeepItsError) {
  DispatcherOptions retrying = options();
  retrying.max_retries = 5;
  Subject subject(retrying);
  for (const Result& result : {Result::give_up(), Result::done()}) {
    launch(subject, 1, "a").fail(std::make_exception_ptr(std::runtime_error("invalid")), result);
    EXPECT_EQ(outcomes.take(), Lines{"running failed 1 (invalid)"});
  }
}

TEST_F(DispatcherAsync, AHandleThatIsDroppedOrAssignedToBreaksItsPromise) {
  Subject subject(options());
  const std::string broken = std::future_error(std::future_errc::broken_promise).what();
  {
    AsyncCall first = launch(subject, 1, "a");
    first = launch(subject, 2, "b");
    EXPECT_EQ(outcomes.take(), Lines{"running failed 1 (" + broken + ")"});
  }
  EXPECT_EQ(outcomes.take(), Lines{"running failed 1 (" + broken + ")"});
}

TEST_F(DispatcherAsync, AnExecuteThatThrowsFailsUnlessItsHandleSaysOtherwise) {
  Subject subject(options());
  const auto pass_on = [this](AsyncCall handle) {
    server.handles.put(std::move(handle));
    boom();
  };
  subject.add(1, Scripted{[](AsyncCall /*handle*/) { boom(); }}, as("dropped"));
  subject.add(2, Scripted{pass_on}, as("kept"));
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"dropped failed 1 (boom)"});
  server.handles.only().finish(Result::done());
  EXPECT_EQ(outcomes.take(), Lines{"kept succeeded 1"});
  EXPECT_EQ(subject.stats().exceptions, 1U);
  EXPECT_EQ(logged(), Lines{R"(error dispatcher 2: the "scripted" call threw: boom)"});
}

TEST_F(DispatcherAsync, AnAttemptLastsUntilExecuteHasReturned) {
  Gate gate;
  Subject subject(options({.workers = 2}));
  const auto linger = [&](AsyncCall handle) {
    handle.finish(Result::done());
    gate.pass();
  };
  subject.add(1, Scripted{linger}, as("first"));
  subject.start();
  gate.await_entry();
  subject.add(1, Bind{&server});
  EXPECT_TRUE(others_fall_asleep());
  EXPECT_EQ(server.received.take(), Lines{});
  EXPECT_EQ(outcomes.take(), Lines{});
  gate.open();
  EXPECT_EQ(server.received.take(1), Lines{"bind"});
}

TEST_F(DispatcherAsync, TheDestructorClosesACallWhoseHandleIsOut) {
  auto content = std::make_shared<int>();
  const std::weak_ptr<int> alive = content;
  const auto captured = std::make_shared<int>();
  {
    Subject subject(options({.max_retries = 3}));
    subject.add(1, probed(slow("a"), Step::sync, [kept = std::move(content)] {}), as("a"));
    subject.add(2, slow("b"),
                [captured, tell = as("b")](const CallOutcome& outcome) { tell(outcome); });
    subject.run_ready();
    subject.add(2, patch("c"), as("c"));
  }
  EXPECT_EQ(sorted(outcomes.take()), (Lines{"a closed 1", "b closed 1", "c closed"}));
  EXPECT_EQ(captured.use_count(), 1);
  EXPECT_FALSE(alive.expired());
  std::vector<AsyncCall> handles = server.handles.take(2);
  EXPECT_EQ(handles[0].context().stop_cause(), StopCause::shutdown);
  std::jthread([&] {
    handles[0].finish(Result::done());
    handles[1].finish(Result::retry());
  }).join();
  EXPECT_EQ(outcomes.take(), Lines{});
  EXPECT_EQ(logged(), Lines{});
  EXPECT_TRUE(alive.expired());
}

TEST_F(DispatcherAsync, TheDestructorWaitsForACallbackOnAnotherThread) {
  Gate gate;
  std::optional<Subject> subject(std::in_place, options());
  Subject& dying = *subject;
  subject->add(1, slow("a"), [&](const CallOutcome& /*outcome*/) {
    gate.pass();
    dying.add(2, patch("b"), as("b"));
  });
  subject->run_ready();
  const std::jthread finisher([&] { server.handles.only().finish(Result::done()); });
  gate.await_entry();
  auto destroyed = std::async(std::launch::async, [&] { subject.reset(); });
  EXPECT_TRUE(others_fall_asleep());
  EXPECT_EQ(destroyed.wait_for(0s), std::future_status::timeout);
  gate.open();
  destroyed.get();
  EXPECT_EQ(outcomes.take(), Lines{"b closed"});
}

TEST_F(DispatcherAsync, AnExecuteThatIsRunningAtTheDestructorHasItsRealResult) {
  Gate gate;
  std::optional<Subject> subject(std::in_place, options());
  const auto finish_late = [&](AsyncCall handle) {
    gate.pass();
    handle.finish(Result::done());
  };
  subject->add(1, Scripted{finish_late}, as("late"));
  subject->start();
  gate.await_entry();
  auto destroyed = std::async(std::launch::async, [&] { subject.reset(); });
  EXPECT_TRUE(others_fall_asleep());
  gate.open();
  destroyed.get();
  EXPECT_EQ(outcomes.take(), Lines{"late succeeded 1"});
}

TEST_F(DispatcherAsync, HandlesMayFinishWhileTheDispatcherIsDestroyed) {
  for (int round = 0; round < rounds(200, 40); ++round) {
    std::optional<Subject> subject(std::in_place, options({.max_retries = 1}));
    for (int key = 0; key < 20; ++key) subject->add(key, slow("a"), as("a"));
    subject->run_ready();
    std::jthread finisher([&] {
      for (AsyncCall& handle : server.handles.take()) handle.finish(Result::retry());
    });
    subject.reset();
    const Lines told = outcomes.take();
    finisher.join();
    ASSERT_EQ(std::ranges::count(told, "a failed 1") + std::ranges::count(told, "a closed 1"), 20);
    ASSERT_EQ(outcomes.take(), Lines{});
  }
}

TEST_F(DispatcherAsync, AStopCallbackMayFinishItsCall) {
  Subject subject(options());
  AsyncCall running = launch(subject, 1, "a");
  const std::stop_callback on_stop(running.context().stop_token(),
                                   [&] { running.finish(Result::give_up()); });
  EXPECT_TRUE(subject.close(Close::cancel, 0s));
  EXPECT_EQ(outcomes.take(), Lines{"running failed 1"});
}

}  // namespace
}  // namespace reconq::test
