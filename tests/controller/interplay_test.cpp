// Where shutdown, barriers, superseding and giving up meet.
#include <chrono>
#include <cstdint>
#include <functional>
#include <latch>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

TEST(Interplay, FinishRunningDropsDebouncingKeysThoughWorkersAreIdle) {
  Counter runs;
  Controller<int> controller(
      [&](int, Context&) {
        runs.bump();
        return Result::done();
      },
      {.workers = 4, .queue = {.debounce = {.quiet = 1h}}});
  controller.start();
  for (int key = 0; key < 5'000; ++key) controller.add(key);
  EXPECT_EQ(controller.shutdown(Shutdown::finish_running, kPatience).dropped_ready, 5'000U);
  EXPECT_EQ(runs.value(), 0);
}

TEST(Interplay, TheDestructorReleasesAReconcilerThatWaitsOnABarrier) {
  std::latch waiting(1);
  bool passed = false;
  std::optional<Barrier> barrier;
  {
    // The only worker would not wait, so there is a second, and a debounce keeps the key from it.
    Controller<int> controller(
        [&](int, Context&) {
          waiting.count_down();
          passed = barrier->wait(kPatience);
          return Result::done();
        },
        {.workers = 2, .queue = {.debounce = {.quiet = 1h}}});
    controller.add(1);
    barrier.emplace(controller.barrier());
    controller.add_after(0, 1ms);
    controller.start();
    waiting.wait();
  }
  EXPECT_TRUE(passed);
}

/// Checks that `release` wakes a thread that waits on the barrier.
void expect_wakes(const Barrier& barrier, const std::function<void()>& release) {
  const std::jthread waiter([&] { EXPECT_TRUE(barrier.wait(std::chrono::hours::max())); });
  EXPECT_TRUE(others_fall_asleep());
  release();
}

TEST(Interplay, ABarrierDropsARunThatIsSupersededByADelay) {
  ManualClock clock;
  std::optional<AsyncRun<int>> open;
  Controller<int> controller([&](AsyncRun<int> run) { open = std::move(run); },
                             {.queue = {.clock = &clock}});
  controller.add(1);
  controller.run_ready();
  const Barrier barrier = controller.barrier();
  expect_wakes(barrier, [&] { controller.add_after(1, 1s, {.supersede = true}); });
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 1});
}

TEST(Interplay, ABarrierDropsAKeyThatAClaimTakes) {
  Controller<int> controller([](int, Context&) { return Result::done(); });
  controller.add(1);
  const Barrier barrier = controller.barrier();
  expect_wakes(barrier, [&] { take(controller.queue()).done(); });
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 1});
}

TEST(Interplay, AKeyThatIsSupersededWhileItIsGivenUpStartsAfresh) {
  ManualClock clock;
  std::vector<std::uint32_t> failures;
  Controller<int>* self = nullptr;
  Controller<int> controller(
      [&](int, Context& context) {
        failures.push_back(context.failures());
        return Result::retry();
      },
      {.queue = {.clock = &clock}, .max_retries = 1},
      {.on_give_up = [&](int key, std::uint32_t) { self->add(key, {.supersede = true}); }});
  self = &controller;
  controller.add(1);
  for (int pass = 0; pass < 4; ++pass) {
    controller.run_ready();
    clock.advance(1s);
  }
  EXPECT_EQ(failures, (std::vector<std::uint32_t>{0, 1, 0, 1}));
}

}  // namespace
}  // namespace reconq::test
