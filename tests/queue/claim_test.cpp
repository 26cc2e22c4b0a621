// The life of claims and of the keys behind them, and user code that throws.
#include <cstddef>
#include <latch>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "support/helpers.hpp"
#include "support/keys.hpp"

namespace reconq::test {
namespace {

using Fault = TrackedKey::Fault;

class Claims : public testing::Test {
 protected:
  Claim<int> claim_of(int key) {
    queue.add(key);
    return take(queue);
  }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};

TEST_F(Claims, EndingTwiceChangesNothing) {
  Claim<int> first = claim_of(1);
  first.done();
  Claim<int> second = claim_of(1);
  first.done();
  first.finish(Result::retry());
  EXPECT_EQ(gauges(queue), (Gauges{.running = 1, .tracked = 1}));
  second.finish(Result::done());
  second.finish(Result::after(0s));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Claims, EndingAMovedFromOneChangesNothing) {
  std::vector<Claim<int>> claims;
  claims.push_back(claim_of(1));
  Claim<int> moved = std::move(claims[0]);
  claims[0].finish(Result::retry());
  claims.clear();
  EXPECT_EQ(gauges(queue), (Gauges{.running = 1, .tracked = 1}));
  moved.done();
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Claims, ADroppedOneIsARetry) {
  claim_of(1);
  EXPECT_EQ(queue.failures(1), 1U);
  EXPECT_TRUE(fires_after(queue, clock, 5ms));
}

TEST_F(Claims, AssigningOverAnOpenOneRetriesIt) {
  Claim<int> claim = claim_of(1);
  claim = claim_of(2);
  Claim<int>& same = claim;
  claim = std::move(same);
  EXPECT_EQ(claim.key(), 2);
  EXPECT_EQ(queue.failures(1), 1U);
  EXPECT_EQ(gauges(queue), (Gauges{.delayed = 1, .running = 1, .tracked = 2}));
}

TEST_F(Claims, KeyStaysValidAcrossMovesCancelAndChurn) {
  Queue<std::string> strings({.clock = &clock});
  strings.add("short");
  std::vector<Claim<std::string>> texts;
  std::vector<Claim<int>> numbers;
  texts.push_back(take(strings));
  numbers.push_back(claim_of(-42));
  const std::string_view text = texts[0].key();
  const int* const number = &numbers[0].key();

  strings.add("short");
  queue.add_after(-42, 1s);
  strings.cancel("short");
  queue.cancel(-42);
  for (int key = 0; key < 3'000; ++key) {
    strings.add(std::to_string(key));
    texts.push_back(take(strings));
    texts.back().done();
    numbers.push_back(claim_of(key));
    numbers.back().done();
    if (key % 500 == 0) clock.advance(2s);
  }
  EXPECT_EQ(text, "short");
  EXPECT_EQ(*number, -42);
  EXPECT_EQ(&numbers[0].key(), number);
}

TEST_F(Claims, EndOnAnotherThread) {
  std::jthread([claim = claim_of(1)]() mutable { claim.finish(Result::after(7ms)); }).join();
  EXPECT_TRUE(fires_after(queue, clock, 7ms));
}

std::vector<Claim<TrackedKey>> open_claims(Queue<TrackedKey>& queue, int count) {
  std::vector<Claim<TrackedKey>> claims;
  for (int id = 0; id < count; ++id) {
    queue.add(TrackedKey(id));
    claims.push_back(take(queue));
  }
  // Some are owed a run and some have a delay, so that ending them has work to do.
  for (int id = 0; id < count; id += 2) queue.add(TrackedKey(id));
  for (int id = 0; id < count; id += 3) queue.add_after(TrackedKey(id), 1h);
  return claims;
}

void end_somehow(Claim<TrackedKey> claim, int id) {
  EXPECT_EQ(claim.key().id(), id);
  if (id % 5 == 0) claim.done();
  if (id % 5 == 1) claim.finish(Result::done());
  if (id % 5 == 2) claim.finish(Result::after(0s));
  if (id % 5 == 3) claim.finish(Result::after(1ms).not_before(2h));
}

TEST(ClaimLifetime, OutlivesItsQueueAndItsClock) {
  for (const bool manual : {false, true}) {
    std::vector<Claim<TrackedKey>> claims;
    {
      const auto clock = std::make_unique<ManualClock>();
      Queue<TrackedKey> queue({.clock = manual ? clock.get() : nullptr});
      claims = open_claims(queue, 30);
    }
    int id = 0;
    for (Claim<TrackedKey>& claim : claims) end_somehow(std::move(claim), id++);
    EXPECT_EQ(TrackedKey::alive(), 0);
  }
}

TEST(ClaimLifetime, EndsWhileItsQueueIsDestroyed) {
  constexpr int kThreads = 3;
  constexpr int kClaims = 30;
  ManualClock clock;
  for (int round = 0; round < rounds(1'000, 100); ++round) {
    auto queue = std::make_unique<Queue<TrackedKey>>(
        QueueOptions{.clock = round % 2 == 0 ? &clock : nullptr});
    std::vector<Claim<TrackedKey>> claims = open_claims(*queue, kClaims);
    std::latch start(kThreads + 1);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int first = 0; first < kThreads; ++first) {
      threads.emplace_back([&, first] {
        start.arrive_and_wait();
        for (int id = first; id < kClaims; id += kThreads) {
          end_somehow(std::move(claims[static_cast<std::size_t>(id)]), id);
        }
        clock.advance(1s);
      });
    }
    start.arrive_and_wait();
    queue.reset();
    threads.clear();
    ASSERT_EQ(TrackedKey::alive(), 0) << "round " << round;
  }
}

class UserKeys : public testing::Test {
 protected:
  void TearDown() override {
    TrackedKey::arm(Fault::none);
    queue.reset();
    EXPECT_EQ(TrackedKey::alive(), 0) << "constructions and destructions differ";
  }

