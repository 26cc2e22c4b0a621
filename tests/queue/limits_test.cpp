// Caps on runs in flight, and the dispatch rate.
#include <algorithm>
#include <cstddef>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

class Limits : public testing::Test {
 protected:
  QueueOptions capped(RunCaps caps) { return {.clock = &clock, .max_running = caps}; }
  QueueOptions paced(DispatchRate rate) { return {.clock = &clock, .dispatch_rate = rate}; }

  static Ints sorted_keys(const Held& held) {
    Ints keys = keys_of(held);
    std::ranges::sort(keys);
    return keys;
  }

  ManualClock clock;
};
using Caps = Limits;
using Rate = Limits;

TEST_F(Caps, EachPriorityHasTheWholeOfItsOwn) {
  Queue<int> queue(capped({.low = 3, .normal = 2, .high = 1}));
  queue.add_many(keys_from(10, 5), kLow);
  queue.add_many(keys_from(20, 5));
  queue.add_many(keys_from(30, 5), kHigh);
  const Held held = hold_all(queue);
  EXPECT_EQ(sorted_keys(held), (Ints{10, 11, 12, 20, 21, 30}));
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 9, .running = 6, .tracked = 15}));
}

TEST_F(Caps, HoldForABatchGet) {
  Queue<int> queue(capped({.normal = 3, .tenant = 2}));
  queue.add_many(keys_from(10, 5), {.tenant = "a"});
  Held held;
  EXPECT_EQ(queue.try_get_many(held, 10), 2U);
  queue.add_many(keys_from(20, 5));
  EXPECT_EQ(queue.get_many(held, 10), 1U);
}

TEST_F(Caps, AKeyThatIsHeldBackStaysReadyAndMergesAdds) {
  Queue<int> queue(capped({.normal = 1}));
  queue.add_many(Ints{1, 2});
  Claim<int> claim = take(queue);
  EXPECT_FALSE(queue.try_get());
  EXPECT_EQ(info(queue, 2).state, KeyPhase::ready);
  EXPECT_EQ(queue.add(2), Added::merged);
  claim.done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Caps, EveryEndOfARunFreesItsSlot) {
  Queue<int> queue(capped({.normal = 1, .tenant = 1}));
  queue.add_many(keys_from(0, 7), {.tenant = "a"});
  take(queue).done();
  take(queue).finish(Result::retry());
  take(queue).finish(Result::give_up());
  take(queue).finish(Result::after(1h).with_priority(Priority::low));
  EXPECT_EQ(take(queue).key(), 4);  // Dropped.
  Claim<int> cancelled = take(queue);
  queue.cancel(5);
  EXPECT_FALSE(queue.try_get());
  cancelled.done();
  EXPECT_EQ(drain(queue), Ints{6});
}

TEST_F(Caps, AFullPriorityHoldsUpNoLowerOneEvenWhenStrict) {
  Queue<int> queue({.clock = &clock, .strict_priority = true, .max_running = {.high = 1}});
  queue.add_many(Ints{1, 2}, kHigh);
  queue.add(3, kLow);
  EXPECT_EQ(keys_of(hold_all(queue)), (Ints{1, 3}));
}

TEST_F(Caps, ARaisedKeyWaitsForTheCapOfItsNewPriority) {
  Queue<int> queue(capped({.high = 1}));
  queue.add(1, kHigh);
  Claim<int> claim = take(queue);
  queue.add(2, kLow);
  queue.add(2, kHigh);
  EXPECT_FALSE(queue.try_get());
  claim.done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Caps, ARaisedKeyEscapesTheCapOfItsOldPriority) {
  Queue<int> queue(capped({.low = 1}));
  queue.add_many(Ints{1, 2, 3}, kLow);
  Held held = hold_all(queue);
  queue.add(3, kNormal);
  EXPECT_EQ(drain(queue), Ints{3});
  held.at(0).done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Caps, ARunStaysCountedWhereItStarted) {
  Queue<int> queue(capped({.low = 1, .high = 1}));
  queue.add_many(Ints{1, 2}, kLow);
  Claim<int> raised = take(queue);
  queue.add(1, kHigh);
  queue.add(3, kHigh);
  const Held high = hold_all(queue);
  EXPECT_EQ(keys_of(high), Ints{3});
  raised.done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Caps, AFullTenantHoldsUpNoOtherAndKeysWithNoneAreExempt) {
  Queue<int> queue(capped({.tenant = 2}));
  queue.add_many(keys_from(10, 4), {.tenant = "a"});
  Held first = hold_all(queue);
  EXPECT_EQ(keys_of(first), (Ints{10, 11}));
  queue.add_many(keys_from(20, 4), {.tenant = "b"});
  queue.add_many(keys_from(0, 4));
  const Held others = hold_all(queue);
  EXPECT_EQ(sorted_keys(others), (Ints{0, 1, 2, 3, 20, 21}));
  first.at(1).done();
  EXPECT_EQ(keys_of(hold_all(queue)), Ints{12});
}

