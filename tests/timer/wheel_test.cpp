#include "timer/wheel.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "support/slabs.hpp"

namespace reconq::detail {
namespace {

struct WheelMemory {
  SlabAllocator slabs;
  SlabCache slab_cache{slabs};
};

struct RecordingHost final : WheelMemory, WheelHost {
  RecordingHost() : WheelHost(slab_cache) {}

  void fire(std::span<const Timer> timers) noexcept override {
    fired.insert(fired.end(), timers.begin(), timers.end());
  }
  void dropped(const Timer& timer) noexcept override { lost.push_back(timer); }

  std::vector<Timer> fired;
  std::vector<Timer> lost;
};

Timer timer_of(std::size_t id, Tick deadline) {
  return {static_cast<Handle>(id), deadline, Timer::Kind::deadline, Priority::normal};
}

// Spread evenly over the magnitudes, so that every level gets its share.
Tick random_span(std::mt19937_64& random, unsigned max_bits) {
  return random() & ((Tick{1} << (random() % (max_bits + 1))) - 1);
}

class WheelAgainstModel : public testing::TestWithParam<unsigned> {};

TEST_P(WheelAgainstModel, FiresWhatASortedSetWouldInTheSameOrder) {
  const unsigned seed = GetParam();
  std::mt19937_64 random(seed);
  const unsigned step_bits = 2 + (seed * 3 % 31);
  RecordingHost host;
  Tick now = random_span(random, 40);
  const auto wheel = std::make_unique<Wheel>(now);
  std::set<std::pair<Tick, std::uint64_t>> model;  // An overdue timer counts as due when inserted.
  std::vector<Tick> due_of;

  for (int step = 0; step < 4000; ++step) {
    const int inserts = random() % 50 == 0 ? 200 : static_cast<int>(random() % 4);
    const Tick shared = now + random_span(random, 41);
    for (int i = 0; i < inserts; ++i) {
      Tick deadline = random() % 2 == 0 ? shared : now + random_span(random, step_bits + 8);
      if (random() % 20 == 0) deadline = now - std::min(now, random_span(random, 10));
      deadline = std::min(deadline, kNever - 1);
      wheel->insert(timer_of(due_of.size(), deadline), host);
      model.emplace(std::max(deadline, now), due_of.size());
      due_of.push_back(std::max(deadline, now));
    }
    ASSERT_EQ(wheel->size(), model.size());
    ASSERT_LE(wheel->next_due_work(), model.empty() ? kNever : model.begin()->first);
    ASSERT_LE(wheel->next_work(), wheel->next_due_work());

    now = std::min(now + random_span(random, step_bits), kNever - 1);
    if (random() % 4 == 0 && !model.empty() && model.begin()->first - now < (1U << 20U)) {
      now = std::max(now, model.begin()->first - random() % 2);
    }
    const std::size_t budget = 1 + (random() % 100);
    while (wheel->advance(now, budget, host)) {
    }
    ASSERT_GT(wheel->next_work(), now);

    for (const Timer& timer : host.fired) {
      ASSERT_FALSE(model.empty());
      ASSERT_LE(timer.deadline(), now);
      ASSERT_EQ(due_of[timer.record()], model.begin()->first);
      ASSERT_EQ(model.erase({due_of[timer.record()], timer.record()}), 1U);
    }
    host.fired.clear();
    ASSERT_TRUE(model.empty() || model.begin()->first > now);
  }
  wheel->clear(host.slabs);
  EXPECT_EQ(bytes_in_use(host.cache), 0U);
  EXPECT_TRUE(host.lost.empty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, WheelAgainstModel, testing::Range(0U, 12U));

TEST(Wheel, ALoneTimerDoesNotPutOffTheCascadeOfACrowdBehindIt) {
  constexpr Tick kSlot = 4096;
  RecordingHost host;
  const auto wheel = std::make_unique<Wheel>(0);
  wheel->insert(timer_of(0, 11 * kSlot - 1), host);
  EXPECT_EQ(wheel->next_due_work(), 11 * kSlot - 1);
  for (std::size_t id = 1; id <= 1000; ++id) wheel->insert(timer_of(id, 11 * kSlot), host);
  EXPECT_EQ(wheel->next_due_work(), 10 * kSlot);
}

TEST(Wheel, ReachesADistantDeadlineInOneWakeUpALevel) {
  constexpr Tick kTenYears = Tick{3652} * 24 * 3600 * 1000;
  const auto wheel = std::make_unique<Wheel>(0);
  RecordingHost host;
  wheel->insert(timer_of(1, kTenYears), host);
  int wake_ups = 0;
  Tick now = 0;
  for (; host.fired.empty(); ++wake_ups) {
    now = wheel->next_work();
    wheel->advance(now, 100, host);
  }
  EXPECT_EQ(now, kTenYears);
  EXPECT_LE(wake_ups, 7);
}

TEST(Wheel, FiresOnTimeWhileALargeSlotCascades) {
  const auto wheel = std::make_unique<Wheel>(0);
  RecordingHost host;
  for (std::uint64_t id = 0; id < 100'000; ++id)
    wheel->insert(timer_of(id, 8192 + (id % 4096)), host);
  wheel->insert(timer_of(777'777, 4097), host);

  // The slot of all those timers may cascade from tick 4096, and each call does a little of it.
  EXPECT_TRUE(wheel->advance(4096, 100, host));
  EXPECT_TRUE(wheel->advance(4097, 100, host));
  ASSERT_EQ(host.fired.size(), 1U);
  EXPECT_EQ(host.fired[0].record(), 777'777U);
}

TEST(Wheel, HandsBackEachTimerThatItHasNoMemoryFor) {
  const auto wheel = std::make_unique<Wheel>(0);
  RecordingHost host;
  for (std::uint64_t id = 0; id < 1000; ++id) wheel->insert(timer_of(id, 1 + (id * 7)), host);
  seam::fail_allocations(true);
  while (wheel->advance(10'000, 50, host)) {
  }
  seam::fail_allocations(false);

  std::set<std::uint64_t> seen;
  for (const Timer& timer : host.fired) seen.insert(timer.record());
  for (const Timer& timer : host.lost) seen.insert(timer.record());
  EXPECT_FALSE(host.lost.empty());
  EXPECT_EQ(host.fired.size() + host.lost.size(), 1000U);
  EXPECT_EQ(seen.size(), 1000U);
  EXPECT_EQ(bytes_in_use(host.cache), 0U);
}

TEST(Timer, KeepsEachFieldAtItsLimits) {
  for (const Tick deadline : {Tick{1}, Tick{UINT32_MAX}, Tick{1} << 32U, kNever}) {
    for (const Timer::Kind kind : {Timer::Kind::deadline, Timer::Kind::debounce}) {
      for (const Priority priority : {Priority::low, Priority::normal, Priority::high}) {
        const Timer timer(UINT32_MAX, deadline, kind, priority);
        EXPECT_EQ(timer.record(), UINT32_MAX);
        EXPECT_EQ(timer.deadline(), deadline);
        EXPECT_EQ(timer.kind(), kind);
        EXPECT_EQ(timer.priority(), priority);
      }
    }
  }
}

}  // namespace
}  // namespace reconq::detail
