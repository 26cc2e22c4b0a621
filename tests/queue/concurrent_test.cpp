// The queue under several threads: wake-ups, fairness, shutdown and what an add publishes.
#include <array>
#include <barrier>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <memory>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using Threads = std::vector<std::jthread>;

Threads spawn(int count, const std::function<void(int)>& body) {
  Threads threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
  return threads;
}

TEST(Waiting, GetNeverSleepsThroughAKey) {
  for (const auto spin : {0us, 20us}) {
    ManualClock clock;  // No housekeeping thread, so nothing can make up for a lost wake-up.
    Queue<int> ping({.clock = &clock, .spin = spin});
    Queue<int> pong({.clock = &clock, .spin = spin});
    const Threads echoes = spawn(3, [&](int) {
      while (auto claim = ping.get()) {
        pong.add(claim->key());
        claim->done();
      }
    });
    for (int round = 0; round < rounds(10'000, 1'000); ++round) {
      ping.add(round % 3);
      auto claim = pong.get_for(kPatience);
      EXPECT_TRUE(claim && claim->key() == round % 3) << "round " << round;
      if (!claim) break;
      claim->done();
    }
    ping.shutdown();
  }
}

TEST(Waiting, ABatchOrATickWakesAsManyConsumersAsItHasKeys) {
  const Ints keys{0, 1, 2, 3, 4, 5};
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  const int total = rounds(500, 100);
  std::barrier all_hold_one(std::ssize(keys) + 1);
  const Threads consumers = spawn(static_cast<int>(keys.size()), [&](int) {
    for (int round = 0; round < total; ++round) {
      must(queue.get_for(kPatience)).done();
      all_hold_one.arrive_and_wait();
    }
  });
  for (int round = 0; round < total; ++round) {
    if (round % 2 == 0) {
      queue.add_many(keys);
    } else {
      for (const int key : keys) queue.add_after(key, 1ms);
      clock.advance(1ms);
    }
    all_hold_one.arrive_and_wait();
    EXPECT_EQ(gauges(queue), Gauges{});
  }
}

TEST(Waiting, AStoppedConsumerLeavesItsWakeUpToAnother) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int round = 0; round < rounds(1'000, 100); ++round) {
    std::latch started(2);
    std::jthread stopped([&](const std::stop_token& stop) {
      started.count_down();
      // If it gets the key after all, it hands it back.
      if (auto claim = queue.get(stop)) claim->finish(Result::after(0s));
    });
    const std::jthread patient([&] {
      started.count_down();
      must(queue.get_for(kPatience)).done();
    });
    started.wait();
    queue.add(1);
    stopped.request_stop();
  }
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(Waiting, StopAndShutdownEndEveryKindOfGet) {
  for (int round = 0; round < 100; ++round) {
    Queue<int> queue({.spin = round % 4 < 2 ? 0h : 1h});
    const std::stop_source stop;
    std::latch started(3);
    const Threads consumers = spawn(3, [&](int index) {
      std::vector<Claim<int>> claims;
      started.count_down();
      if (index == 0) {
        EXPECT_FALSE(queue.get(stop.get_token()));
      } else if (index == 1) {
        EXPECT_FALSE(queue.get_for(1h, stop.get_token()));
      } else {
        EXPECT_EQ(queue.get_many(claims, 8, stop.get_token()), 0U);
      }
    });
    started.wait();
    if (round % 2 == 0) {
      stop.request_stop();
    } else {
      queue.shutdown();
    }
  }
}

