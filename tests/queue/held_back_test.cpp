// Gets that sleep while a cap, the dispatch rate or a debounce holds keys back.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <future>
#include <latch>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

/// A get on a thread of its own, with no timeout to make up for a lost wake-up. Once constructed,
/// it is asleep or has returned.
class SleepingGet {
 public:
  explicit SleepingGet(Queue<int>& queue)
      : thread_([this, &queue](const std::stop_token& stop) {
          started_.count_down();
          promise_.set_value(queue.get(stop));
        }) {
    started_.wait();
    await(
        [&] { return returned() || std::ranges::all_of(other_threads(), &ThreadStatus::asleep); });
  }

  [[nodiscard]] bool returned() const { return future_.wait_for(0s) == std::future_status::ready; }
  void stop() { thread_.request_stop(); }

  std::optional<Claim<int>> result() {
    if (future_.wait_for(kPatience) != std::future_status::ready) {
      throw std::runtime_error("the get was not woken");
    }
    return future_.get();
  }

 private:
  std::latch started_{1};
  std::promise<std::optional<Claim<int>>> promise_;
  std::future<std::optional<Claim<int>>> future_ = promise_.get_future();
  std::jthread thread_;
};

// A manual clock has no housekeeping thread, so nothing else wakes a get.
class HeldBack : public testing::Test {
 protected:
  ManualClock clock;
};

TEST_F(HeldBack, TheEndOfARunWakesAGet) {
  for (const RunCaps caps : {RunCaps{.normal = 1}, RunCaps{.tenant = 1}}) {
    Queue<int> queue({.clock = &clock, .max_running = caps});
    queue.add_many(Ints{1, 2}, {.tenant = "a"});
    Claim<int> claim = take(queue);
    SleepingGet get(queue);
    EXPECT_FALSE(get.returned());
    claim.done();
    EXPECT_EQ(must(get.result()).key(), 2);
  }
}

TEST_F(HeldBack, OneRunThatFreesTwoCapsWakesTwoGets) {
  Queue<int> queue({.clock = &clock, .max_running = {.low = 1, .tenant = 1}});
  queue.add(1, {.priority = Priority::low, .tenant = "a"});
  Claim<int> claim = take(queue);
  queue.add(2, {.priority = Priority::low, .tenant = "b"});
  queue.add(3, {.tenant = "a"});
  SleepingGet first(queue);
  SleepingGet second(queue);
  claim.done();
  const Claim<int> one = must(first.result());
  const Claim<int> other = must(second.result());
  EXPECT_EQ(one.key() + other.key(), 5);
}

TEST_F(HeldBack, RaisingAKeyPastItsCapWakesAGet) {
  Queue<int> queue({.clock = &clock, .max_running = {.low = 1}});
  queue.add_many(Ints{1, 2}, kLow);
  const Claim<int> claim = take(queue);
  SleepingGet get(queue);
  queue.add(2, kHigh);
  EXPECT_EQ(must(get.result()).key(), 2);
}

