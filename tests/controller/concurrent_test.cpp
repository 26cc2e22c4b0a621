// Real workers: wake-ups, waiting for idleness, and what TSan makes of them.
#include <array>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <random>
#include <thread>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

TEST(Workers, NeverSleepThroughAFewKeys) {
  ManualClock clock;  // No housekeeping thread, so nothing can make up for a lost wake-up.
  Counter runs;
  Controller<int> controller(
      [&](int, Context&) {
        runs.bump();
        return Result::done();
      },
      {.workers = 8, .queue = {.clock = &clock}});
  controller.start();
  std::seed_seq seed{12};
  std::mt19937 random(seed);
  int added = 0;
  for (int round = 0; round < rounds(100'000, 2'000); ++round) {
    const int count = 2 + static_cast<int>(random() % 7);
    for (int key = 0; key < count; ++key) controller.add(key);
    added += count;
    ASSERT_TRUE(controller.wait_idle(kPatience)) << "round " << round;
    ASSERT_EQ(runs.value(), added) << "round " << round;
  }
}

TEST(Workers, AllRunAtOnceEvenIfTheyBlock) {
  constexpr int kWorkers = 16;
  std::latch all_running(kWorkers);
  Controller<int> controller(
      [&](int, Context&) {
        all_running.arrive_and_wait();
        return Result::done();
      },
      {.workers = kWorkers, .max_workers = 64});
  // Queued beforehand, so that a worker that took more than one key would starve the others.
  for (int key = 0; key < kWorkers; ++key) controller.add(key);
  controller.start();
  EXPECT_TRUE(controller.wait_idle(kPatience));
}

TEST(Workers, AreNotIdleWhileWorkPassesFromKeyToKey) {
  constexpr int kChain = 20;
  int last = 0;
  Controller<int> controller(
      [&](int key, Context&) {
        last = key;
        if (key < kChain) controller.add_after(key + 1, key == kChain / 2 ? 1us : 0us);
        return Result::done();
      },
      {.workers = 4, .queue = {.tick = 100us}});
  controller.start();
  for (int round = 0; round < rounds(2'000, 200); ++round) {
    controller.add(0);
    ASSERT_TRUE(controller.wait_idle(kPatience));
    ASSERT_EQ(last, kChain) << "round " << round;
  }
}

TEST(Workers, AreIdleOnceTheLastDelayIsCancelled) {
  Controller<int> controller([](int, Context&) { return Result::done(); });
  controller.start();
  for (int round = 0; round < 200; ++round) {
    controller.add_after(1, 1h);
    std::latch started(1);
    const std::jthread waiter([&] {
      started.count_down();
      EXPECT_TRUE(controller.wait_idle(1h));  // A missed wake-up must not pass at a timeout.
    });
    started.wait();
    controller.cancel(1);
  }
}

TEST(Workers, SharePlainStatePerKeyAcrossRuns) {
  constexpr int kKeys = 4;
  const int wanted = rounds(20'000, 2'000);
  std::array<std::int64_t, kKeys> plain_runs{};
  Controller<int> controller(
      [&](int key, Context&) {
        const std::int64_t run = ++plain_runs.at(static_cast<std::size_t>(key));
        if (run >= wanted) return Result::done();
        return run % 100 == 0 ? Result::retry() : Result::after(0s);
      },
      {.workers = 8, .queue = {.backoff = Backoff::exponential(1us, 1us), .tick = 100us}});
  controller.start();
  for (int i = 0; i < wanted; ++i) controller.add(i % kKeys);
  ASSERT_TRUE(controller.wait_idle(kPatience));
  std::int64_t total = 0;
  for (const std::int64_t runs : plain_runs) {
    EXPECT_GE(runs, wanted);
    total += runs;
  }
  EXPECT_EQ(static_cast<std::size_t>(total), controller.stats().runs);
}

TEST(Workers, SeePlainDataWrittenBeforeTheAdd) {
  std::array<std::int64_t, 2'000> plain{};
  Counter seen;
  Controller<int> controller(
      [&](int key, Context&) {
        if (plain.at(static_cast<std::size_t>(key)) == key + 1) seen.bump();
        return Result::done();
      },
      {.workers = 4});
  controller.start();
  for (int key = 0; key < std::ssize(plain); ++key) {
    plain.at(static_cast<std::size_t>(key)) = key + 1;
    controller.add_after(key, key % 2 * 1ms);
  }
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(seen.value(), std::ssize(plain));
}

#if RECONQ_THREAD_SANITIZED
// Two keys that run at once share a counter.
void race_between_two_keys() {
  static volatile int unguarded = 0;
  std::array<UnorderedSignal, 2> running;
  UnorderedSignal first_wrote;
  UnorderedSignal second_wrote;
  Controller<int> controller(
      [&](int key, Context&) {
        running.at(static_cast<std::size_t>(key)).raise();
        running.at(static_cast<std::size_t>(1 - key)).await();
        // One after the other, because TSan can miss two accesses in the same instant.
        if (key == 1) first_wrote.await();
        unguarded = unguarded + 1;
        (key == 0 ? first_wrote : second_wrote).raise();
        second_wrote.await();
        return Result::done();
      },
      {.workers = 2});
  controller.start();
  controller.add_many(Ints{0, 1});
  controller.wait_idle(kPatience);
}

TEST(ThreadSanitizerDeathTest, SuppressionsDoNotHideARaceInAReconciler) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(race_between_two_keys(), "ThreadSanitizer: data race");
}
#endif

}  // namespace
}  // namespace reconq::test
