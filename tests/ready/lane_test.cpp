#include "ready/lane.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "support/helpers.hpp"
#include "support/hold.hpp"
#include "support/slabs.hpp"

namespace reconq::detail {
namespace {

using Numbers = std::vector<std::uint32_t>;

Numbers numbers_between(std::uint32_t first, std::uint32_t end) {
  Numbers numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// A lane of numbers. As with keys, an entry counts only until it is taken or cancelled.
struct TestLane {
  static constexpr std::uint32_t kBlockEntries = tuning::kBlockBytes / 8 - 2;

  explicit TestLane(Lane::Blocks sizes) : blocks(sizes) {}

  bool push(std::uint32_t number, SlabCache& from) {
    return lane.push(context, from, {number + 2, number}, blocks);
  }
  void push_range(std::uint32_t first, std::uint32_t end) {
    for (const std::uint32_t number : numbers_between(first, end)) EXPECT_TRUE(push(number, cache));
  }

  Numbers take(std::size_t most = SIZE_MAX) {
    Numbers taken;
    while (taken.size() < most) {
      const Lane::Front front = lane.front(context, tuning::kLookAhead);
      if (!front) break;
      EXPECT_EQ(front.entry.record, front.entry.ticket + 2);
      ++entries_read;
      if (stale.insert(front.entry.ticket).second) taken.push_back(front.entry.ticket);
      lane.pop(front);
    }
    return taken;
  }

  bool compact(SlabCache& from) {
    const auto keeps = [this](Entry entry) { return !stale.contains(entry.ticket); };
    return lane.compact(context, from, Lane::Filter::of(keeps));
  }
  void compact_all(SlabCache& from) {
    while (compact(from)) {
    }
  }

  /// Ends the lane's life.
  std::size_t leaked_bytes() {
    lane.clear(context);
    held_cache.flush();
    return bytes_in_use(cache);
  }

  Lane::Blocks blocks;
  SlabAllocator slabs;
  SlabCache cache{slabs};
  SlabCache held_cache{slabs};
  LaneContext context{slabs};
  Lane lane;
  std::set<std::uint32_t> stale;
  std::size_t entries_read = 0;
};

class LaneOfBlocks : public testing::TestWithParam<Lane::Blocks> {};

TEST_P(LaneOfBlocks, AgreesWithADequeThroughCancelsAndCompaction) {
  TestLane lane(GetParam());
  std::deque<std::uint32_t> model;
  std::mt19937_64 random(1);
  std::uint32_t next = 0;
  for (int step = 0; step < 30'000; ++step) {
    const std::uint64_t choice = random() % (step / 1'000 % 2 == 0 ? 12 : 7);
    if (choice < 2) {
      const Numbers expected = model.empty() ? Numbers{} : Numbers{model.front()};
      ASSERT_EQ(lane.take(1), expected) << step;
      if (!model.empty()) model.pop_front();
    } else if (choice < 5 && !model.empty()) {
      const auto victim = model.begin() + static_cast<std::ptrdiff_t>(random() % model.size());
      lane.stale.insert(*victim);
      model.erase(victim);
    } else if (choice == 5) {
      lane.compact(lane.cache);
    } else {
      ASSERT_TRUE(lane.push(model.emplace_back(next++), lane.cache));
    }
  }
  EXPECT_EQ(lane.take(), Numbers(model.begin(), model.end()));
  EXPECT_EQ(lane.leaked_bytes(), 0U);
}

TEST_P(LaneOfBlocks, OnePassOfCompactionLeavesStaleEntriesOnlyAtTheEnds) {
  TestLane lane(GetParam());
  lane.push_range(0, 3'000);
  Numbers kept;
  for (const std::uint32_t number : numbers_between(0, 3'000)) {
    if (number % 100 == 50) {
      kept.push_back(number);
    } else {
      lane.stale.insert(number);
    }
  }
  lane.compact_all(lane.cache);
  EXPECT_EQ(lane.take(), kept);
  EXPECT_LE(lane.entries_read, kept.size() + std::size_t{3} * TestLane::kBlockEntries);
}

TEST_P(LaneOfBlocks, ALatePopSkipsNoEntry) {
  for (std::uint32_t taken = 1; taken < 5 * TestLane::kBlockEntries; ++taken) {
    TestLane lane(GetParam());
    lane.push_range(0, taken);
    const Lane::Front late = lane.lane.front(lane.context, 0);
    EXPECT_EQ(lane.take().size(), taken);
    lane.push_range(taken, 100);  // Some of these go in the block that `late` names.
    lane.lane.pop(late);
    EXPECT_EQ(lane.take(), numbers_between(taken, 100)) << taken;
  }
}

TEST_P(LaneOfBlocks, APushWithNoMemoryFailsAndLeavesItWhole) {
  TestLane lane(GetParam());
  lane.push_range(0, 20);
  seam::fail_allocations(true);
  std::uint32_t end = 20;
  while (end < 100 && lane.push(end, lane.cache)) ++end;
  seam::fail_allocations(false);
  EXPECT_LT(end, 20 + TestLane::kBlockEntries);
  lane.push_range(end, 100);
  EXPECT_EQ(lane.take(), numbers_between(0, 100));
}

TEST_P(LaneOfBlocks, AHeldPushArrivesOnceThoughItsBlockIsFreedAndUsedAgain) {
  constexpr std::uint32_t kHeld = 1'000;
  for (std::uint32_t before = 0; before <= TestLane::kBlockEntries; ++before) {
    bool more = true;
    for (std::uint64_t step = 0; more; ++step) {
      TestLane lane(GetParam());
      lane.push_range(0, before);
      Numbers taken;
      more = hold_at(
          step, [&] { lane.push(kHeld, lane.held_cache); },
          [&] {
            lane.push_range(before, 30);
            taken = lane.take();
            EXPECT_GE(taken.size(), 30U) << before << ", step " << step;
            lane.cache.flush();
            lane.push_range(30, 60);
          });
      for (const std::uint32_t number : lane.take()) taken.push_back(number);
      ASSERT_EQ(lane.entries_read, 61U) << before << ", step " << step;
      ASSERT_EQ(std::erase(taken, kHeld), 1U) << before << ", step " << step;
      ASSERT_EQ(taken, numbers_between(0, 60)) << before << ", step " << step;
      ASSERT_EQ(lane.leaked_bytes(), 0U) << before << ", step " << step;
    }
  }
}

TEST_P(LaneOfBlocks, AHeldCompactionHidesNoEntryAndKeepsTheOrder) {
  for (const std::size_t taken_meanwhile : {0U, 3U, 10U}) {
    bool more = true;
    for (std::uint64_t step = 0; more; step += test::rounds(1, 5)) {
      TestLane lane(GetParam());
      lane.push_range(0, 30);
      Numbers expected;
      for (const std::uint32_t number : numbers_between(0, 60)) {
        if (number % 3 == 0 || number >= 30) {
          expected.push_back(number);
        } else {
          lane.stale.insert(number);
        }
      }
      Numbers taken;
      more = hold_at(
          step, [&] { lane.compact_all(lane.held_cache); },
          [&] {
            taken = lane.take(taken_meanwhile);
            EXPECT_EQ(taken.size(), taken_meanwhile) << step;
            lane.compact_all(lane.cache);
            lane.cache.flush();
            lane.push_range(30, 60);
          });
      for (const std::uint32_t number : lane.take()) taken.push_back(number);
      ASSERT_EQ(taken, expected) << taken_meanwhile << ", step " << step;
      ASSERT_EQ(lane.leaked_bytes(), 0U) << taken_meanwhile << ", step " << step;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, LaneOfBlocks, testing::Values(Lane::Blocks::large, Lane::Blocks::fitted),
                         [](const auto& test) {
                           return test.param == Lane::Blocks::large ? "Large" : "Fitted";
                         });

}  // namespace
}  // namespace reconq::detail