TEST_F(HeldBack, MovingAKeyAwayFromAFullTenantWakesAGet) {
  Queue<int> queue({.clock = &clock, .max_running = {.tenant = 1}});
  queue.add_many(keys_from(0, 1'000), {.tenant = "a"});
  const Claim<int> claim = take(queue);
  SleepingGet get(queue);
  queue.cancel(999);
  queue.add(999, {.tenant = "b"});
  EXPECT_EQ(must(get.result()).key(), 999);
}

TEST_F(HeldBack, TheFirstKeyWithATenantOrAPriorityWakesAGet) {
  for (const AddOptions& options : {AddOptions{.tenant = "a"}, kLow, kHigh}) {
    Queue<int> queue({.clock = &clock});
    SleepingGet get(queue);
    queue.add(1, options);
    EXPECT_EQ(must(get.result()).key(), 1);
  }
}

TEST_F(HeldBack, AManualClockWakesAGetForEachTokenThatComesDue) {
  Queue<int> queue({.clock = &clock, .dispatch_rate = {.per_second = 1, .burst = 2}});
  queue.add_many(keys_from(1, 5));
  EXPECT_EQ(drain(queue), (Ints{1, 2}));
  SleepingGet first(queue);
  SleepingGet second(queue);
  clock.advance(999ms);
  await_others_asleep();
  EXPECT_EQ(queue.stats().runs, 2U);
  clock.advance(1'001ms);
  const Claim<int> one = must(first.result());
  const Claim<int> other = must(second.result());
  EXPECT_EQ(one.key() + other.key(), 7);
}

TEST_F(HeldBack, ARateThatDoesNotDivideASecondIsKept) {
  for (const std::size_t rate : {3U, 7U, 11U}) {
    Queue<int> queue({.clock = &clock, .dispatch_rate = {static_cast<double>(rate), rate}});
    queue.add_many(keys_from(1, 100));
    for (int second = 0; second < 5; ++second) {
      EXPECT_EQ(drain(queue).size(), rate) << second;
      clock.advance(1s);
    }
  }
}

TEST_F(HeldBack, TheSteadyClockWakesEachGetInTurn) {
  for (const bool shut_down : {false, true}) {
    Queue<int> queue({.dispatch_rate = {.per_second = 50}});
    queue.add_many(keys_from(1, 3));
    if (shut_down) queue.shutdown();
    take(queue).done();
    SleepingGet first(queue);
    SleepingGet second(queue);
    const Claim<int> one = must(first.result());
    const Claim<int> other = must(second.result());
    EXPECT_EQ(one.key() + other.key(), 5);
  }
}

TEST_F(HeldBack, TheEndOfADebounceWakesAGet) {
  Queue<int> real({.debounce = {.quiet = 5ms}});
  SleepingGet by_time(real);
  real.add(1);
  EXPECT_EQ(must(by_time.result()).key(), 1);

  Queue<int> queue({.clock = &clock, .debounce = {.quiet = 1h}});
  queue.add(2);
  SleepingGet by_shutdown(queue);
  queue.shutdown();
  EXPECT_EQ(must(by_shutdown.result()).key(), 2);
}

TEST_F(HeldBack, AStopOrATimeoutEndsTheWait) {
  Queue<int> queue({.dispatch_rate = {.per_second = 1e-4}});
  queue.add_many(Ints{1, 2});
  take(queue).done();
  EXPECT_FALSE(queue.get_for(1ms));
  SleepingGet get(queue);
  get.stop();
  EXPECT_FALSE(get.result());
  EXPECT_EQ(queue.size(), 1U);
}

TEST_F(HeldBack, AfterShutdownGetsWaitForACappedKeyAndThenAllReturn) {
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 1}});
  queue.add_many(Ints{1, 2});
  Claim<int> claim = take(queue);
  SleepingGet before(queue);
  queue.shutdown();
  SleepingGet after(queue);
  EXPECT_FALSE(before.returned());
  EXPECT_FALSE(after.returned());
  claim.done();
  const std::optional<Claim<int>> one = before.result();
  const std::optional<Claim<int>> other = after.result();
  EXPECT_NE(one.has_value(), other.has_value());
}

TEST_F(HeldBack, AfterShutdownAGetWaitsForAToken) {
  Queue<int> queue({.clock = &clock, .dispatch_rate = {.per_second = 1}});
  queue.add_many(Ints{1, 2});
  take(queue).done();
  queue.shutdown();
  SleepingGet get(queue);
  EXPECT_FALSE(get.returned());
  clock.advance(1s);
  EXPECT_EQ(must(get.result()).key(), 2);
  EXPECT_FALSE(SleepingGet(queue).result());
}

TEST_F(HeldBack, AfterShutdownCancellingTheLastCappedKeyEndsTheWait) {
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 1}});
  queue.add_many(Ints{1, 2});
  const Claim<int> claim = take(queue);
  queue.shutdown();
  SleepingGet get(queue);
  EXPECT_TRUE(queue.cancel(2));
  EXPECT_FALSE(get.result());
}

TEST_F(HeldBack, RacingConsumersKeepToTheCapsAndRunEveryKey) {
  const int total = rounds(6'000, 600);
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 2, .tenant = 1}});
  Ints runs_of_tenant(3);  // Plain data: a cap of one orders a tenant's runs.
  std::atomic<int> running{0};
  {
    const auto consume = [&] {
      while (std::optional<Claim<int>> claim = queue.get()) {
        EXPECT_LT(running.fetch_add(1, std::memory_order_relaxed), 2);
        ++runs_of_tenant.at(static_cast<std::size_t>(claim->key() % 3));
        running.fetch_sub(1, std::memory_order_relaxed);
        claim->done();
      }
    };
    std::vector<std::jthread> consumers(4);
    for (std::jthread& consumer : consumers) consumer = std::jthread(consume);
    for (int key = 0; key < total; ++key) queue.add(key, {.tenant = std::to_string(key % 3)});
    queue.shutdown();
  }
  EXPECT_EQ(runs_of_tenant, Ints(3, total / 3));
}

}  // namespace
}  // namespace reconq::test
