// The housekeeping thread's turns, taken one at a time. The clock stands still, so the queue's own
// Timers does nothing.
#include "queue/timers.hpp"

#include <gtest/gtest.h>

#include <chrono>

#include <reconq/detail/access.hpp>
#include <reconq/queue.hpp>

#include "queue/engine.hpp"
#include "support/helpers.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

struct TimerTurns : testing::Test {
  void turn_until_done(Tick now) {
    while (timers.turn(now, false)) {
    }
  }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock, .tick = 1ms}};
  Timers timers{Access::core(queue).engine()};
};

TEST_F(TimerTurns, AHighTimerFiresInTheFirstThoughAHerdOfLowOnesIsDueBeforeIt) {
  constexpr int kLow = 5'000;
  for (int key = 0; key < kLow; ++key) queue.add_after(key, 10ms, {Priority::low});
  queue.add_after(kLow, 12ms, {Priority::high});
  turn_until_done(9);
  EXPECT_TRUE(timers.turn(12, false));
  EXPECT_LE(queue.size(), 1 + WheelHost::kChunkTimers);
  EXPECT_EQ(test::take(queue).key(), kLow);
}

TEST_F(TimerTurns, ATimerFiresOnTimeDuringARefillAndOnlyOnce) {
  constexpr int kKeys = 2'000;
  for (int key = 0; key < kKeys; ++key) queue.add_after(key, key % 200 == 0 ? 10ms : 20ms);
  turn_until_done(0);
  timers.refill();
  for (int turn = 0; turn < 3; ++turn) timers.turn(10, false);
  EXPECT_TRUE(timers.refilling());
  EXPECT_EQ(test::drain(queue).size(), 10U);
  turn_until_done(19);
  EXPECT_EQ(queue.size(), 0U);
  turn_until_done(20);
  EXPECT_EQ(test::drain(queue).size(), kKeys - 10U);
  EXPECT_EQ(timers.next_work(), kNever);
}

}  // namespace
}  // namespace reconq::detail
