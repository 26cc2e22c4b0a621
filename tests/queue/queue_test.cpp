// Adds, order, cancel, limits and shutdown, on one thread.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <ranges>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using Answers = std::vector<Added>;

Ints count_to(int count) {
  Ints keys(static_cast<std::size_t>(count));
  std::iota(keys.begin(), keys.end(), 0);
  return keys;
}

class QueueTest : public testing::Test {
 protected:
  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};
using Adding = QueueTest;
using Batch = QueueTest;
using Cancel = QueueTest;
using Getting = QueueTest;
using QueueShutdown = QueueTest;

TEST_F(Adding, ManyKeysComeOutInTheOrderAdded) {
  const Ints keys = count_to(200'000);
  for (const int key : keys) ASSERT_EQ(queue.add(key), Added::queued);
  for (const int key : keys) ASSERT_EQ(queue.add(key), Added::merged);
  EXPECT_EQ(queue.size(), keys.size());
  EXPECT_EQ(drain(queue), keys);
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Adding, OrderHoldsWhenAThreadAlternatesBetweenQueues) {
  std::vector<std::unique_ptr<Queue<int>>> queues(40);
  for (auto& each : queues) each = std::make_unique<Queue<int>>(QueueOptions{.clock = &clock});
  const Ints keys = count_to(1'000);
  for (const int key : keys) {
    for (auto& each : queues) each->add(key);
  }
  for (auto& each : queues) EXPECT_EQ(drain(*each), keys);
}

TEST_F(Adding, AddsDuringARunGiveExactlyOneMoreRun) {
  queue.add(1);
  Claim<int> claim = take(queue);
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(queue.add(1), Added::merged);
  EXPECT_FALSE(queue.try_get());
  claim.finish(Result::give_up());
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(Adding, IntegerKeysKeepTheirExtremeValues) {
  const Ints keys{0, -1, std::numeric_limits<int>::min(), std::numeric_limits<int>::max()};
  queue.add_many(keys);
  EXPECT_EQ(drain(queue), keys);

  Queue<std::uint64_t> wide({.clock = &clock});
  const std::vector<std::uint64_t> wide_keys{0, ~0ULL, 1ULL << 63, 1ULL << 32, ~0ULL >> 1};
  wide.add_many(wide_keys);
  EXPECT_EQ(drain(wide), wide_keys);
}

TEST_F(Adding, StringsOfEveryLengthAreCopiedAndKeptApart) {
  Queue<std::string> strings({.clock = &clock});
  std::vector<std::string> keys;
  keys.reserve(1'103);
  for (std::size_t length = 0; length < 1'100; ++length) keys.emplace_back(length, '\0');
  for (const std::size_t length : {65'535U, 65'536U, 20'000'000U}) keys.emplace_back(length, 'x');
  for (std::string key : keys) {
    ASSERT_EQ(strings.add(key), Added::queued);
    std::ranges::fill(key, '!');
  }
  EXPECT_EQ(strings.add(std::string_view{}), Added::merged);
  EXPECT_TRUE(drain(strings) == keys);
}

TEST_F(Adding, FailureCountSaturates) {
  for (std::uint32_t i = 0; i < max_failures + 10; ++i) queue.add_rate_limited(1);
  EXPECT_EQ(queue.failures(1), max_failures);
  clock.advance(5ms);
  take(queue).finish(Result::retry());
  EXPECT_EQ(queue.failures(1), max_failures);
  EXPECT_TRUE(fires_after(queue, clock, 1000s));
}

TEST_F(Batch, TakesAnySizedRangeAndAnswersForEachKey) {
  EXPECT_EQ(queue.add_many(Ints{}), Answers{});
  EXPECT_EQ(queue.add_many(std::array{1, 2, 1}),
            (Answers{Added::queued, Added::queued, Added::merged}));
  EXPECT_EQ(queue.add_many(std::views::iota(2, 4)), (Answers{Added::merged, Added::queued}));
  EXPECT_EQ(queue.add_many(std::vector<short>{4, 5}), (Answers{Added::queued, Added::queued}));
  EXPECT_EQ(drain(queue), (Ints{1, 2, 3, 4, 5}));

  Queue<std::string> strings({.clock = &clock});
  strings.add_many(std::array{"a", "b"});
  strings.add_many(std::array<std::string_view, 2>{"b", "c"});
  EXPECT_EQ(drain(strings), (std::vector<std::string>{"a", "b", "c"}));
}

TEST_F(Batch, AppendsUpToTheLimit) {
  queue.add_many(count_to(200));
  std::vector<Claim<int>> claims;
  EXPECT_EQ(queue.get_many(claims, 130), 130U);
  EXPECT_EQ(queue.try_get_many(claims, std::numeric_limits<std::size_t>::max()), 70U);
  EXPECT_EQ(queue.try_get_many(claims, 1), 0U);
  EXPECT_TRUE(std::ranges::equal(claims, count_to(200), {}, &Claim<int>::key));
}

TEST_F(Batch, BadArgumentsAreNamedAndHaveNoEffect) {
  std::array<Added, 1> results{};
  std::vector<Claim<int>> claims;
  EXPECT_TRUE(rejects("results", [&] { queue.add_many(Ints{1, 2}, results); }));
  EXPECT_TRUE(rejects("limit", [&] { queue.get_many(claims, 0); }));
  EXPECT_TRUE(rejects("limit", [&] { queue.try_get_many(claims, 0); }));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Cancel, WithdrawsADelay) {
  EXPECT_FALSE(queue.cancel(1));
  queue.add_after(1, 1h);
  EXPECT_TRUE(queue.cancel(1));
  EXPECT_EQ(gauges(queue), Gauges{});
  EXPECT_FALSE(queue.cancel(1));
  clock.advance(2h);
  EXPECT_EQ(drain(queue), Ints{});
}

TEST_F(Cancel, DuringARunThatFailsLeavesNoRetry) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1);
  EXPECT_TRUE(queue.cancel(1));
  EXPECT_EQ(gauges(queue), (Gauges{.running = 1, .tracked = 1}));
  claim.finish(Result::retry());
  EXPECT_EQ(gauges(queue), Gauges{});
  clock.advance(1h);
  EXPECT_EQ(drain(queue), Ints{});
}

TEST_F(Cancel, ThenAddGivesOneRunWithNoFailures) {
  queue.add_rate_limited(1);
  queue.add(1);
  queue.cancel(1);
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_EQ(queue.failures(1), 0U);
  EXPECT_EQ(drain(queue), Ints{1});
  clock.advance(1h);
  EXPECT_EQ(drain(queue), Ints{});
}

TEST_F(Cancel, LeavesARunExclusive) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.cancel(1);
  EXPECT_EQ(queue.add(1), Added::queued);
  EXPECT_FALSE(queue.try_get());
  claim.finish(Result::retry());
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 1, .tracked = 1}));
}

