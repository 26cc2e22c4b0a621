// A call wakes the threads that sleep on what it changes.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <reconq/reconq.hpp>

#include "base/test_seam.hpp"
#include "support/helpers.hpp"
#include "support/hold.hpp"
#include "support/process.hpp"

namespace reconq::detail {
namespace {

// A woken consumer is held until the last add, so each key but the first lands behind another.
TEST(Wakes, OneSleepingConsumerForEachAdd) {
  constexpr int kConsumers = 8;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key <= kConsumers; ++key) {
    queue.add(key);
    test::take(queue).done();
  }

  std::atomic<bool> adding = false;
  std::latch added(1);
  std::vector<std::future<std::optional<Claim<int>>>> claims;
  claims.reserve(kConsumers);
  for (int i = 0; i < kConsumers; ++i) {
    claims.push_back(std::async(std::launch::async, [&] {
      std::function<void()> gate;
      gate = [&] {
        if (adding.load(std::memory_order_relaxed)) added.wait();
        seam::call_before_access(0, &gate);
      };
      gate();
      std::optional<Claim<int>> claim = queue.get();
      seam::call_before_access(0, nullptr);
      return claim;
    }));
  }
  EXPECT_TRUE(test::others_fall_asleep());
  adding.store(true, std::memory_order_relaxed);
  for (int key = 0; key < kConsumers; ++key) queue.add(key);
  added.count_down();

  const auto deadline = std::chrono::steady_clock::now() + test::kPatience;
  for (const auto& claim : claims) EXPECT_EQ(claim.wait_until(deadline), std::future_status::ready);
  EXPECT_EQ(test::gauges(queue), (test::Gauges{.running = kConsumers, .tracked = kConsumers}));
  queue.shutdown();  // Frees a consumer that was left asleep.
}

// The clock stands still, so no housekeeping makes up for a lost wake-up.
TEST(Wakes, AConsumerThatACapHoldsBackAtAnyStepOfDone) {
  for (const RunCaps& caps : {RunCaps{.normal = 1}, RunCaps{.tenant = 1}}) {
    bool more = true;
    for (std::uint64_t step = 0; more && !HasFailure(); ++step) {
      ManualClock clock;
      Queue<int> queue({.clock = &clock, .max_running = caps});
      std::optional<Claim<int>> claim;
      std::future<bool> next;
      more = hold_at(
          step, [&] { claim->done(); },
          [&] {
            next = std::async(std::launch::async,
                              [&] { return queue.get_for(2 * test::kPatience).has_value(); });
            EXPECT_TRUE(test::others_fall_asleep());
          },
          [&] {
            for (const int key : {1, 2}) queue.add(key, {.tenant = "a"});
            claim = queue.try_get();
          });
      EXPECT_EQ(next.wait_for(test::kPatience), std::future_status::ready) << "step " << step;
      EXPECT_TRUE(next.get()) << "step " << step;
    }
  }
}

// The round is full of tenants that have no key left.
TEST(Wakes, AConsumerForAKeyBehindManyStaleTurns) {
  constexpr int kTenants = 128;
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 1}});
  for (int key = 0; key <= kTenants; ++key) queue.add(key, {.tenant = std::to_string(key)});
  Claim<int> first = test::take(queue);
  queue.add(-1);
  for (int key = 1; key < kTenants; ++key) queue.cancel(key);

  const auto consume = [&] { test::must(queue.get_for(2 * test::kPatience)).done(); };
  const std::array consumers{std::async(std::launch::async, consume),
                             std::async(std::launch::async, consume)};
  EXPECT_TRUE(test::others_fall_asleep());
  first.done();
  for (const std::future<void>& consumer : consumers) {
    EXPECT_EQ(consumer.wait_for(test::kPatience), std::future_status::ready);
  }
}

TEST(Wakes, AWaitForSettledThatBeginsAtAnyStepOfDone) {
  bool more = true;
  for (std::uint64_t step = 0; more && !HasFailure(); ++step) {
    ManualClock clock;
    Controller<int> controller([](int /*key*/, Context& /*context*/) { return Result::done(); },
                               {.queue = {.clock = &clock}});
    std::optional<Claim<int>> claim;
    std::future<bool> settled;
    more = hold_at(
        step, [&] { claim->done(); },
        [&] {
          // Longer than the patience, since a wait that times out looks once more.
          settled = std::async(std::launch::async,
                               [&] { return controller.wait_settled(2 * test::kPatience); });
          EXPECT_TRUE(test::others_fall_asleep());
        },
        [&] {
          controller.add(1);
          claim = controller.queue().try_get();
        });
    EXPECT_EQ(settled.wait_for(test::kPatience), std::future_status::ready) << "step " << step;
    EXPECT_TRUE(settled.get()) << "step " << step;
  }
}

TEST(Wakes, AHerdOfTimersWakesTwoOfManyConsumersAndTheyWakeTheRest) {
  constexpr int kConsumers = 64;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 1'000; ++key) queue.add_after(key, std::chrono::milliseconds(1));

  std::atomic<bool> firing = false;
  std::latch counted(1);
  test::Counter woken;
  std::vector<std::future<std::optional<Claim<int>>>> claims;
  claims.reserve(kConsumers);
  for (int i = 0; i < kConsumers; ++i) {
    claims.push_back(std::async(std::launch::async, [&] {
      std::function<void()> gate;
      gate = [&] {
        if (!firing.load(std::memory_order_relaxed)) return seam::call_before_access(0, &gate);
        woken.bump();
        counted.wait();
      };
      gate();
      std::optional<Claim<int>> claim = queue.get();
      seam::call_before_access(0, nullptr);
      return claim;
    }));
  }
  EXPECT_TRUE(test::others_fall_asleep());
  firing.store(true, std::memory_order_relaxed);
  clock.advance(std::chrono::milliseconds(1));
  EXPECT_TRUE(test::others_fall_asleep());
  EXPECT_LE(woken.value(), 2);
  counted.count_down();

  const auto deadline = std::chrono::steady_clock::now() + test::kPatience;
  for (const auto& claim : claims) EXPECT_EQ(claim.wait_until(deadline), std::future_status::ready);
  queue.shutdown();  // Frees a consumer that was left asleep.
}

}  // namespace
}  // namespace reconq::detail
