// A Queue with Driver::caller, on real epoll.
#include <fcntl.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <reconq/queue.hpp>

#include "support/event_loop.hpp"
#include "support/process.hpp"
#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

// On a manual clock no housekeeping wakes the loop, so the descriptor's state is exact.
class QueueFd : public testing::Test {
 protected:
  Queue<int>& make() { return subject.emplace(options); }

  Ints serve() {
    subject->poll(kAmple);
    return drain(*subject);
  }

  bool has_work() { return readable(subject->fd()); }
  testing::AssertionResult rests() {
    return goes_quiet(subject->fd(), [this] { EXPECT_EQ(serve(), Ints{}); });
  }

  ManualClock clock;
  QueueOptions options{.clock = &clock, .driver = Driver::caller};
  std::optional<Queue<int>> subject;
};

TEST_F(QueueFd, IsReadableExactlyWhileAKeyIsReady) {
  Queue<int>& queue = make();
  for (int round = 0; round < 3; ++round) {
    EXPECT_FALSE(has_work());
    queue.add_many(keys_from(0, 2));
    EXPECT_TRUE(has_work());
    queue.poll(kAmple);
    EXPECT_TRUE(has_work());
    EXPECT_EQ(run_next(queue, 1), Ints{0});
    EXPECT_TRUE(has_work());
    EXPECT_EQ(serve(), Ints{1});
  }
}

TEST_F(QueueFd, HearsEachKindOfAddFromAnotherThread) {
  Queue<int>& queue = make();
  for (const AddOptions& add : {AddOptions{}, kLow, kHigh, AddOptions{.tenant = "a"},
                                AddOptions{.resync = true}, AddOptions{.reasons = 1}}) {
    std::jthread([&] { queue.add(1, add); }).join();
    EXPECT_TRUE(has_work());
    EXPECT_EQ(serve(), Ints{1});
    EXPECT_FALSE(has_work());
  }
  std::jthread([&] { queue.restore(2, {}); }).join();
  EXPECT_TRUE(has_work());
}

TEST_F(QueueFd, TryGetManyMakesItQuietToo) {
  Queue<int>& queue = make();
  queue.add_many(keys_from(0, 40));
  queue.poll(kAmple);
  Held held;
  while (queue.try_get_many(held, 7) != 0) {
  }
  EXPECT_EQ(held.size(), 40U);
  EXPECT_FALSE(has_work());
  queue.add(40);
  EXPECT_TRUE(has_work());
}

TEST_F(QueueFd, AnOwedRunWakesTheLoopWhenTheClaimEnds) {
  Queue<int>& queue = make();
  queue.add(1);
  Held held = hold_all(queue);
  queue.add(1);
  EXPECT_TRUE(rests());
  std::jthread([&] { held[0].finish(Result::done()); }).join();
  EXPECT_TRUE(has_work());
  EXPECT_EQ(serve(), Ints{1});
}

TEST_F(QueueFd, DelaysBackoffAndDebounceWakeTheLoopOnlyWhenDue) {
  options.debounce.quiet = 20ms;
  Queue<int>& queue = make();
  queue.add_rate_limited(1);
  queue.add_after(2, 10ms);
  queue.add(3);
  for (const auto& [key, due] : {std::pair(1, 5ms), {2, 10ms}, {3, 20ms}}) {
    clock.advance(moment(due) - clock.now() - 1ms);
    EXPECT_FALSE(has_work());
    clock.advance(1ms);
    EXPECT_TRUE(has_work());
    EXPECT_EQ(serve(), Ints{key});
  }
}

TEST_F(QueueFd, RetryAllWakesTheLoop) {
  make().add_rate_limited(1);
  subject->retry_all();
  EXPECT_TRUE(has_work());
  EXPECT_EQ(serve(), Ints{1});
}

TEST_F(QueueFd, ACancelledKeyDoesNotSpinTheLoop) {
  make().add(1);
  subject->cancel(1);
  EXPECT_TRUE(rests());
}

TEST_F(QueueFd, ACapDoesNotSpinTheLoop) {
  options.max_running = {.low = 1, .tenant = 1};
  Queue<int>& queue = make();
  for (const AddOptions& capped : {kLow, AddOptions{.tenant = "a"}}) {
    queue.add_many(keys_from(0, 2), capped);
    Held held = hold_all(queue);
    ASSERT_EQ(held.size(), 1U);
    EXPECT_TRUE(rests());
    std::jthread([&] { held[0].finish(Result::done()); }).join();
    EXPECT_TRUE(has_work());
    EXPECT_EQ(serve(), Ints{1});
  }
}

TEST_F(QueueFd, TheRateDoesNotSpinTheLoop) {
  options.dispatch_rate.per_second = 1;
  make().add_many(keys_from(0, 3));
  for (int key = 0; key < 3; ++key) {
    EXPECT_TRUE(has_work());
    EXPECT_EQ(serve(), Ints{key});
    clock.advance(999ms);
    EXPECT_FALSE(has_work());
    clock.advance(1ms);
  }
}

