// What an add with AddOptions::resync does.
#include <algorithm>
#include <chrono>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

class ResyncAdd : public testing::Test {
 protected:
  /// As the informer's handlers pass it.
  static constexpr AddOptions kResync{.priority = Priority::low, .resync = true};

  /// Leaves `key` waiting for a poll that is due in an hour.
  void start_polling(int key, const AddOptions& options = {}) {
    queue.add(key, options);
    take(queue).finish(Result::after(1h));
  }

  ManualClock clock;
  // Strict, so that the order of runs shows the priority at which each waited.
  Queue<int> queue{{.clock = &clock, .strict_priority = true}};
};

TEST_F(ResyncAdd, RunsAPollingKeyBehindAnEditAndLeavesItsPriorityAndItsPoll) {
  start_polling(1);
  start_polling(2, kHigh);
  clock.advance(10min);
  EXPECT_EQ(queue.add(1, kResync), Added::queued);
  EXPECT_EQ(queue.add(2, kResync), Added::queued);
  EXPECT_EQ(queue.add(1, kResync), Added::merged);
  EXPECT_EQ(info(queue, 1).priority, Priority::normal);
  queue.add(3);
  EXPECT_EQ(drain(queue), (Ints{3, 1, 2}));

  clock.advance(50min - 1ms);
  queue.add(4, kLow);
  clock.advance(1ms);
  EXPECT_EQ(drain(queue), (Ints{2, 1, 4}));
}

TEST_F(ResyncAdd, AnyOtherAddLiftsTheKeyToItsOwnPriorityAndItRunsOnce) {
  for (const int key : {1, 2, 3, 4}) start_polling(key);
  start_polling(5, kHigh);
  queue.add_many(Ints{1, 2, 3, 4, 5}, kResync);
  EXPECT_EQ(queue.add(4), Added::merged);
  queue.add_many(Ints{3});
  queue.add(2, kLow);
  queue.add(5, kNormal);
  EXPECT_EQ(drain(queue), (Ints{5, 4, 3, 2, 1}));
}

TEST_F(ResyncAdd, TheKeysOwnPollLiftsIt) {
  start_polling(1);
  queue.add(2, kLow);
  queue.add(1, kResync);
  clock.advance(1h);
  EXPECT_EQ(drain(queue), (Ints{1, 2}));
}

TEST_F(ResyncAdd, LowersNoEditThatWaits) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(9, kLow);
  queue.add_many(Ints{1, 2});
  EXPECT_EQ(queue.add_many(Ints{1, 2}, kResync), std::vector(2, Added::merged));
  claim.finish(Result::done());
  EXPECT_EQ(drain(queue), (Ints{2, 1, 9}));
}

TEST_F(ResyncAdd, DuringARunOwesOneMoreAtLowPriority) {
  queue.add(1);
  Claim<int> claim = take(queue);
  EXPECT_EQ(queue.add(1, kResync), Added::queued);
  claim.finish(Result::after(1h));
  queue.add(2);
  EXPECT_EQ(drain(queue), (Ints{2, 1}));
}

TEST_F(ResyncAdd, SetsThePriorityOnlyOfAKeyThatIsNotLive) {
  queue.add(1, kResync);
  queue.add(2, {.resync = true});
  queue.add(1, {.priority = Priority::high, .resync = true});
  EXPECT_EQ(info(queue, 1).priority, Priority::low);
  EXPECT_EQ(info(queue, 2).priority, Priority::normal);
  queue.add(3);
  EXPECT_EQ(drain(queue), (Ints{3, 1, 2}));
}

TEST_F(ResyncAdd, AKeyThatAlwaysFailsRunsAsOftenAsWithoutResyncs) {
  int runs = 0;
  queue.add(1);
  for (auto next_resync = moment(30s); clock.now() < moment(1h);) {
    if (clock.now() == next_resync) {
      queue.add(1, kResync);
      next_resync += 30s;
    }
    for (; queue.size() != 0; ++runs) take(queue).finish(Result::retry());
    clock.advance(std::min(next_resync, info(queue, 1).due.value()) - clock.now());
  }
  EXPECT_EQ(runs, 21);
}

TEST_F(ResyncAdd, MergesIntoTheRetryOfTheRunThatItCameDuring) {
  for (const Priority priority : {Priority::low, Priority::normal}) {
    for (const bool as_in_client_go : {false, true}) {
      queue.add(1, {.priority = priority});
      Claim<int> claim = take(queue);
      queue.add(1, kResync);
      if (as_in_client_go) {
        queue.add_rate_limited(1);
        claim.done();
      } else {
        claim.finish(Result::retry());
      }
      EXPECT_EQ(info(queue, 1).state, KeyPhase::backing_off);
      EXPECT_EQ(info(queue, 1).priority, priority);
      EXPECT_TRUE(fires_after(queue, clock, 5ms));
      EXPECT_EQ(drain(queue), Ints{1});
    }
  }
}

TEST_F(ResyncAdd, IsDebouncedButPutsOffNoEdit) {
  Queue<int> debounced({.clock = &clock, .debounce = {.quiet = 10ms}, .strict_priority = true});
  debounced.add(1, {.resync = true});
  clock.advance(5ms);
  debounced.add(2);
  clock.advance(5ms);
  EXPECT_EQ(debounced.add(2, kResync), Added::merged);
  EXPECT_TRUE(fires_after(debounced, clock, 5ms));
  EXPECT_EQ(drain(debounced), (Ints{2, 1}));
}

TEST_F(ResyncAdd, IsAnOrdinaryAddWithADelayOrAnOptionThatMovesARun) {
  queue.add_after(1, 1s, kResync);
  EXPECT_TRUE(fires_after(queue, clock, 1s));
  EXPECT_EQ(drain(queue), Ints{1});
  for (AddOptions options :
       {AddOptions{.deadline = Deadline::replace}, AddOptions{.reset_backoff = true}, kSupersede}) {
    queue.add_rate_limited(1, kResync);
    EXPECT_EQ(queue.failures(1), 1);
    EXPECT_EQ(queue.size(), 0);
    options.resync = true;
    queue.add(1, options);  // A resync would merge into the retry.
    EXPECT_EQ(queue.size(), 1);
    take(queue).finish(Result::done());
  }
}

}  // namespace
}  // namespace reconq::test
