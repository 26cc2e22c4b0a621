// The order in which priorities are served, and what changes a key's priority.
#include <algorithm>
#include <array>
#include <cstddef>
#include <random>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

/// How many low, normal and high keys there are, where a key's thousands give its priority.
Ints count_by_priority(const Ints& keys) {
  Ints counts(3);
  for (const int key : keys) ++counts.at(static_cast<std::size_t>(key / 1'000));
  return counts;
}

class Priorities : public testing::Test {
 protected:
  static void fill(Queue<int>& subject, int each) {
    subject.add_many(keys_from(0, each), kLow);
    subject.add_many(keys_from(1'000, each));
    subject.add_many(keys_from(2'000, each), kHigh);
  }

  [[nodiscard]] Priority priority_of(int key) const { return info(queue, key).priority; }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
  Queue<int> strict{{.clock = &clock, .strict_priority = true}};
};

TEST_F(Priorities, KeysThatRequeueForEverDoNotStarveLowOnes) {
  queue.add_many(keys_from(0, 100));
  queue.add_many(Ints{-1, -2, -3}, kLow);
  Ints low;
  for (int dispatch = 0; dispatch < 15; ++dispatch) {
    Claim<int> claim = take(queue);
    if (claim.key() < 0) low.push_back(claim.key());
    claim.finish(claim.key() < 0 ? Result::done() : Result::after(0s));
  }
  EXPECT_EQ(low, (Ints{-1, -2, -3}));
}

TEST_F(Priorities, AreServedOneToFourToSixteen) {
  fill(queue, 200);
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(count_by_priority(run_next(queue, 21)), (Ints{1, 4, 16})) << "round " << round;
  }
}

TEST_F(Priorities, AreServedTheHighestFirst) {
  fill(queue, 1);
  EXPECT_EQ(drain(queue), (Ints{2'000, 1'000, 0}));
}

TEST_F(Priorities, ABatchGetTakesKeysInTheSameOrderAsSingleGets) {
  Queue<int> batched({.clock = &clock});
  fill(queue, 100);
  fill(batched, 100);
  Held held;
  while (batched.try_get_many(held, 50) != 0) continue;
  EXPECT_EQ(keys_of(held), drain(queue));
}

TEST_F(Priorities, BoundTheWaitOfLowerOnesHoweverKeysArrive) {
  std::seed_seq seed{17};
  std::mt19937 random(seed);
  std::array<int, 3> waiting{};
  int high_before_normal = 0;
  int others_before_low = 0;
  int fresh = 0;
  for (int step = 0; step < 20'000; ++step) {
    if (random() % 2 == 0 || queue.size() == 0) {
      // The mix shifts, so that each priority runs dry and comes back many times.
      const std::size_t level = random() % 4 == 0 ? random() % 3 : std::size_t(step / 100 % 3);
      queue.add((3 * ++fresh) + static_cast<int>(level), {.priority = Priority(level)});
      ++waiting.at(level);
      continue;
    }
    const int level = run_next(queue, 1).front() % 3;
    if (level == 1) high_before_normal = 0;
    if (level == 2 && waiting[1] > 0) ++high_before_normal;
    others_before_low = level == 0 || waiting[0] == 0 ? 0 : others_before_low + 1;
    --waiting.at(static_cast<std::size_t>(level));
    ASSERT_LE(high_before_normal, 4) << "step " << step;
    ASSERT_LE(others_before_low, 40) << "step " << step;
  }
}

TEST_F(Priorities, WithNoHighKeyAtMostFourOthersStartBetweenTwoLowOnes) {
  queue.add_many(keys_from(0, 20), kLow);
  queue.add_many(keys_from(1'000, 100));
  int others = 0;
  for (const int key : run_next(queue, 100)) {
    others = key < 1'000 ? 0 : others + 1;
    ASSERT_LE(others, 4);
  }
}

TEST_F(Priorities, WhenStrictAKeyStartsOnlyIfNoHigherOneCan) {
  fill(strict, 100);
  EXPECT_EQ(run_next(strict, 100), keys_from(2'000, 100));
  EXPECT_EQ(run_next(strict, 50), keys_from(1'000, 50));
  strict.add(2'000, kHigh);
  EXPECT_EQ(run_next(strict, 1), Ints{2'000});
  EXPECT_EQ(run_next(strict, 50), keys_from(1'050, 50));
  EXPECT_EQ(drain(strict), keys_from(0, 100));
}

TEST_F(Priorities, AHighKeyWhoseDelayExpiresRunsWithinTwoDispatches) {
  queue.add_many(keys_from(0, 1'000), kLow);
  for (int lead = 0; lead < 25; ++lead) {
    queue.add_after(-1, 1s, kHigh);
    run_next(queue, lead);
    clock.advance(1s);
    ASSERT_EQ(std::ranges::count(run_next(queue, 2), -1), 1) << "after " << lead << " low keys";
  }
}

TEST_F(Priorities, ARaisedKeyRunsOnceBehindThoseAlreadyAtItsNewPriority) {
  queue.add_many(Ints{1, 2}, kLow);
  queue.add_many(Ints{3, 4}, kHigh);
  EXPECT_EQ(queue.add(2, kHigh), Added::merged);
  queue.add(5, kHigh);
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 5, .tracked = 5}));
  EXPECT_EQ(drain(queue), (Ints{3, 4, 2, 5, 1}));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Priorities, AKeyThatIsRaisedTwiceRunsOnce) {
  queue.add_many(Ints{1, 2}, kLow);
  queue.add(2, kNormal);
  queue.add(2, kHigh);
  EXPECT_EQ(drain(queue), (Ints{2, 1}));
}

TEST_F(Priorities, AnAddNeverLowersAKeyOrMovesItInLine) {
  strict.add_many(Ints{1, 2, 3, 4}, kHigh);
  strict.add(1, kLow);
  strict.add(2);
  strict.add(3, kHigh);
  EXPECT_EQ(drain(strict), (Ints{1, 2, 3, 4}));
}

TEST_F(Priorities, OnlyAnAddThatNamesNormalLiftsALowKey) {
  queue.add(1, kLow);
  queue.add(1);
  EXPECT_EQ(priority_of(1), Priority::low);
  queue.add(1, kNormal);
  EXPECT_EQ(priority_of(1), Priority::normal);
}

TEST_F(Priorities, ADelayedAddRaisesAReadyKey) {
  strict.add_many(Ints{1, 2, 3});
  strict.add_after(3, 1h, kHigh);
  strict.add_rate_limited(2, kHigh);
  EXPECT_EQ(drain(strict), (Ints{3, 2, 1}));
}

TEST_F(Priorities, AnAddRaisesADelayedKeyAndAnOwedRun) {
  strict.add(3, kLow);
  Claim<int> claim = take(strict);
  strict.add(1);
  strict.add_after(2, 1s, kLow);
  strict.add_after(2, 1h, kHigh);
  strict.add(3, kHigh);
  clock.advance(1s);
  claim.finish(Result::done());
  EXPECT_EQ(drain(strict), (Ints{2, 3, 1}));
}

TEST_F(Priorities, RetriesDelaysAndOwedRunsKeepALowKeyLow) {
  strict.add_many(Ints{1, 2, 3, 4}, kLow);
  Held held = hold_all(strict);
  strict.add(1);
  held.at(0).finish(Result::done());
  held.at(1).finish(Result::after(0s));
  held.at(2).finish(Result::retry());
  held.at(3).finish(Result::after(1s));
  clock.advance(1s);
  strict.add(5);
  EXPECT_EQ(drain(strict), (Ints{5, 1, 2, 3, 4}));
}

TEST_F(Priorities, AKeyThatStopsBeingLiveStartsAfresh) {
  queue.add_many(Ints{1, 2}, kHigh);
  queue.cancel(2);
  EXPECT_EQ(drain(queue), Ints{1});
  queue.add(1);
  queue.add(2, kLow);
  EXPECT_EQ(priority_of(1), Priority::normal);
  EXPECT_EQ(priority_of(2), Priority::low);
}

TEST_F(Priorities, AKeyThatIsCancelledAndAddedLowerLosesItsPlace) {
  strict.add_many(Ints{1, 2}, kHigh);
  strict.add(3);
  strict.cancel(1);
  strict.add(1, kLow);
  EXPECT_EQ(drain(strict), (Ints{2, 3, 1}));
}

TEST_F(Priorities, AResultSetsItUpOrDown) {
  strict.add_many(Ints{1, 2});
  Held held = hold_all(strict);
  held.at(0).finish(Result::after(0s).with_priority(Priority::low));
  strict.add(3);
  held.at(1).finish(Result::retry().with_priority(Priority::high));
  clock.advance(5ms);
  EXPECT_EQ(drain(strict), (Ints{2, 3, 1}));
}

TEST_F(Priorities, AResultDoesNotLowerAnAddThatWaitsForItsRun) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1);
  claim.finish(Result::done().with_priority(Priority::low));
  EXPECT_EQ(priority_of(1), Priority::normal);

  claim = take(queue);
  queue.add(1);
  claim.finish(Result::done().with_priority(Priority::high));
  EXPECT_EQ(priority_of(1), Priority::high);
}

TEST_F(Priorities, AResultDoesNotLowerAnAddThatWaitsForItsDebounce) {
  Queue<int> debounced({.clock = &clock, .debounce = {.quiet = 1s}});
  debounced.add(1);
  clock.advance(1s);
  Claim<int> claim = take(debounced);
  debounced.add(1, kHigh);
  claim.finish(Result::after(1h).with_priority(Priority::low));
  EXPECT_EQ(info(debounced, 1).priority, Priority::high);
}

}  // namespace
}  // namespace reconq::test
