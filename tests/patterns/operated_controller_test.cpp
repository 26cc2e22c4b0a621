// The controller of examples/operated_controller.hpp, rule by rule, on a real informer.
#include "operated_controller.hpp"

#include <chrono>
#include <functional>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/manager.hpp>
#include <reconq/memory_source.hpp>

#include "patterns/timeline.hpp"
#include "support/manager_helpers.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using example::Bucket;
using example::BucketController;
using example::Buckets;
using BucketSource = MemorySource<std::string, Bucket>;

class Operated : public testing::Test {
 protected:
  void SetUp() override {
    buckets.start();
    ASSERT_TRUE(buckets.wait_for_sync({}, kPatience));
  }

  void until(std::chrono::seconds end) { play(controller, clock, end); }

  ManualClock clock;
  Result result = Result::retry();
  std::function<void()> during_next_run;
  Seconds runs;
  std::shared_ptr<BucketSource> source = std::make_shared<BucketSource>();
  Buckets buckets{source};
  BucketController subject{buckets, 1,
                           [this](std::string_view, const Bucket&) {
                             runs.push_back(seconds_on(clock));
                             if (const auto action = std::exchange(during_next_run, {})) action();
                             return result;
                           },
                           &clock};
  Controller<std::string>& controller = subject.controller();
};

TEST_F(Operated, AddsAndUpdatesAreReconciledAndDeletesAreNot) {
  result = Result::done();
  source->upsert("a", Bucket{});
  until(1s);
  source->upsert("a", Bucket{.region = "eu"});
  until(2s);
  source->erase("a");
  EXPECT_EQ(gauges(controller), Gauges{});
  EXPECT_EQ(runs, (Seconds{0, 1}));
}

TEST_F(Operated, FailuresBackOffFromFifteenSecondsToTwelveHoursWithNoLimit) {
  source->upsert("a", Bucket{});
  ASSERT_EQ(controller.run_ready(), 1U);
  for (int failure = 1; failure <= 40; ++failure) {
    const std::chrono::seconds wait = failure <= 12 ? 15s * (1 << (failure - 1)) : 43200s;
    clock.advance(wait - 1ms);
    ASSERT_EQ(controller.run_ready(), 0U) << failure;
    clock.advance(1ms);
    ASSERT_EQ(controller.run_ready(), 1U) << failure;
  }
}

TEST_F(Operated, ARequeueCanKeepTheFailureCount) {
  source->upsert("a", Bucket{});
  until(0s);
  result = Result::after(5s).keeping_failures();
  until(15s);
  result = Result::retry();
  until(60s);
  EXPECT_EQ(runs, (Seconds{0, 15, 20, 50}));
}

TEST_F(Operated, ABucketThatIsBeingDeletedIsForgotten) {
  source->upsert("failing", Bucket{});
  until(0s);
  source->upsert("ready", Bucket{});
  for (const char* name : {"failing", "ready", "new"}) {
    source->upsert(name, Bucket{.deleting = true});
  }
  EXPECT_EQ(gauges(controller), Gauges{});
  EXPECT_EQ(runs, Seconds{0});
}

TEST_F(Operated, ADeletionThatBeginsDuringAFailingRunLeavesNoRetry) {
  during_next_run = [&] { source->upsert("a", Bucket{.deleting = true}); };
  source->upsert("a", Bucket{});
  until(0s);
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Operated, ARunThatFindsNoBucketOrADyingOneSucceeds) {
  source->upsert("gone", Bucket{});
  until(0s);
  source->erase("gone");
  source->upsert("dying", Bucket{.deleting = true});
  controller.add("dying");
  until(15s);
  EXPECT_EQ(controller.stats().runs, 3U);
  EXPECT_EQ(runs, Seconds{0});
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(Operated, AControllerThatIsGoneLeavesNoHandler) {
  EXPECT_TRUE(rejects("reconcile", [&] { BucketController(buckets, 1, nullptr); }));
  {
    const BucketController other(buckets, 1, [](auto, const auto&) { return Result::done(); });
    EXPECT_EQ(buckets.stats().handlers, 2U);
  }
  EXPECT_EQ(buckets.stats().handlers, 1U);
}

/// A manager, with an informer whose source has 100 buckets and has yet to answer.
class OperatedThreads : public testing::Test {
 protected:
  void SetUp() override {
    for (int name = 0; name < 100; ++name) source->upsert(std::to_string(name), Bucket{});
    source->disconnect();
    manager.add_informer("first", first);
    manager.add_informer("buckets", buckets);
    manager.add_controller("subject", subject.controller());
  }

  std::shared_ptr<BucketSource> source = std::make_shared<BucketSource>();
  FakeInformer first;  // Tells when the manager has begun to wait.
  Buckets buckets{source};
  Counter runs;
  std::latch busy{3};
  std::latch release{1};
  BucketController subject{buckets, 3, [this](std::string_view, const Bucket&) {
                             EXPECT_EQ(buckets.store().size(), 100U);
                             if (runs.bump() <= 3) busy.count_down();
                             release.wait();
                             return Result::done();
                           }};
  Manager manager;
};

TEST_F(OperatedThreads, WorkersStartAfterSyncAndDrainTheQueueAtTheEnd) {
  // The shutdown drops this delay as it begins, and only then do the first runs end.
  subject.controller().add_after("later", 1h);
  BackgroundRun run(manager);
  first.awaited.wait();
  await_others_asleep();
  EXPECT_EQ(subject.controller().running_workers(), 0U);

  source->reconnect();
  busy.wait();
  EXPECT_EQ(subject.controller().running_workers(), 3U);

  const std::jthread releaser([&] {
    await([&] { return subject.controller().stats().delayed == 0; });
    release.count_down();
  });
  EXPECT_EQ(run.finish().controllers.at("subject"), ShutdownSummary{.dropped_delayed = 1});
  EXPECT_EQ(runs.value(), 100);
  EXPECT_EQ(subject.controller().running_workers(), 0U);
  EXPECT_EQ(buckets.stats().handlers, 0U);
}

TEST_F(OperatedThreads, CancelledBeforeSyncItGivesUp) {
  BackgroundRun run(manager);
  first.awaited.wait();
  await_others_asleep();
  EXPECT_FALSE(run.finish().started);
  EXPECT_EQ(runs.value(), 0);
}

TEST_F(OperatedThreads, AnInformerThatIsStoppedBeforeSyncFailsTheRun) {
  first.on_wait = [&] { buckets.stop(); };
  EXPECT_EQ(error_of<std::runtime_error>([&] { manager.run({}); }),
            "reconq: Manager::run: informer \"buckets\" stopped before it synced");
}

}  // namespace
}  // namespace reconq::test