TEST_F(Cancel, OfMostKeysKeepsTheRestInOrder) {
  Ints kept;
  for (int wave = 0; wave < 4; ++wave) {
    const auto keys = std::views::iota(wave * 50'000, (wave + 1) * 50'000);
    queue.add_many(keys);
    for (const int key : keys) {
      if (key % 97 == 0) {
        kept.push_back(key);
      } else {
        ASSERT_TRUE(queue.cancel(key));
      }
    }
    if (wave % 2 == 0) clock.advance(2s);  // Housekeeping may now purge the dead entries.
    ASSERT_EQ(queue.size(), kept.size());
  }
  EXPECT_EQ(drain(queue), kept);
}

TEST(MaxKeys, RefusesOnlyKeysThatAreNotLive) {
  ManualClock clock;
  Queue<int> queue({.max_keys = 4, .clock = &clock});
  queue.add_rate_limited(1);
  clock.advance(5ms);
  take(queue).done();  // Only its failure count keeps it live.
  queue.add(2);
  const Claim<int> running = take(queue);
  queue.add(3);
  queue.add_after(4, 1h);

  EXPECT_EQ(queue.add(5), Added::full);
  EXPECT_EQ(queue.add_after(5, 1s), Added::full);
  EXPECT_EQ(queue.add_rate_limited(5), Added::full);
  EXPECT_EQ(queue.failures(5), 0U);
  EXPECT_EQ(queue.add_many(Ints{1, 2, 3, 4}),
            (Answers{Added::queued, Added::queued, Added::merged, Added::queued}));

  queue.cancel(3);
  EXPECT_EQ(queue.add(5), Added::queued);
  EXPECT_EQ(queue.add(3), Added::full);
  EXPECT_EQ(queue.stats().refused, 4U);
}

