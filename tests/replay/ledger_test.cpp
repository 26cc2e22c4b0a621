// The ledger is played both a sound queue and broken ones: its checks must be able to fail.
#include "driver/ledger.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "driver/summary.hpp"
#include "driver/watchdog.hpp"
#include "ledger_steps.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::chrono_literals;

TEST(Ledger, ASoundQueuePasses) {
  Ledger ledger(1, 1);
  for (const char* key : {"a", "b", "a"}) EXPECT_EQ(add(ledger, key), Keys{key});
  run(ledger, "a", false);
  run(ledger, "b");
  run(ledger, "a");
  const Audit audit = ledger.audit();
  EXPECT_EQ(audit.counts.events, 3);
  EXPECT_EQ(audit.counts.keys, 2);
  EXPECT_EQ(audit.counts.begun, 3);
  EXPECT_EQ(audit.counts.failed, 1);
  EXPECT_EQ(exit_status({.audit = audit}), 0);
}

TEST(Ledger, AKeyThatNeverRanIsLost) {
  Ledger ledger(1, 1);
  add(ledger, "a");
  add(ledger, "b");
  run(ledger, "a");
  const Summary summary{.audit = ledger.audit()};
  EXPECT_EQ(broken_promises(summary), Keys{"keys lost by the queue: 1, such as 'b'"});
  EXPECT_TRUE(contains(as_json(summary), R"("lost":1,)"));
  EXPECT_EQ(exit_status(summary), 1);
}

TEST(Ledger, ARunThatBeganBeforeTheLastEventDoesNotServeIt) {
  Ledger ledger(1, 1);
  add(ledger, "a");
  const Ledger::Run early = begin(ledger, "a");
  add(ledger, "a");
  ledger.end_run(early, true);
  EXPECT_EQ(ledger.audit().lost, 1);
  run(ledger, "a");
  EXPECT_EQ(ledger.audit().lost, 0);
}

TEST(Ledger, OnlySuccessServesAnEvent) {
  Ledger ledger(1, 1);
  add(ledger, "a");
  run(ledger, "a", false);
  EXPECT_EQ(ledger.audit().lost, 1);
  run(ledger, "a");
  run(ledger, "a", false);
  EXPECT_EQ(ledger.audit().lost, 0);
}

TEST(Ledger, TwoRunsOfOneKeyAtOnceOverlap) {
  Ledger ledger(1, 1);
  add(ledger, "a");
  add(ledger, "b");
  const Ledger::Run first = begin(ledger, "a");
  run(ledger, "b");
  EXPECT_EQ(ledger.counts().overlapped, 0);
  add(ledger, "a");
  run(ledger, "a");
  ledger.end_run(first, true);
  run(ledger, "a", false);
  const Summary summary{.audit = ledger.audit()};
  EXPECT_EQ(broken_promises(summary), Keys{"runs that overlapped another of the same key: 1"});
  EXPECT_TRUE(contains(as_json(summary), R"("overlapped":1,)"));
  EXPECT_EQ(exit_status(summary), 1);
}

TEST(Ledger, ARunPastItsTenantsCapIsCounted) {
  Ledger ledger(1, 1, 2);
  for (const char* key : {"n/a", "n/b", "n/c", "other/a", "x", "y", "z"}) add(ledger, key);
  std::vector<Ledger::Run> open;
  for (const char* key : {"n/a", "n/b", "other/a", "x", "y", "z"})
    open.push_back(begin(ledger, key));
  EXPECT_EQ(ledger.counts().over_cap, 0);
  run(ledger, "n/c");
  for (const Ledger::Run& one : open) ledger.end_run(one, true);
  run(ledger, "n/c");
  const Summary summary{.audit = ledger.audit()};
  EXPECT_EQ(broken_promises(summary), Keys{"runs that began while their tenant was at its cap: 1"});
  EXPECT_TRUE(contains(as_json(summary), R"("over_cap":1,)"));
  EXPECT_EQ(exit_status(summary), 1);
}

