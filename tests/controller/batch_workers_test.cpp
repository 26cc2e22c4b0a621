// Batch reconcilers on workers: linger, pause, set_workers and shutdown.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <latch>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <reconq/controller.hpp>

#include "support/batches.hpp"

namespace reconq::test {
namespace {

class BatchWorkers : public testing::Test {
 protected:
  Controller<int>& start(Hooks<int> hooks = {}) {
    subject.emplace(mailbox.reconciler(), options, std::move(hooks));
    subject->start();
    return *subject;
  }

  /// Adds a key, and returns once a worker has put it in a batch.
  void add_to_linger(int key) {
    subject->add(key);
    await([&] { return subject->stats().ready == 0; });
    EXPECT_TRUE(mailbox.stays_empty());
  }

  ManualClock clock;
  ControllerOptions options{.queue = {.clock = &clock}, .batch = {.max_size = 3, .linger = 1s}};
  BatchMailbox mailbox;
  std::optional<Controller<int>> subject;
};

TEST_F(BatchWorkers, WithNoLingerAKeyRunsAtOnce) {
  options.batch.linger = 0s;
  start().add(1);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
}

TEST_F(BatchWorkers, LingerCountsFromTheFirstKeyOfEachBatch) {
  options.workers = 3;
  start();
  for (int round = 0; round < 3; ++round) {
    clock.advance(1h);
    add_to_linger(1);
    clock.advance(999ms);
    add_to_linger(2);
    EXPECT_EQ(gauges(*subject), (Gauges{.running = 2, .tracked = 2}));
    clock.advance(1ms);
    EXPECT_EQ(mailbox.finish_next(), (Ints{1, 2}));
    ASSERT_TRUE(subject->wait_idle(kPatience));
  }
}

TEST_F(BatchWorkers, LingerEndsOnTheSteadyClockAndNotEarly) {
  options.queue.clock = nullptr;
  options.batch.linger = 20ms;
  start();
  const auto before = std::chrono::steady_clock::now();
  subject->add(1);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
  EXPECT_GE(std::chrono::steady_clock::now() - before, 20ms);
}

TEST_F(BatchWorkers, AFullBatchEndsEvenAnEndlessLinger) {
  options.queue.clock = nullptr;
  options.batch.linger = std::chrono::hours::max();
  options.workers = 2;
  start();
  add_to_linger(1);
  add_to_linger(2);
  subject->add(3);
  EXPECT_EQ(mailbox.finish_next(), (Ints{1, 2, 3}));
}

TEST_F(BatchWorkers, AHighKeyDoesNotWaitOutTheLinger) {
  start().add(9, kHigh);
  EXPECT_EQ(mailbox.finish_next(), Ints{9});
  add_to_linger(1);
  subject->add(2, kHigh);
  EXPECT_EQ(mailbox.finish_next(), (Ints{1, 2}));
}

TEST_F(BatchWorkers, AHighAddOfAKeyThatLingersEndsTheLinger) {
  start();
  add_to_linger(1);
  subject->add(1, kHigh);
  ASSERT_FALSE(mailbox.stays_empty());
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
}

TEST_F(BatchWorkers, AProbeDoesNotLinger) {
  start().add(1);
  await([&] { return subject->stats().running == 1; });
  await_others_asleep();
  clock.advance(1s);
  Runs runs = mailbox.next();
  await_others_asleep();  // A get that overlaps the start of the outage may start an ordinary run.
  runs[0].finish(Result::unavailable());
  await([&] { return subject->stats().ready == 1; });
  EXPECT_TRUE(mailbox.stays_empty());
  clock.advance(10ms);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
}

TEST_F(BatchWorkers, TheTimeoutDoesNotCountTheLinger) {
  options.timeout = 500ms;
  start();
  add_to_linger(1);
  clock.advance(1s);
  Runs runs = mailbox.next();
  EXPECT_EQ(runs[0].context().stop_cause(), StopCause::none);
  clock.advance(500ms);
  EXPECT_EQ(runs[0].context().stop_cause(), StopCause::timeout);
}

TEST_F(BatchWorkers, AKeySupersededWhileItLingersIsToldAndRunsAgain) {
  start();
  add_to_linger(1);
  subject->add(1, kSupersede);
  clock.advance(1s);
  Runs runs = mailbox.next();
  EXPECT_EQ(runs[0].context().stop_cause(), StopCause::superseded);
  runs.clear();
  subject->shutdown(Shutdown::finish_running, 0s);
  EXPECT_EQ(subject->stats().retries, 0U);
}

TEST_F(BatchWorkers, ABarrierWaitsForALingeringKey) {
  start();
  add_to_linger(1);
  const Barrier barrier = subject->barrier();
  EXPECT_EQ(barrier.status(), BarrierStatus{.pending = 1});
  EXPECT_FALSE(subject->wait_settled(0s));
  clock.advance(1s);
  mailbox.finish_next();
  ASSERT_TRUE(barrier.wait(kPatience));
  EXPECT_EQ(barrier.status(), BarrierStatus{.succeeded = 1});
}

TEST_F(BatchWorkers, PauseLetsALingeringBatchRunButNotGrow) {
  start();
  add_to_linger(1);
  subject->pause();
  subject->add_many(keys_from(2, 3));
  EXPECT_TRUE(mailbox.stays_empty());
  clock.advance(1s);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
  EXPECT_TRUE(mailbox.stays_empty());
  subject->resume();
  EXPECT_EQ(mailbox.finish_next(), (Ints{2, 3, 4}));
}

TEST_F(BatchWorkers, BatchesAreFullAgainOnceThereIsRoom) {
  options.max_async_runs = 3;
  start().add_many(keys_from(0, 3));
  Runs runs = mailbox.next();
  for (AsyncRun<int>& run : runs) {
    await_others_asleep();
    run.finish(Result::done());
  }
  subject->add_many(keys_from(3, 3));
  EXPECT_EQ(mailbox.finish_next(), (Ints{3, 4, 5}));
}

// Two runs are open and key 2 has the last place, so its batch lingers for room.
class BatchShortOfRoom : public BatchWorkers {
 protected:
  BatchShortOfRoom() {
    options.queue.clock = nullptr;
    options.batch.linger = 1h;
    options.max_async_runs = 3;
    start().add_many(keys_from(0, 3));
    open = mailbox.next();
    open.back().finish(Result::done());
    add_to_linger(2);
  }