  Ints drain_ids() {
    Ints ids;
    for (const TrackedKey& key : drain(*queue)) ids.push_back(key.id());
    return ids;
  }

  ManualClock clock;
  std::unique_ptr<Queue<TrackedKey>> queue =
      std::make_unique<Queue<TrackedKey>>(QueueOptions{.max_keys = 2'000, .clock = &clock});
};

TEST_F(UserKeys, AreDestroyedSoonAfterTheyStopBeingLive) {
  for (int id = 0; id < 1'500; ++id) queue->add_after(TrackedKey(id), id % 2 * 1h);
  for (int id = 0; id < 1'000; ++id) queue->cancel(TrackedKey(id));
  EXPECT_EQ(drain_ids().size(), 250U);
  clock.advance(1s);
  EXPECT_EQ(TrackedKey::alive(), 250);
}

TEST_F(UserKeys, AreDestroyedWithTheQueueInEveryState) {
  for (int id = 0; id < 1'000; ++id) queue->add_rate_limited(TrackedKey(id));
  clock.advance(5ms);
  for (int i = 0; i < 200; ++i) {
    take(*queue).done();
    take(*queue).finish(Result::done());
    take(*queue).finish(Result::retry());
  }
  EXPECT_GE(TrackedKey::alive(), 800);
  queue.reset();
  EXPECT_EQ(TrackedKey::alive(), 0);
}

TEST_F(UserKeys, ACopyThatThrowsHasNoEffect) {
  TrackedKey::arm(Fault::copy);
  // More often than max_keys, which would fill up if a failed add kept its place.
  for (int id = 0; id < 700; ++id) {
    EXPECT_THROW(queue->add(TrackedKey(id)), TrackedKey::Error);
    EXPECT_THROW(queue->add_after(TrackedKey(id), 1s), TrackedKey::Error);
    EXPECT_THROW(queue->add_rate_limited(TrackedKey(id)), TrackedKey::Error);
  }
  TrackedKey::arm(Fault::none);
  EXPECT_EQ(gauges(*queue), Gauges{});
  EXPECT_EQ(queue->stats().queued + queue->stats().retries, 0U);
  EXPECT_EQ(queue->add(TrackedKey(1)), Added::queued);
  clock.advance(1h);
  EXPECT_EQ(drain_ids(), Ints{1});
}

TEST_F(UserKeys, AHashOrEqualityThatThrowsHasNoEffect) {
  const TrackedKey key(1);
  queue->add_rate_limited(key);
  for (const Fault fault : {Fault::hash, Fault::equal}) {
    TrackedKey::arm(fault);
    EXPECT_THROW(queue->add(key), TrackedKey::Error);
    EXPECT_THROW(queue->add_after(key, 1ms), TrackedKey::Error);
    EXPECT_THROW(queue->add_rate_limited(key), TrackedKey::Error);
    EXPECT_THROW(queue->forget(key), TrackedKey::Error);
    EXPECT_THROW(queue->cancel(key), TrackedKey::Error);
    EXPECT_THROW(static_cast<void>(queue->failures(key)), TrackedKey::Error);
    TrackedKey::arm(Fault::none);
    clock.advance(1ms);
    EXPECT_EQ(queue->failures(key), 1U);
    EXPECT_EQ(gauges(*queue), (Gauges{.delayed = 1, .tracked = 1}));
  }
  clock.advance(3ms);
  EXPECT_EQ(drain_ids(), Ints{1});
}

TEST_F(UserKeys, TimersAndClaimsLoseNoKeyToCodeThatThrows) {
  for (const Fault fault : {Fault::copy, Fault::hash, Fault::equal}) {
    for (int id = 0; id < 500; ++id) queue->add_after(TrackedKey(id), 1s);
    TrackedKey::arm(fault);
    for (const Result& result : {Result::retry(), Result::done()}) {
      clock.advance(1s);
      for (int i = 0; i < 500; ++i) take(*queue).finish(result);
    }
    clock.advance(1s);
    TrackedKey::arm(Fault::none);
    EXPECT_EQ(gauges(*queue), Gauges{});
  }
}

TEST_F(UserKeys, ABatchThatThrowsHasAddedJustTheKeysItAnswered) {
  std::vector<TrackedKey> keys;
  keys.reserve(200);
  for (int id = 0; id < 200; ++id) keys.emplace_back(id);
  for (const Fault fault : {Fault::copy, Fault::hash}) {
    // This queue is open, so `closed` marks a result that was not written.
    std::vector<Added> results(keys.size(), Added::closed);
    TrackedKey::arm(fault, 100);
    EXPECT_THROW(queue->add_many(keys, results), TrackedKey::Error);
    TrackedKey::arm(Fault::none);
    Ints answered;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (results[i] != Added::closed) answered.push_back(keys[i].id());
    }
    EXPECT_EQ(queue->size(), answered.size());
    EXPECT_EQ(drain_ids(), answered);
  }
}

}  // namespace
}  // namespace reconq::test