TEST(Ledger, CopiesAreSeparateKeys) {
  Ledger ledger(11, 1);
  const Keys added = add(ledger, "n/a");
  ASSERT_EQ(added.size(), 11);
  EXPECT_EQ(added.front(), "00/n/a");
  EXPECT_EQ(added.back(), "10/n/a");
  for (const std::string& key : added) {
    if (key != "07/n/a") run(ledger, key);
  }
  const Audit audit = ledger.audit();
  EXPECT_EQ(audit.counts.events, 11);
  EXPECT_EQ(audit.counts.keys, 11);
  EXPECT_EQ(audit.lost, 1);
  EXPECT_EQ(audit.first_lost, "07/n/a");
}

TEST(Ledger, ARunOfAKeyNeverAddedIsCounted) {
  Ledger ledger(2, 1);
  for (const std::string& key : add(ledger, "a")) run(ledger, key);
  for (const char* key : {"", "a", "0/", "0/b", "2/a", "x/a", "0-a"}) {
    EXPECT_FALSE(ledger.begin_run(key).has_value()) << key;
  }
  EXPECT_EQ(broken_promises({.audit = ledger.audit()}),
            Keys{"runs of a key that was never added: 7"});
}

TEST(Ledger, AWaitRunsFromTheOldestWaitingEventAndRetriesHaveNone) {
  static std::int64_t now_ns;
  Ledger ledger(1, 1, 0, []() noexcept { return now_ns; });
  now_ns = 100;
  add(ledger, "a");
  now_ns = 120;
  add(ledger, "a");
  now_ns = 130;
  run(ledger, "a", false);
  now_ns = 900;
  run(ledger, "a");
  add(ledger, "a");
  now_ns = 905;
  run(ledger, "a");
  const Waits waits = ledger.audit().waits;
  EXPECT_EQ(waits.count, 2);
  EXPECT_EQ(waits.p50_ns, 5);
  EXPECT_EQ(waits.max_ns, 30);
}

TEST(Ledger, MemoryFollowsKeysAndNotEvents) {
  Ledger ledger(10, 1);
  add(ledger, "a");
  const std::size_t bytes = ledger.audit().ledger_bytes;
  for (int i = 0; i < 1000; ++i) add(ledger, "a");
  EXPECT_EQ(ledger.audit().ledger_bytes, bytes);
}

TEST(Ledger, RunsFindTheirKeysWhileTheTableGrows) {
  constexpr int kKeys = 20'000;
  constexpr int kThreads = 3;
  Ledger ledger(1, kThreads);
  std::atomic<int> added{0};
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads.emplace_back([&, first] {
      for (int i = first; i < kKeys; i += kThreads) {
        // Pairs with the release below, as a queue's get does with its add.
        while (added.load(std::memory_order_acquire) <= i) std::this_thread::yield();
        run(ledger, std::to_string(i));
      }
    });
  }
  for (int i = 0; i < kKeys; ++i) {
    add(ledger, std::to_string(i));
    added.store(i + 1, std::memory_order_release);
  }
  threads.clear();
  const Audit audit = ledger.audit();
  EXPECT_EQ(audit.counts.keys, kKeys);
  EXPECT_EQ(audit.counts.succeeded, kKeys);
  EXPECT_EQ(audit.waits.count, kKeys);
  EXPECT_EQ(broken_promises({.audit = audit}), Keys{});
}

// Zero if it never gives up.
int looks_until_stalled(Watchdog& watchdog, const Counts& counts,
                        std::chrono::nanoseconds backoff) {
  for (int looks = 1; looks < 10'000; ++looks) {
    if (watchdog.stalled(counts, backoff)) return looks;
  }
  return 0;
}

TEST(Watchdog, GivesUpAfterTheLongestBackoffAndTheGrace) {
  Watchdog idle;
  EXPECT_EQ(looks_until_stalled(idle, {}, 0s), 101);
  EXPECT_EQ(looks_until_stalled(idle, {.begun = 1, .failed = 1}, 60s), 702);
  EXPECT_EQ(exit_status({.stalled = true}), 1);
}

TEST(Watchdog, WaitsForARunHoweverLong) {
  Watchdog watchdog;
  EXPECT_EQ(looks_until_stalled(watchdog, {.begun = 2, .succeeded = 1}, 0s), 0);
}

}  // namespace
}  // namespace reconq::replay::test