TEST_F(Caps, ATenantsCapOutlastsAnEmptyLineAndCoversEveryPriority) {
  Queue<int> queue(capped({.tenant = 1}));
  queue.add(1, {.priority = Priority::low, .tenant = "a"});
  Claim<int> claim = take(queue);
  queue.cancel(1);
  EXPECT_FALSE(queue.try_get());
  clock.advance(1min);
  queue.add(2, {.priority = Priority::high, .tenant = "a"});
  EXPECT_FALSE(queue.try_get());
  claim.done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Caps, ATenantAtItsCapSharesItsSlotsAmongItsPriorities) {
  for (const bool strict : {false, true}) {
    Queue<int> queue({.clock = &clock, .strict_priority = strict, .max_running = {.tenant = 1}});
    for (const Priority priority : {Priority::low, Priority::normal, Priority::high}) {
      queue.add_many(keys_from(1'000 * static_cast<int>(priority), 300),
                     {.priority = priority, .tenant = "a"});
    }
    Ints counts(3);
    for (int run = 0; run < 210; ++run) {
      Held held = hold_all(queue);
      ASSERT_EQ(held.size(), 1U);
      ++counts.at(static_cast<std::size_t>(held[0].key() / 1'000));
      held[0].done();
    }
    EXPECT_EQ(counts, (strict ? Ints{0, 0, 210} : Ints{10, 40, 160}));
  }
}

TEST_F(Caps, TenantsStillTakeTurnsForASlotThatTheyShare) {
  Queue<int> queue(capped({.normal = 1, .tenant = 1}));
  queue.add_many(Ints{10, 11}, {.tenant = "a"});
  queue.add_many(Ints{20, 21}, {.tenant = "b"});
  queue.add_many(Ints{30, 31}, {.tenant = "c"});
  for (const int key : {10, 20, 30, 11, 21, 31}) {
    Held held = hold_all(queue);
    ASSERT_EQ(keys_of(held), Ints{key});
    held[0].done();
  }
}

TEST_F(Caps, HoldAfterShutdown) {
  Queue<int> queue(capped({.normal = 1}));
  queue.add_many(Ints{1, 2});
  queue.shutdown();
  Claim<int> claim = take(queue);
  EXPECT_FALSE(queue.try_get());
  claim.done();
  EXPECT_EQ(drain(queue), Ints{2});
}

TEST_F(Rate, AKeyThatIsAddedTwiceAsOftenRunsAtTheFullRate) {
  Queue<int> queue(paced({.per_second = 5}));
  std::size_t runs = 0;
  for (int add = 0; add < 600; ++add) {
    queue.add(1);
    runs += drain(queue).size();
    clock.advance(100ms);
  }
  EXPECT_GE(runs, 299U);
  EXPECT_LE(runs, 301U);
}

TEST_F(Rate, StartsKeysEvenlyWithABurstOfOne) {
  Queue<int> queue(paced({.per_second = 5}));
  queue.add_many(keys_from(0, 4));
  EXPECT_EQ(runs_until(queue, clock, 1s), (Times{0, 200, 400, 600}));
}

TEST_F(Rate, MayBeBelowOneASecond) {
  Queue<int> queue(paced({.per_second = 0.5}));
  queue.add_many(keys_from(0, 3));
  EXPECT_EQ(runs_until(queue, clock, 5s), (Times{0, 2'000, 4'000}));
}

TEST_F(Rate, MayBeFinerThanTheTick) {
  Queue<int> queue(paced({.per_second = 2'500, .burst = 10}));
  queue.add_many(keys_from(0, 1'000));
  EXPECT_EQ(runs_until(queue, clock, 100ms).size(), 10U + 250U);
}

TEST_F(Rate, TheBucketBeginsFullAndNeverHoldsMoreThanTheBurst) {
  Queue<int> queue(paced({.per_second = 10, .burst = 3}));
  queue.add_many(keys_from(0, 100));
  EXPECT_EQ(runs_until(queue, clock, 250ms), (Times{0, 0, 0, 100, 200}));
  clock.advance(1h);
  Held held;
  EXPECT_EQ(queue.try_get_many(held, 50), 3U);
  EXPECT_FALSE(queue.try_get());
}

TEST_F(Rate, OnlyTheStartOfARunSpendsAToken) {
  Queue<int> queue({.clock = &clock,
                    .max_running = {.high = 1},
                    .dispatch_rate = {.per_second = 1, .burst = 3}});
  EXPECT_FALSE(queue.try_get());
  queue.add_many(Ints{1, 2, 3, 4}, kLow);
  queue.add_many(Ints{1, 2}, kHigh);
  queue.cancel(3);
  queue.cancel(4);
  Held held = hold_all(queue);
  EXPECT_EQ(keys_of(held), Ints{1});
  EXPECT_FALSE(queue.try_get());
  held.at(0).done();
  queue.add_many(Ints{5, 6});
  EXPECT_EQ(drain(queue), (Ints{2, 5}));
}

TEST_F(Rate, TheNextTokenGoesToAHigherKeyThatArrivedMeanwhile) {
  Queue<int> queue({.clock = &clock, .strict_priority = true, .dispatch_rate = {.per_second = 1}});
  queue.add_many(Ints{1, 2});
  EXPECT_EQ(drain(queue), Ints{1});
  EXPECT_EQ(queue.add(2), Added::merged);
  queue.add(3, kHigh);
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 2, .tracked = 2}));
  clock.advance(1s);
  EXPECT_EQ(drain(queue), Ints{3});
}

TEST_F(Rate, GetsThatItTurnsAwayDoNotDisturbTheOrder) {
  Queue<int> slow(paced({.per_second = 1}));
  Queue<int> fast({.clock = &clock});
  for (Queue<int>* queue : {&slow, &fast}) {
    queue->add_many(keys_from(0, 10), kLow);
    queue->add_many(keys_from(10, 10), {.tenant = "a"});
    queue->add_many(keys_from(20, 10), {.tenant = "b"});
  }
  for (const int key : drain(fast)) {
    ASSERT_EQ(drain(slow), Ints{key});
    clock.advance(1s);
  }
}

TEST_F(Rate, HoldsAfterShutdown) {
  Queue<int> queue(paced({.per_second = 10}));
  queue.add_many(Ints{1, 2, 3});
  queue.shutdown();
  EXPECT_EQ(runs_until(queue, clock, 1s), (Times{0, 100, 200}));
}

}  // namespace
}  // namespace reconq::test