TEST_F(Getting, GivesUpAtItsTimeoutInRealTime) {
  EXPECT_FALSE(queue.get_for(0s));
  EXPECT_FALSE(queue.get_for(std::chrono::hours::min()));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(queue.get_for(20ms));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
}

TEST_F(Getting, TakesAReadyKeyWhateverTheTimeout) {
  queue.add_many(Ints{1, 2, 3});
  EXPECT_EQ(must(queue.get_for(0s)).key(), 1);
  EXPECT_EQ(must(queue.get_for(-1s)).key(), 2);
  EXPECT_EQ(must(queue.get_for(std::chrono::hours::max())).key(), 3);
}

TEST_F(Getting, GivesNothingOnceStoppedAndLosesNoKey) {
  const std::stop_source stop;
  stop.request_stop();
  queue.add(1);
  std::vector<Claim<int>> claims;
  EXPECT_FALSE(queue.get(stop.get_token()));
  EXPECT_FALSE(queue.get_for(1h, stop.get_token()));
  EXPECT_EQ(queue.get_many(claims, 4, stop.get_token()), 0U);
  EXPECT_EQ(drain(queue), Ints{1});
}

TEST_F(QueueShutdown, RefusesAddsDropsDelaysAndHandsOutReadyKeys) {
  queue.add(1);
  queue.add_after(2, 1s);
  queue.shutdown();
  queue.shutdown();
  EXPECT_EQ(gauges(queue), (Gauges{.ready = 1, .tracked = 1}));
  EXPECT_EQ(queue.add(1), Added::closed);
  EXPECT_EQ(queue.add_after(3, 1s), Added::closed);
  EXPECT_EQ(queue.add_rate_limited(3), Added::closed);
  EXPECT_EQ(queue.add_many(Ints{3}), Answers{Added::closed});
  clock.advance(1h);
  must(queue.get()).finish(Result::after(0s));
  EXPECT_FALSE(queue.get());
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(QueueShutdown, StillGivesARunThatWasOwed) {
  queue.add(1);
  Claim<int> claim = take(queue);
  queue.add(1);
  queue.shutdown();
  EXPECT_FALSE(queue.get());
  claim.finish(Result::retry());
  EXPECT_EQ(drain(queue), Ints{1});
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(QueueOptions, BadValuesAreNamed) {
  const auto refused = [](std::string_view field, const QueueOptions& options) {
    return rejects(field, [&] { const Queue<int> queue(options); });
  };
  EXPECT_TRUE(refused("max_keys", {.max_keys = 0}));
  EXPECT_TRUE(refused("tick", {.tick = -1ms}));
  EXPECT_TRUE(refused("tick", {.tick = 0ms}));
  EXPECT_TRUE(refused("tick", {.tick = 100us - 1ns}));
  EXPECT_TRUE(refused("tick", {.tick = 1h + 1ns}));
  EXPECT_TRUE(refused("spin", {.spin = -1ns}));
  EXPECT_TRUE(refused("forget_after", {.forget_after = -1s}));
}

TEST(QueueOptions, ExpectedKeysIsOnlyAHint) {
  ManualClock clock;
  for (const std::size_t hint : {std::size_t{1}, std::numeric_limits<std::size_t>::max()}) {
    Queue<int> queue({.expected_keys = hint, .clock = &clock});
    queue.add_many(count_to(1'000));
    EXPECT_EQ(drain(queue), count_to(1'000));
  }
}

}  // namespace
}  // namespace reconq::test