TEST(Racing, ShutdownAtARandomMomentStrandsNoThreadAndNoKey) {
  std::seed_seq seed{9};
  std::mt19937 random(seed);
  for (int round = 0; round < rounds(10'000, 300); ++round) {
    Queue<int> queue;
    const int last = static_cast<int>(random() % 60);
    Counter calls;
    Counter accepted;
    Counter runs;
    spawn(4, [&](int index) {
      if (index % 2 == 0) {
        while (auto claim = queue.get()) {
          runs.bump();
          claim->done();
        }
        return;
      }
      // Both producers may shut down, while the other is in the middle of an add.
      for (int key = index; queue.add(key) == Added::queued; key += 4) {
        accepted.bump();
        if (calls.bump() > last) queue.shutdown();
      }
    }).clear();
    ASSERT_EQ(runs.value(), accepted.value()) << "round " << round;
    ASSERT_EQ(gauges(queue), Gauges{}) << "round " << round;
  }
}

TEST(Racing, ExactlyOneAddOfANewKeyIsQueued) {
  const int keys = rounds(50'000, 3'000);
  Queue<int> queue;
  Counter queued;
  spawn(4, [&](int) {
    for (int key = 0; key < keys; ++key) {
      if (queue.add(key) == Added::queued) queued.bump();
    }
  }).clear();
  EXPECT_EQ(queued.value(), keys);
  EXPECT_EQ(std::ssize(drain(queue)), keys);
}

TEST(Racing, NoFailureGoesUncountedAndNoTokenIsSpentTwice) {
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::token_bucket(1, 100), .clock = &clock});
  spawn(4, [&](int index) {
    for (int i = 0; i < 1'000; ++i) queue.add_rate_limited((index * 1'000) + i);
  }).clear();
  EXPECT_EQ(queue.size(), 100U);
  clock.advance(1'000s);
  EXPECT_EQ(queue.size(), 1'100U);

  spawn(4, [&](int) {
    for (int i = 0; i < 1'000; ++i) queue.add_rate_limited(-1);
  }).clear();
  EXPECT_EQ(queue.failures(-1), 4'000U);
}

TEST(Racing, MaxKeysOvershootsByNoMoreThanTheConcurrentAdds) {
  for (int round = 0; round < rounds(100, 10); ++round) {
    Queue<int> queue({.max_keys = 500});
    spawn(4, [&](int index) {
      for (int i = 0; i < 500; ++i) queue.add((index * 500) + i);
    }).clear();
    ASSERT_GE(queue.size(), 500U);
    ASSERT_LE(queue.size(), 504U);
  }
}

TEST(Fairness, ABusyProducerDoesNotStarveAnother) {
  constexpr int kRare = -1;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  int next = 0;
  while (next < 10'000) queue.add(next++);
  for (int round = 0; round < rounds(8, 2); ++round) {
    std::jthread([&] { queue.add(kRare); }).join();
    const int first_later = next;
    int overtakers = 0;
    for (int key = 0; key != kRare;) {
      Claim<int> claim = take(queue);
      key = claim.key();
      claim.done();
      if (key != kRare) queue.add(next++);
      if (key >= first_later) ++overtakers;
      ASSERT_LE(overtakers, 1'024);
    }
  }
}

TEST(Fairness, EachProducersKeysKeepTheirOrder) {
  constexpr int kProducers = 12;
  const int each = rounds(20'000, 1'000);
  Queue<int> queue;
  const Threads producers = spawn(kProducers, [&](int index) {
    for (int i = 0; i < each; ++i) queue.add((index * each) + i);
  });
  std::array<int, kProducers> taken{};
  for (int i = 0; i < kProducers * each; ++i) {
    Claim<int> claim = must(queue.get_for(kPatience));
    ASSERT_EQ(claim.key() % each, taken.at(static_cast<std::size_t>(claim.key() / each))++);
    claim.done();
  }
}

TEST(ThreadLifetime, AThreadOutlivesTheQueuesItUsed) {
  std::unique_ptr<Queue<int>> queue;
  std::barrier turn(2);
  const std::jthread user([&] {
    for (int round = 0; round < 20; ++round) {
      turn.arrive_and_wait();
      queue->add(round);
      EXPECT_EQ(drain(*queue), (Ints{round}));
      turn.arrive_and_wait();
    }
    turn.arrive_and_wait();
  });
  for (int round = 0; round < 20; ++round) {
    queue = std::make_unique<Queue<int>>();  // Likely where the last one was.
    turn.arrive_and_wait();
    turn.arrive_and_wait();
    queue.reset();
  }
  turn.arrive_and_wait();
}

TEST(ThreadLifetime, AThreadMayAddWhileItExits) {
  struct AddsOnExit {
    Queue<int>* queue = nullptr;
    ~AddsOnExit() { queue->add(2); }
  };
  Queue<int> queue;
  std::jthread([&] {
    // Made before the thread's first call, so destroyed after whatever that call set up.
    thread_local const AddsOnExit last_words{&queue};
    queue.add(1);
  }).join();
  EXPECT_EQ(drain(queue), (Ints{1, 2}));
}

// In these tests only the queue orders the plain accesses, so TSan reports any edge that it lacks.
class Publication : public testing::Test {
 protected:
  // TSan remembers only a few accesses to each 8 bytes, so a neighbour's could push ours out.
  using Plain = std::int64_t;

  /// Another thread writes and then calls `add`; this one then calls `between`, runs the key and
  /// reads.
  void expect_published(
      const std::function<Added()>& add, Added answer,
      const std::function<void()>& between = [] {}) {
    Plain plain = 0;
    UnorderedSignal added;
    const std::jthread producer([&] {
      queue.forget(0);  // A thread's first call makes its context, which would order the threads.
      plain = 42;
      const Added actual = add();
      added.raise();
      EXPECT_EQ(actual, answer);
    });
    added.await();
    between();
    Claim<int> claim = must(queue.get_for(kPatience));
    EXPECT_EQ(plain, 42);
    claim.finish(Result::done());
  }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};

TEST_F(Publication, ByAQueuedAdd) {
  expect_published([&] { return queue.add(1); }, Added::queued);
}

TEST_F(Publication, ByAMergedAdd) {
  queue.add(1);
  expect_published([&] { return queue.add(1); }, Added::merged);
  queue.add(1);
  expect_published([&] { return queue.add_many(Ints{1})[0]; }, Added::merged);
}

TEST_F(Publication, ByAnAddDuringARun) {
  for (const Added answer : {Added::queued, Added::merged}) {
    queue.add(1);
    Claim<int> claim = take(queue);
    if (answer == Added::merged) queue.add(1);
    expect_published([&] { return queue.add(1); }, answer, [&] { claim.done(); });
  }
}

TEST_F(Publication, ByADelayedAddEvenIfItsDeadlineLoses) {
  const auto advance = [&] { clock.advance(1s); };
  expect_published([&] { return queue.add_after(1, 1s); }, Added::queued, advance);
  queue.add_after(1, 1s);
  expect_published([&] { return queue.add_after(1, 1h); }, Added::merged, advance);
  queue.add_after(1, 1ms);
  expect_published([&] { return queue.add_rate_limited(1); }, Added::merged, advance);
}

TEST_F(Publication, ByOneRunToTheNextEvenIfTheKeyWasEvictedBetween) {
  for (const bool evict : {false, true}) {
    Plain plain = 0;
    UnorderedSignal ended;
    UnorderedSignal swept;
    const std::jthread first([&] {
      queue.add(1);
      Claim<int> claim = take(queue);
      plain = 42;
      claim.finish(Result::done());
      ended.raise();
    });
    const std::jthread sweeper([&] {
      ended.await();
      if (evict) clock.advance(1min);
      swept.raise();
    });
    swept.await();
    queue.add(1);
    Claim<int> claim = take(queue);
    EXPECT_EQ(plain, 42);
    claim.done();
  }
}

}  // namespace
}  // namespace reconq::test
