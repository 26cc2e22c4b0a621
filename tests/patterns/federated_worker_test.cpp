// The status worker of examples/federated_worker.hpp, rule by rule.
#include "federated_worker.hpp"

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <latch>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "patterns/timeline.hpp"

namespace reconq::test {
namespace {

using example::FederatedWorker;
using example::Status;
using example::WorkerOptions;

class StatusWorker : public testing::Test {
 protected:
  void until(std::chrono::seconds end) { play(worker.controller(), clock, end); }

  /// Fails at 0 and 5 s, and succeeds at 15 s, which leaves two failures.
  void recover() {
    script = {Status::error, Status::error};
    worker.enqueue("a");
    until(15s);
    ASSERT_EQ(std::exchange(runs, {}), (Seconds{0, 5, 15}));
  }

  ManualClock clock;
  std::deque<Status> script;  // What the next runs return. Later ones return all_ok.
  std::function<void()> during_next_run;
  Seconds runs;
  FederatedWorker worker{[this](std::string_view) {
                           runs.push_back(seconds_on(clock));
                           if (const auto action = std::exchange(during_next_run, {})) action();
                           if (script.empty()) return Status::all_ok;
                           const Status status = script.front();
                           script.pop_front();
                           return status;
                         },
                         {.clock = &clock}};
};

TEST_F(StatusWorker, AllOkRunsOnceAndLeavesNothing) {
  EXPECT_EQ(worker.enqueue("a"), Added::queued);
  EXPECT_EQ(worker.enqueue("a"), Added::merged);
  until(0s);
  EXPECT_EQ(gauges(worker.controller()), Gauges{});
  until(200s);
  EXPECT_EQ(runs, Seconds{0});
}

TEST_F(StatusWorker, RecheckWaitsTenSecondsAndNotSyncedTwenty) {
  script = {Status::needs_recheck, Status::not_synced, Status::needs_recheck};
  worker.enqueue("a");
  until(200s);
  EXPECT_EQ(runs, (Seconds{0, 10, 30, 40}));
}

TEST_F(StatusWorker, ErrorsBackOffFromFiveSecondsToAMinute) {
  script.assign(7, Status::error);
  worker.enqueue("a");
  until(400s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15, 35, 75, 135, 195, 255}));
}

TEST_F(StatusWorker, AnExceptionIsAnError) {
  during_next_run = [] { throw std::runtime_error("no route"); };
  script = {Status::error};
  worker.enqueue("a");
  until(100s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15}));
}

TEST_F(StatusWorker, RecheckAndNotSyncedResetTheBackoff) {
  script = {Status::error, Status::error,      Status::needs_recheck,
            Status::error, Status::not_synced, Status::error};
  worker.enqueue("a");
  until(200s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15, 25, 30, 50, 55}));
}

TEST_F(StatusWorker, EachEnqueueHasItsDelay) {
  worker.enqueue_for_error("a");
  worker.enqueue_with_delay("b", 7s);
  worker.enqueue_for_retry("c");
  worker.enqueue_for_cluster_sync("d");
  until(100s);
  EXPECT_EQ(runs, (Seconds{5, 7, 10, 20}));
}

TEST_F(StatusWorker, OfTwoDelaysOnlyTheEarlierFires) {
  worker.enqueue_for_cluster_sync("a");
  worker.enqueue_for_retry("a");
  worker.enqueue_with_delay("a", 30s);
  until(100s);
  EXPECT_EQ(runs, Seconds{10});
}

TEST_F(StatusWorker, AnImmediateEnqueueReplacesAPendingDelay) {
  for (const char* key : {"a", "b", "c"}) worker.enqueue_for_retry(key);
  until(1s);
  worker.enqueue("a");
  until(2s);
  worker.enqueue_with_delay("b", 0s);
  until(3s);
  worker.enqueue_with_delay("c", -1s);
  until(100s);
  EXPECT_EQ(runs, (Seconds{1, 2, 3}));
}

TEST_F(StatusWorker, AnImmediateEnqueueReplacesABackoffAndResetsIt) {
  script.assign(4, Status::error);
  worker.enqueue("a");
  until(16s);
  worker.enqueue("a");
  until(200s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15, 16, 21}));
}

TEST_F(StatusWorker, ADelayedEnqueueResetsTheBackoffAndTheEarlierDeadlineStands) {
  script.assign(5, Status::error);
  worker.enqueue("a");
  until(16s);  // The retry is due at 35 s.
  worker.enqueue_for_retry("a");
  until(27s);  // The retry is due at 31 s.
  worker.enqueue_for_cluster_sync("a");
  until(200s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15, 26, 31, 36}));
}

TEST_F(StatusWorker, AnEnqueueDuringAFailingRunRunsAtOnceAndThatFailureIsTheFirst) {
  script.assign(3, Status::error);
  worker.enqueue("a");
  until(14s);
  during_next_run = [&] { worker.enqueue("a"); };
  until(200s);
  EXPECT_EQ(runs, (Seconds{0, 5, 15, 15, 20}));
}

TEST_F(StatusWorker, ErrorsFromOutsideShareTheKeysBackoff) {
  script = {Status::error};
  worker.enqueue_for_error("a");
  worker.enqueue_for_error("a");  // Counted, though the first deadline stands.
  until(100s);
  EXPECT_EQ(runs, (Seconds{5, 25}));
}

