// What inspect says about a key.
#include <chrono>
#include <optional>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

class Inspect : public testing::Test {
 protected:
  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};

TEST_F(Inspect, ShowsAPendingRetryInFull) {
  clock.advance(1s);
  queue.add(1, {.priority = Priority::low, .tenant = "shop"});
  take(queue).finish(Result::retry());
  clock.advance(5ms);
  take(queue).finish(Result::retry());
  const KeyInfo found = info(queue, 1);
  EXPECT_EQ(found.state, KeyPhase::backing_off);
  EXPECT_FALSE(found.run_again);
  EXPECT_EQ(found.due, moment(1'015ms));
  EXPECT_EQ(found.failures, 2U);
  EXPECT_EQ(found.priority, Priority::low);
  EXPECT_EQ(found.tenant, "shop");
}

TEST_F(Inspect, SaysNothingOfAKeyThatIsNotLive) {
  EXPECT_FALSE(queue.inspect(1));
  queue.add_many(Ints{1, 2});
  queue.cancel(2);
  drain(queue);
  EXPECT_FALSE(queue.inspect(1));
  EXPECT_FALSE(queue.inspect(2));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Inspect, GivesTheFirstStateThatHolds) {
  queue.add_after(1, 1h);
  EXPECT_EQ(info(queue, 1).state, KeyPhase::delayed);
  queue.add(1);
  EXPECT_EQ(info(queue, 1).state, KeyPhase::ready);
  const Claim<int> claim = take(queue);
  EXPECT_EQ(info(queue, 1).state, KeyPhase::running);
  EXPECT_FALSE(info(queue, 1).run_again);
  queue.add(1);
  EXPECT_EQ(info(queue, 1).state, KeyPhase::running);
  EXPECT_TRUE(info(queue, 1).run_again);
  EXPECT_EQ(info(queue, 1).due, moment(1h));
}

TEST_F(Inspect, AKeyWithOnlyAFailureCountIsNotDue) {
  Queue<int> forgetful({.clock = &clock, .forget_after = 1h});
  forgetful.add_rate_limited(1);
  EXPECT_EQ(info(forgetful, 1).state, KeyPhase::backing_off);
  clock.advance(5ms);
  EXPECT_EQ(info(forgetful, 1).due, std::nullopt);
  take(forgetful).done();
  const KeyInfo found = info(forgetful, 1);
  EXPECT_EQ(found.state, KeyPhase::failed);
  EXPECT_EQ(found.due, std::nullopt);
  EXPECT_EQ(found.failures, 1U);
}

TEST_F(Inspect, GivesWhicheverOfTheDebounceAndTheDelayEndsFirst) {
  Queue<int> debounced({.clock = &clock, .debounce = {.quiet = 1s}});
  debounced.add_after(1, 1'500ms);
  debounced.add(1);
  EXPECT_EQ(info(debounced, 1).state, KeyPhase::debouncing);
  EXPECT_EQ(info(debounced, 1).due, moment(1s));
  clock.advance(200ms);
  debounced.add(1);
  EXPECT_EQ(info(debounced, 1).due, moment(1'200ms));
  clock.advance(700ms);
  debounced.add(1);
  EXPECT_EQ(info(debounced, 1).due, moment(1'500ms));
}

TEST_F(Inspect, ADueTimeIsOnTheQueuesClockAndRoundedUpToTheTick) {
  clock.advance(1h);
  Queue<int> later({.clock = &clock});
  later.add_after(1, 1'450us);
  later.add_after(2, std::chrono::hours::max());
  EXPECT_EQ(info(later, 1).due, moment(1h + 1'500us));
  EXPECT_EQ(info(later, 2).due, ManualClock::time_point::max());
}

TEST_F(Inspect, ADueTimeOnTheSteadyClockIsASteadyClockTime) {
  Queue<int> real;
  const auto before = std::chrono::steady_clock::now();
  real.add_after(1, 1h);
  const auto after = std::chrono::steady_clock::now();
  EXPECT_GE(info(real, 1).due, before + 1h);
  EXPECT_LE(info(real, 1).due, after + 1h + 1ms);
}

}  // namespace
}  // namespace reconq::test
