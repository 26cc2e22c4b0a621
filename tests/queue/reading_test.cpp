// What a scrape costs, and that it and the timing of runs hold nobody up.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>

#include "support/helpers.hpp"
#include "support/hold.hpp"

namespace reconq::detail {
namespace {

std::uint64_t count_of(const TimeHistogram& histogram) {
  std::uint64_t total = 0;
  for (const std::uint64_t count : histogram.counts) total += count;
  return total;
}

struct Reading : testing::Test {
  void scrape() const {
    Access::core(controller).weak_target()->use([&] {
      static_cast<void>(Access::core(controller.queue()).read());
      static_cast<void>(Access::core(controller).read());
    });
  }

  [[nodiscard]] TimeReading times() const {
    return Access::core(controller.queue()).read().times.value_or(TimeReading());
  }

  void cycle(int key) {
    controller.add(key);
    test::take(controller.queue()).finish(Result::done());
  }

  ManualClock clock;
  Controller<int> controller{[](int, Context&) { return Result::done(); },
                             {.queue = {.clock = &clock, .measure_times = true}}};
};

TEST_F(Reading, MakesAsManyAccessesForManyKeysAsForTen) {
  const auto accesses_with = [&](int keys) {
    for (int key = 0; key < keys; ++key) {
      controller.add_after(key, std::chrono::seconds(key % 2));
    }
    const std::uint64_t before = seam::atomic_accesses();
    scrape();
    return seam::atomic_accesses() - before;
  };
  cycle(0);
  const std::uint64_t few = accesses_with(10);
  EXPECT_EQ(accesses_with(20'000), few);
}

TEST_F(Reading, ABarrierLooksOnlyAtKeysNearThoseThatWereWithdrawn) {
  constexpr std::size_t kKeys = 20'000;
  for (std::size_t key = 0; key < kKeys; ++key) controller.add(static_cast<int>(key));
  const Barrier barrier = controller.barrier();
  const auto accesses_to_see = [&](std::size_t dropped) {
    const std::uint64_t before = seam::atomic_accesses();
    EXPECT_TRUE(barrier.status() ==
                (BarrierStatus{.pending = kKeys - dropped, .dropped = dropped}));
    return seam::atomic_accesses() - before;
  };
  EXPECT_LT(accesses_to_see(0), 10U);
  controller.cancel(7);
  EXPECT_LT(accesses_to_see(1), kKeys / 4);
  EXPECT_LT(accesses_to_see(1), 10U);
}

TEST_F(Reading, FrozenAnywhereHoldsUpNoCall) {
  cycle(0);
  std::uint64_t cycles = 1;
  const auto others = [&] { cycle(static_cast<int>(++cycles)); };
  // Most steps are alike: each reads one bucket.
  for (std::uint64_t step = 0; hold_at(step, [&] { scrape(); }, others);) step += 1 + step / 64;
  EXPECT_GT(cycles, 100U);
  EXPECT_EQ(count_of(times().runs), cycles);
}

TEST_F(Reading, AnEndFrozenAnywhereLeavesOtherRunsTimed) {
  std::uint64_t step = 0;
  for (bool held = true; held; ++step) {
    controller.add(1);
    std::optional<Claim<int>> claim = controller.queue().try_get();
    const auto others = [&] {
      controller.add(1);  // Its next run may begin while this end is still in its call.
      controller.add(2);
      while (auto next = controller.queue().try_get()) next->done();
    };
    held = hold_at(step, [&] { claim.reset(); }, others);
    controller.run_ready();
    controller.cancel(1);
    clock.advance(std::chrono::seconds(1));
    ASSERT_EQ(times().unfinished_seconds, 0) << step;
    ASSERT_EQ(count_of(times().runs), controller.stats().runs) << step;
    ASSERT_EQ(count_of(times().waits), controller.stats().runs) << step;
  }
  EXPECT_GT(step, 10U);
}

TEST_F(Reading, AnAddOrAStartFrozenAnywhereLosesNoKeyAndNoTime) {
  Queue<int>& queue = controller.queue();
  const auto add_and_run = [&](const AddOptions& options) {
    queue.add(1, options);
    while (auto claim = queue.try_get()) claim->done();
  };
  const std::array<std::function<void()>, 3> rivals{
      [&] { queue.add(1); }, [&] { queue.add(1, {.priority = Priority::high}); },
      [&] {
        queue.cancel(1);
        queue.add(1, {.tenant = "rival"});
      }};
  for (const AddOptions& options : {AddOptions(), AddOptions{.tenant = "t"}}) {
    for (const std::function<void()>& rival : rivals) {
      bool held = true;
      for (std::uint64_t step = 0; held; ++step) {
        std::uint64_t runs_before_rival = 0;
        const auto others = [&] {
          rival();
          runs_before_rival = count_of(times().runs);
        };
        held = hold_at(step, [&] { add_and_run(options); }, others, [&] { add_and_run(options); });
        controller.run_ready();
        ASSERT_GT(count_of(times().runs), runs_before_rival) << step;
        ASSERT_EQ(count_of(times().waits), queue.stats().runs) << step;
        ASSERT_EQ(count_of(times().runs), queue.stats().runs) << step;
        ASSERT_EQ(queue.stats().tracked_keys, 0U) << step;
      }
    }
  }
}

TEST_F(Reading, AKeyWithNoMemoryForItsEntryStillRuns) {
  cycle(0);
  controller.add_after(1, std::chrono::seconds(1));
  seam::fail_allocations(true);
  clock.advance(std::chrono::seconds(1));
  seam::fail_allocations(false);
  clock.advance(std::chrono::seconds(1));
  EXPECT_EQ(controller.run_ready(), 1U);
  clock.advance(std::chrono::seconds(1));
  EXPECT_EQ(times().unfinished_seconds, 0);
  EXPECT_EQ(controller.stats().tracked_keys, 0U);
}

TEST_F(Reading, AKeyKeepsItsTenantAndIsTimedAfterAnEndWithNoMemory) {
  Queue<int>& queue = controller.queue();
  for (const int key : {1, 2}) {
    const std::string tenant = key == 1 ? "" : "t";
    queue.add(key, {.tenant = tenant});
    Claim<int> claim = test::take(queue);
    queue.add(key);
    seam::fail_allocations(true);
    claim.done();
    seam::fail_allocations(false);
    EXPECT_EQ(queue.inspect(key).value_or(KeyInfo()).tenant, tenant);

    claim = test::take(queue);
    queue.add(key);
    claim.done();
    claim = test::take(queue);
    clock.advance(std::chrono::seconds(1));
    EXPECT_EQ(times().longest_seconds, 1) << key;
    claim.done();
  }
}

TEST_F(Reading, GoesOnAtTheEndOfTime) {
  clock.advance(std::chrono::hours::max());
  cycle(1);
  EXPECT_EQ(count_of(times().runs), 1U);
}

}  // namespace
}  // namespace reconq::detail
