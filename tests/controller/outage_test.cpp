// Result::unavailable in a controller: hooks, barriers, pause, shutdown and workers.
#include <atomic>
#include <cstddef>
#include <functional>
#include <latch>

#include "support/backlog.hpp"
#include "support/captured_log.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

class ControllerOutage : public UnderPolicy {
 protected:
  std::function<Result(int, Context&)> backend() {
    return [this](int, Context&) { return down_ ? Result::unavailable() : Result::done(); };
  }

  std::size_t run_for(Controller<int>& controller, std::chrono::milliseconds span) {
    std::size_t runs = 0;
    for (const auto end = clock_.now() + span; clock_.now() < end; clock_.advance(1ms)) {
      runs += controller.run_ready();
    }
    return runs;
  }

  std::atomic<bool> down_{true};
};

INSTANTIATE_TEST_SUITE_P(, ControllerOutage, every_policy(), testing::PrintToStringParamName());

TEST_P(ControllerOutage, ItSpendsNoRetryAndLogsNothing) {
  const CapturedLog log;
  Controller<int> controller(backend(), {.queue = options(), .max_retries = 0});
  fill(controller.queue(), 3);
  EXPECT_EQ(controller.run_ready(), 1U);
  EXPECT_LE(run_for(controller, 6s), 30U);
  down_ = false;
  EXPECT_EQ(run_for(controller, 1s), 3U);
  EXPECT_EQ(controller.stats().retries, 0U);
  EXPECT_EQ(log.records().size(), 0U);
}

TEST_P(ControllerOutage, ABarrierAndWaitSettledWaitItOut) {
  Controller<int> controller(backend(), {.queue = options()});
  fill(controller.queue(), 3);
  const Barrier barrier = controller.barrier();
  run_for(controller, 2s);
  EXPECT_EQ(barrier.status(), (BarrierStatus{.pending = 3}));
  EXPECT_FALSE(controller.wait_settled(0s));
  down_ = false;
  run_for(controller, 1s);
  EXPECT_EQ(barrier.status(), (BarrierStatus{.succeeded = 3}));
}

TEST_P(ControllerOutage, AKeyThatIsDelayedAloneFailsItsBarrier) {
  Controller<int> controller(
      [](int key, Context&) { return key == 0 ? Result::unavailable() : Result::done(); },
      {.queue = options()});
  fill(controller.queue(), 3);
  const Barrier barrier = controller.barrier();
  run_for(controller, 1s);
  EXPECT_EQ(barrier.status(), (BarrierStatus{.succeeded = 2, .failed = 1}));
}

TEST_P(ControllerOutage, APauseHoldsProbesBack) {
  Controller<int> controller(backend(), {.queue = options()});
  fill(controller.queue(), 3);
  controller.run_ready();
  controller.pause();
  controller.retry_all();
  EXPECT_EQ(run_for(controller, 2s), 0U);
  controller.resume();
  EXPECT_EQ(controller.run_ready(), 1U);
}

TEST_P(ControllerOutage, AsyncRunsAreHeldToOneProbeAndThenAllStart) {
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), {.workers = 2, .queue = options()});
  fill(controller.queue(), 4);
  // No worker yet, since a get that overlaps the start of an outage may still start a plain run.
  controller.run_ready();
  for (AsyncRun<int>& run : mailbox.collect(4)) run.finish(Result::unavailable());
  controller.start();
  clock_.advance(10ms);
  AsyncRun<int> probe = mailbox.only();
  clock_.advance(1h);
  await_others_asleep();
  EXPECT_EQ(controller.stats().running, 1U);
  probe.finish(Result::done());
  EXPECT_EQ(mailbox.collect(3).size(), 3U);
}

TEST_P(ControllerOutage, EveryWorkerIsBackAtWorkOnceAProbeSucceeds) {
  std::latch together(3);
  Counter calls;
  Controller<int> controller(
      [&](int, Context&) {
        const int call = calls.bump();
        if (call > 2) together.arrive_and_wait();
        return call == 1 ? Result::unavailable() : Result::done();
      },
      {.workers = 3, .queue = options()});
  fill(controller.queue(), 4);
  controller.run_ready();
  controller.start();
  await_others_asleep();
  clock_.advance(10ms);
  EXPECT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(calls.value(), 5);
}

TEST_P(ControllerOutage, ADrainEndsOnceEachKeyHasHadAProbe) {
  QueueOptions real_time = options({.outage_backoff = Backoff::exponential(1ms, 1ms)});
  real_time.clock = nullptr;
  for (const bool hooked : {false, true}) {
    Hooks<int> hooks;
    Counter dropped;
    if (hooked) hooks.on_dropped = [&](int, const KeyInfo&) { dropped.bump(); };
    Controller<int> controller(backend(), {.workers = 3, .queue = real_time}, hooks);
    for (int key = 0; key < 10; ++key) controller.add(key, labels(key));
    controller.start();
    const ShutdownReport<int> report = controller.shutdown(Shutdown::drain, kPatience);
    EXPECT_EQ(report.dropped_delayed, 10U);
    EXPECT_EQ(report.dropped_ready, 0U);
    EXPECT_EQ(dropped.value(), hooked ? 10 : 0);
  }
}

TEST_P(ControllerOutage, ADrainRunsEveryKeyIfTheBackendComesBack) {
  Controller<int> controller(backend(), {.workers = 3, .queue = options()});
  fill(controller.queue(), 100);
  controller.run_ready();
  controller.start();
  controller.begin_shutdown(Shutdown::drain, kPatience);
  await_others_asleep();
  down_ = false;
  clock_.advance(10ms);
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_ready, 0U);
  EXPECT_EQ(controller.stats().runs, 101U);
}

TEST_P(ControllerOutage, FinishRunningAndTheDestructorWaitForNoProbe) {
  for (const bool by_destructor : {false, true}) {
    Controller<int> controller(backend(), {.workers = 2, .queue = options()});
    fill(controller.queue(), 5);
    EXPECT_EQ(controller.run_ready(), 1U);
    controller.start();
    if (by_destructor) continue;
    EXPECT_EQ(controller.shutdown(Shutdown::finish_running, 1h).dropped_ready, 5U);
  }
}

TEST(ProbeTimeout, ItStopsAProbeThatHangsAndTheOutageGoesOn) {
  ManualClock clock;
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), {.queue = {.clock = &clock}, .timeout = 5s});
  controller.add_many(Ints{1, 2});
  controller.run_ready();
  for (AsyncRun<int>& run : mailbox.collect(2)) run.finish(Result::unavailable());
  controller.start();
  clock.advance(10ms);
  AsyncRun<int> probe = mailbox.only();
  clock.advance(5s);
  EXPECT_EQ(probe.context().stop_cause(), StopCause::timeout);
  probe.finish(Result::unavailable());
  probe = mailbox.only();
  EXPECT_TRUE(controller.stats().in_outage);
}

}  // namespace
}  // namespace reconq::test