  Runs open;
};

TEST_F(BatchShortOfRoom, FillsUpAsRunsFinish) {
  subject->add_many(keys_from(3, 2));
  finish_all(open);
  EXPECT_EQ(mailbox.finish_next(), (Ints{2, 3, 4}));
}

TEST_F(BatchShortOfRoom, StartsWhenItsKeyIsRaised) {
  subject->add(2, kHigh);
  ASSERT_FALSE(mailbox.stays_empty());
  EXPECT_EQ(mailbox.finish_next(), Ints{2});
}

TEST_F(BatchShortOfRoom, StartsWhenADrainBegins) {
  subject->begin_shutdown(Shutdown::drain, kPatience);
  ASSERT_FALSE(mailbox.stays_empty());
  EXPECT_EQ(mailbox.finish_next(), Ints{2});
}

TEST_F(BatchWorkers, SetWorkersChangesHowManyBatchesRunAtOnce) {
  std::latch all_inside(3);
  options.max_workers = 3;
  Controller<int> controller(
      [&](RunSpan runs) {
        EXPECT_EQ(runs.size(), 3U);
        if (!all_inside.try_wait()) all_inside.arrive_and_wait();
        finish_all(runs);
      },
      options);
  controller.add_many(keys_from(0, 9));
  controller.start();
  await([&] { return controller.stats().running == 3; });
  EXPECT_EQ(controller.running_workers(), 1U);
  controller.set_workers(3);
  ASSERT_TRUE(controller.wait_idle(kPatience));

  controller.set_workers(1);
  await([&] { return controller.running_workers() == 1; });
  await_others_asleep();
  controller.add_many(keys_from(0, 6));
  EXPECT_TRUE(controller.wait_idle(kPatience));
}

TEST_F(BatchWorkers, FewerWorkersLoseNoLingeringKey) {
  options.workers = 3;
  start();
  add_to_linger(1);
  subject->set_workers(1);
  await_others_asleep();
  EXPECT_EQ(subject->running_workers(), 1U);
  clock.advance(1s);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
}

TEST_F(BatchWorkers, AKeyStaysExclusiveUntilTheCallHasReturned) {
  options.workers = 2;
  options.batch.linger = 0s;
  std::latch may_return(1);
  Counter calls;
  Controller<int> controller(
      [&](RunSpan runs) {
        finish_all(runs);
        calls.bump();
        may_return.wait();
      },
      options);
  controller.start();
  controller.add(1);
  await([&] { return calls.value() == 1; });
  controller.add(1);
  await_others_asleep();
  EXPECT_EQ(calls.value(), 1);
  may_return.count_down();
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(calls.value(), 2);
}

TEST_F(BatchWorkers, ADrainEndsTheLingerAndRunsEveryKey) {
  Batches batches;
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(0, 4));
  controller.start();
  await([&] { return controller.stats().runs == 4; });
  const ShutdownReport<int> report = controller.shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(report.dropped_ready, 0U);
  EXPECT_EQ(report.stuck, Ints{});
  EXPECT_EQ(batches, (Batches{{0, 1, 2}, {3}}));
}

TEST_F(BatchWorkers, FinishRunningEndsTheLingerAndStopsItsRuns) {
  start();
  add_to_linger(1);
  subject->begin_shutdown(Shutdown::finish_running, kPatience);
  Runs runs = mailbox.next();
  EXPECT_EQ(runs[0].context().stop_cause(), StopCause::shutdown);
  finish_all(runs);
  EXPECT_EQ(subject->shutdown(Shutdown::finish_running, kPatience).stuck, Ints{});
}

TEST_F(BatchWorkers, ShutdownHandsOverOpenFailedAndReadyKeys) {
  std::map<int, KeyPhase> dropped;
  options.batch.linger = 0s;
  options.max_async_runs = 3;
  subject.emplace(
      mailbox.reconciler(), options,
      Hooks<int>{.on_dropped = [&](int key, const KeyInfo& left) { dropped[key] = left.state; }});
  subject->add_many(keys_from(0, 4));
  subject->start();
  Runs runs = mailbox.next();
  subject->pause();
  await_others_asleep();
  runs[0].finish(Result::done());
  runs[1].finish(Result::retry());
  const ShutdownReport<int> report = subject->shutdown(Shutdown::finish_running, 0s);
  EXPECT_EQ(report.stuck, Ints{2});
  EXPECT_EQ(report.dropped_ready, 1U);
  EXPECT_EQ(dropped,
            (decltype(dropped){
                {1, KeyPhase::backing_off}, {2, KeyPhase::running}, {3, KeyPhase::ready}}));
  subject.reset();
  EXPECT_EQ(runs[2].key(), 2);
}

TEST_F(BatchWorkers, TheDestructorLosesNoLingeringKey) {
  Ints dropped;
  {
    Controller<int> controller(
        [](RunSpan) {}, options,
        {.on_dropped = [&](int key, const KeyInfo&) { dropped.push_back(key); }});
    controller.start();
    controller.add(1);
    await([&] { return controller.stats().running == 1; });
  }
  EXPECT_EQ(dropped, Ints{1});
}

// The last add of each key must be seen by a run, and no two runs of a key may overlap.
TEST(BatchRace, ProducersAndWorkersKeepTheContract) {
  constexpr int kKeys = 64;
  struct Object {
    std::atomic<int> wanted{0};
    int applied = 0;  // Plain, so that TSan checks that runs are ordered.
    std::atomic<bool> running{false};
  };
  for (const auto linger : {0us, 100us}) {
    std::vector<Object> objects(kKeys);
    Counter runs_seen;
    Controller<int> controller(
        [&](RunSpan runs) {
          EXPECT_LE(runs.size(), 8U);
          const auto object = [&](auto& run) { return &objects[std::size_t(run.key())]; };
          for (auto& run : runs) EXPECT_FALSE(object(run)->running.exchange(true));
          for (auto& run : runs) {
            const bool fails = runs_seen.bump() % 7 == 0;
            if (!fails) object(run)->applied = object(run)->wanted.load();
            object(run)->running.store(false, std::memory_order_relaxed);
            if (!fails) run.finish(Result::done());
          }
        },
        {.workers = 3, .max_async_runs = 20, .batch = {.max_size = 8, .linger = linger}});
    controller.start();
    const auto produce = [&](unsigned seed) {
      std::minstd_rand random(seed);
      for (int add = 0; add < rounds(20000, 2000); ++add) {
        const std::size_t key = random() % kKeys;
        ++objects[key].wanted;
        controller.add(static_cast<int>(key), random() % 16 == 0 ? kHigh : AddOptions{});
      }
    };
    {
      const std::jthread other(produce, 1);
      produce(2);
    }
    ASSERT_TRUE(controller.wait_idle(kPatience));
    for (const Object& object : objects) EXPECT_EQ(object.applied, object.wanted.load());
  }
}

}  // namespace
}  // namespace reconq::test
