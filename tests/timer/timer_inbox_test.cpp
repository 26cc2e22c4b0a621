#include "timer/timer_inbox.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>
#include <vector>

#include "support/hold.hpp"
#include "support/slabs.hpp"

namespace reconq::detail {
namespace {

struct Inboxes : testing::Test {
  struct Poster {
    explicit Poster(SlabAllocator& allocator) : cache(allocator) {}
    SlabCache cache;
    TimerInbox inbox{cache};
  };
  using Handles = std::vector<Handle>;

  void TearDown() override { seam::fail_allocations(false); }

  bool post(Poster& poster, Handle record) {
    return inboxes.post(poster.inbox, {record, 1, Timer::Kind::deadline, Priority::normal});
  }

  /// Appends what one take returns, and says whether that was anything.
  bool take_some() {
    std::array<Timer, 3> timers;
    const std::size_t count = inboxes.take(timers);
    for (const Timer& timer : std::span(timers).first(count)) taken.push_back(timer.record());
    return count != 0;
  }

  void take_all() {
    while (take_some()) {
    }
  }

  SlabAllocator slabs;
  Poster first{slabs};
  Poster second{slabs};
  TimerInboxes inboxes;
  Handles taken;
};

TEST_F(Inboxes, KeepOneThreadsTimersInOrderAndCountTheBacklog) {
  Handles posted;
  for (Handle record = 0; record < 5'000; ++record) {
    ASSERT_TRUE(post(first, posted.emplace_back(record)));
    if (record % 7 == 0) take_some();
    const auto waiting = static_cast<std::int64_t>(posted.size() - taken.size());
    ASSERT_LT(std::abs(inboxes.backlog() - waiting), std::int64_t{tuning::kInboxBlockTimers});
  }
  take_all();
  EXPECT_EQ(taken, posted);
  EXPECT_EQ(inboxes.backlog(), 0);
}

TEST_F(Inboxes, ALongOneDoesNotHoldUpAnother) {
  for (Handle record = 0; record < 1'000; ++record) post(first, 1);
  take_some();
  post(second, 2);
  taken.clear();
  take_some();
  take_some();
  EXPECT_EQ(std::ranges::count(taken, 2U), 1);
}

TEST_F(Inboxes, OneIsReleasedOnlyWhenEmptyAndThenHoldsNoMemory) {
  post(first, 0);
  const std::size_t mapped = seam::mapped_bytes();
  for (int round = 0; round < 2; ++round) {
    // So many that the inbox's index of blocks outgrows the slabs.
    for (Handle record = 0; record < 3'000; ++record) post(first, record);
    EXPECT_FALSE(first.inbox.release());
    take_all();
    EXPECT_TRUE(first.inbox.release());
    EXPECT_EQ(bytes_in_use(first.cache), 0U);
    EXPECT_EQ(seam::mapped_bytes(), mapped);
  }
  EXPECT_EQ(taken.size(), 6'001U);
}

TEST_F(Inboxes, APostWithNoMemoryFailsAndLosesNoOtherTimer) {
  for (std::uint64_t healthy = 0; healthy < 12; ++healthy) {
    Handles accepted;
    seam::fail_allocations_after(healthy);
    for (Handle record = 0; record < 100; ++record) {
      if (post(first, record)) accepted.push_back(record);
    }
    seam::fail_allocations(false);
    EXPECT_LT(accepted.size(), 100U);
    EXPECT_TRUE(post(first, accepted.emplace_back(100)));
    take_all();
    EXPECT_EQ(std::exchange(taken, {}), accepted) << healthy;
    EXPECT_TRUE(first.inbox.release());
    EXPECT_EQ(bytes_in_use(first.cache), 0U) << healthy;
  }
}

TEST_F(Inboxes, APostAtAnyStepOfATakeIsNotLeftBehind) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    post(first, 1);
    more = hold_at(step, [&] { take_all(); }, [&] { post(first, 2); });
    take_all();
    EXPECT_EQ(std::exchange(taken, {}), (Handles{1, 2})) << step;
  }
}

TEST_F(Inboxes, AHeldPostHoldsUpNoOtherThreadsTimer) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    more = hold_at(
        step, [&] { post(first, 1); },
        [&] {
          post(second, 2);
          take_all();
          EXPECT_EQ(std::ranges::count(taken, 2U), 1) << step;
        });
    take_all();
    std::ranges::sort(taken);
    EXPECT_EQ(std::exchange(taken, {}), (Handles{1, 2})) << step;
  }
}

}  // namespace
}  // namespace reconq::detail