TEST_F(StatusWorker, TheBackoffOutlastsASuccess) {
  recover();
  until(134s);
  worker.enqueue_for_error("a");
  until(200s);
  EXPECT_EQ(runs, Seconds{154});
}

TEST_F(StatusWorker, TheBackoffExpiresTwoQuietMinutesAfterTheLastRun) {
  recover();
  clock.advance(2min - 1ms);
  EXPECT_EQ(worker.controller().failures("a"), 2U);
  clock.advance(1ms);
  EXPECT_EQ(gauges(worker.controller()), Gauges{});
  worker.enqueue_for_error("a");
  until(200s);
  EXPECT_EQ(runs, Seconds{140});
}

TEST_F(StatusWorker, NewDelaysApplyFromTheNextUse) {
  script = {Status::needs_recheck, Status::needs_recheck, Status::not_synced};
  worker.enqueue("a");
  until(1s);
  worker.set_delays(2s, 3s);
  until(50s);
  worker.enqueue_for_retry("a");
  worker.enqueue_for_cluster_sync("b");
  until(100s);
  EXPECT_EQ(runs, (Seconds{0, 10, 12, 15, 52, 53}));
}

TEST_F(StatusWorker, ABadDelayChangesNeither) {
  EXPECT_TRUE(rejects("retry_delay", [&] { worker.set_delays(0s, 1s); }));
  EXPECT_TRUE(rejects("cluster_sync_delay", [&] { worker.set_delays(1s, -1s); }));
  worker.enqueue_for_retry("a");
  worker.enqueue_for_cluster_sync("b");
  until(100s);
  EXPECT_EQ(runs, (Seconds{10, 20}));
}

TEST(StatusWorkerOptions, SetEachDelayAndTheExpiry) {
  ManualClock clock;
  Seconds runs;
  const std::array script{Status::needs_recheck, Status::not_synced, Status::error,
                          Status::error,         Status::error,      Status::all_ok};
  FederatedWorker worker(
      [&](std::string_view) {
        runs.push_back(seconds_on(clock));
        return script.at(runs.size() - 1);
      },
      {.retry_delay = 1s,
       .cluster_sync_delay = 2s,
       .initial_backoff = 3s,
       .max_backoff = 7s,
       .clock = &clock});
  worker.enqueue("a");
  play(worker.controller(), clock, 32s);
  EXPECT_EQ(runs, (Seconds{0, 1, 3, 6, 12, 19}));
  EXPECT_EQ(worker.controller().failures("a"), 3U);
  clock.advance(1s);
  EXPECT_EQ(worker.controller().failures("a"), 0U);
}

TEST(StatusWorkerOptions, AreChecked) {
  const auto make = [](const WorkerOptions& options) {
    return [options] { FederatedWorker([](std::string_view) { return Status::all_ok; }, options); };
  };
  EXPECT_TRUE(rejects("retry_delay", make({.retry_delay = 0s})));
  EXPECT_TRUE(rejects("cluster_sync_delay", make({.cluster_sync_delay = 0s})));
  EXPECT_TRUE(rejects("initial_backoff", make({.initial_backoff = 0s})));
  EXPECT_TRUE(rejects("max_backoff", make({.max_backoff = 4s})));
  EXPECT_TRUE(rejects("workers", make({.workers = 0})));
  EXPECT_TRUE(rejects("reconcile", [] { FederatedWorker(nullptr); }));
  EXPECT_NO_THROW(make({.max_backoff = std::chrono::hours::max()})());
}

TEST(StatusWorkerThreads, DelaysChangeWhileWorkersAndProducersReadThem) {
  constexpr int kKeys = rounds(4000, 400);
  ManualClock clock;
  FederatedWorker worker(
      [](std::string_view key) {
        return key.starts_with("recheck") ? Status::needs_recheck : Status::not_synced;
      },
      {.retry_delay = 1s, .cluster_sync_delay = 3s, .workers = 2, .clock = &clock});
  worker.controller().start();
  {
    std::latch changing(1);
    const std::jthread changer([&](const std::stop_token& stop) {
      changing.count_down();
      do {
        worker.set_delays(2s, 4s);
        worker.set_delays(1s, 3s);
      } while (!stop.stop_requested());
    });
    changing.wait();
    for (int key = 0; key < kKeys; ++key) {
      const std::string number = std::to_string(key);
      worker.enqueue("recheck-" + number);
      worker.enqueue("unsynced-" + number);
      worker.enqueue_for_retry("retry-" + number);
    }
    ASSERT_TRUE(worker.controller().wait_settled(kPatience));
  }
  const auto due = [&](const std::string& key) {
    return worker.controller().inspect(key).value().due.value().time_since_epoch();
  };
  for (int key = 0; key < kKeys; ++key) {
    const std::string number = std::to_string(key);
    for (const auto time :
         {due("recheck-" + number), due("retry-" + number), due("unsynced-" + number) - 2s}) {
      ASSERT_TRUE(time == 1s || time == 2s) << key << ": " << time.count();
    }
  }
}

}  // namespace
}  // namespace reconq::test