TEST_F(QueueFd, AnOutageWakesTheLoopOnlyForItsProbes) {
  Queue<int>& queue = make();
  queue.add_many(keys_from(0, 3));
  take(queue).finish(Result::unavailable());
  EXPECT_TRUE(rests());
  clock.advance(9ms);
  EXPECT_FALSE(has_work());
  clock.advance(1ms);
  EXPECT_TRUE(has_work());
  Held probe = hold_all(queue);
  ASSERT_EQ(probe.size(), 1U);
  EXPECT_TRUE(rests());
  probe[0].finish(Result::done());
  EXPECT_TRUE(has_work());
  EXPECT_EQ(serve().size(), 2U);
}

TEST_F(QueueFd, ShutdownHandsOutReadyKeysAndThenRests) {
  Queue<int>& queue = make();
  queue.add(1);
  queue.add_after(2, 1s);
  queue.shutdown();
  EXPECT_TRUE(has_work());
  EXPECT_EQ(serve(), Ints{1});
  clock.advance(1s);
  EXPECT_TRUE(rests());
}

TEST_F(QueueFd, IsClosedOnExec) { EXPECT_EQ(fcntl(make().fd(), F_GETFD), FD_CLOEXEC); }

TEST(QueueDriver, FdAndPollNeedDriverCaller) {
  Queue<int> queue;
  EXPECT_THROW((void)queue.fd(), std::logic_error);
  EXPECT_THROW(queue.poll(1ms), std::logic_error);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_TRUE(rejects("driver", [] { Queue<int>({.driver = static_cast<Driver>(7)}); }));
}

TEST(QueueDriver, ABlockingGetFiresTimersItself) {
  Queue<int> queue({.driver = Driver::caller});
  queue.add_after(1, 2ms);
  EXPECT_EQ(must(queue.get_for(kPatience)).key(), 1);
}

TEST(QueueDriver, ABlockingGetHearsOfATimerFromAnotherThread) {
  Queue<int> queue({.driver = Driver::caller});
  const std::jthread producer([&] {
    EXPECT_TRUE(others_fall_asleep());
    queue.add_after(1, 2ms);
  });
  EXPECT_EQ(must(queue.get_for(kPatience)).key(), 1);
}

// On the steady clock.
class QueueOnEpoll : public testing::TestWithParam<Trigger> {
 protected:
  /// Runs the loop until `count` keys have run, with the least budget.
  Ints run(Queue<int>& queue, std::size_t count) {
    Ints keys;
    Epoll(queue.fd(), GetParam())
        .run_until([&] { return keys.size() >= count; },
                   [&] {
                     queue.poll(0s);
                     for (const int key : drain(queue)) keys.push_back(key);
                   });
    return keys;
  }
};

INSTANTIATE_TEST_SUITE_P(, QueueOnEpoll, testing::Values(Trigger::level, Trigger::edge),
                         trigger_name);

TEST_P(QueueOnEpoll, ANearTimerOvertakesAFarOneAndIsNotEarly) {
  Queue<int> queue({.driver = Driver::caller});
  queue.add_after(1, 1h);
  queue.poll(kAmple);
  const auto before = std::chrono::steady_clock::now();
  const std::jthread producer([&] { queue.add_after(2, 10ms); });
  EXPECT_EQ(run(queue, 1), Ints{2});
  EXPECT_GE(std::chrono::steady_clock::now() - before, 10ms);
}

TEST_P(QueueOnEpoll, TimersThatOnePollLeavesWakeTheLoopAgain) {
  Queue<int> queue({.driver = Driver::caller});
  for (int key = 0; key < 3000; ++key) queue.add_after(key, 2ms);
  EXPECT_EQ(run(queue, 3000).size(), 3000U);
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_P(QueueOnEpoll, TheRateWakesTheLoopForEachKey) {
  Queue<int> queue({.dispatch_rate = {.per_second = 500}, .driver = Driver::caller});
  queue.add_many(keys_from(0, 10));
  EXPECT_EQ(run(queue, 10), keys_from(0, 10));
}

// Each producer waits for its key to run, so that no later add can hide a lost wake-up.
TEST_P(QueueOnEpoll, NoWakeUpIsLostToRacingProducers) {
  constexpr int kAdds = rounds(1000, 200);
  Queue<int> queue({.tick = 100us, .driver = Driver::caller});
  const auto produce = [&](const std::stop_token& stop, int first) {
    for (int key = first; key < first + kAdds; ++key) {
      queue.add_after(key, key % 8 == 0 ? 50us : 0us);
      while (queue.inspect(key) && !stop.stop_requested()) std::this_thread::yield();
    }
  };
  const std::jthread one(produce, 0);
  const std::jthread other(produce, kAdds);
  EXPECT_EQ(run(queue, std::size_t{2} * kAdds).size(), std::size_t{2} * kAdds);
}

}  // namespace
}  // namespace reconq::test
