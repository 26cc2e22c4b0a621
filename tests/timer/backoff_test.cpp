// Each backoff policy, seen through the delays that a queue gives, and the arithmetic of Duration.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <ratio>
#include <stdexcept>
#include <vector>

#include "support/captured_log.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using std::chrono::duration;
using std::chrono::nanoseconds;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The delays, in milliseconds, of one key that fails each time it runs.
Ints delays_of(const Backoff& backoff, int failures) {
  ManualClock clock;
  Queue<int> queue({.backoff = backoff, .clock = &clock});
  queue.add(1);
  Ints delays;
  for (int i = 0; i < failures; ++i) {
    take(queue).finish(Result::retry());
    int waited = 0;
    for (; queue.size() == 0 && waited < 10'000; ++waited) clock.advance(1ms);
    delays.push_back(waited);
  }
  return delays;
}

TEST(Backoff, ExponentialStaysAtItsCapFor2000Failures) {
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::exponential(5ms, 1000s), .clock = &clock});
  queue.add(1);
  for (int failure = 1; failure <= 2'000; ++failure) {
    take(queue).finish(Result::retry());
    nanoseconds expected = 1000s;
    if (failure < 18) expected = 5ms * (1 << (failure - 1));
    if (failure == 18) expected = 655'360ms;
    ASSERT_TRUE(fires_after(queue, clock, expected)) << "failure " << failure;
  }
  EXPECT_EQ(queue.failures(1), 2'000U);
}

TEST(Backoff, ExponentialNeverFallsUnderTheLargestCap) {
  const Backoff plain = Backoff::exponential(5ms, std::chrono::hours::max());
  for (const Backoff& backoff : {plain, plain.with_jitter(0)}) {
    ManualClock clock;
    Queue<int> queue({.backoff = backoff, .clock = &clock});
    // Key N fails for the Nth time. The far ones are where shifts and doubles overflow.
    Ints keys{1'023, 1'024, 1'025, 1'026, 2'000};
    for (int key = 1; key <= 130; ++key) keys.push_back(key);
    for (const int key : keys) {
      for (int failure = 1; failure < key; ++failure) queue.add_rate_limited(key);
    }
    clock.advance(5ms);
    while (auto claim = queue.try_get()) claim->done();
    for (const int key : keys) queue.add_rate_limited(key);

    nanoseconds elapsed = 0ms;
    for (int key = 1; key <= 36; ++key) {  // The last of these waits for over five years.
      const nanoseconds due = 5ms * (std::int64_t{1} << (key - 1));
      ASSERT_TRUE(fires_after(queue, clock, due - elapsed)) << "failure " << key;
      ASSERT_EQ(drain(queue), Ints{key});
      elapsed = due;
    }
    clock.advance(elapsed - 1ms);
    EXPECT_EQ(queue.size(), 0U);
  }
}

TEST(Backoff, FastSlowSwitchesAfterItsFastAttempts) {
  EXPECT_EQ(delays_of(Backoff::fast_slow(2ms, 30ms, 3), 5), (Ints{2, 2, 2, 30, 30}));
  EXPECT_EQ(delays_of(Backoff::fast_slow(2ms, 30ms, 0), 2), (Ints{30, 30}));
}

TEST(Backoff, MaxOfTakesTheLongerAndCappedTheShorter) {
  const Backoff doubling = Backoff::exponential(1ms, 1s);
  const Backoff both = Backoff::max_of(doubling, Backoff::fast_slow(3ms, 10ms, 3));
  EXPECT_EQ(delays_of(both, 6), (Ints{3, 3, 4, 10, 16, 32}));
  EXPECT_EQ(delays_of(both.capped(12ms), 6), (Ints{3, 3, 4, 10, 12, 12}));
  EXPECT_EQ(delays_of(doubling, 6), (Ints{1, 2, 4, 8, 16, 32}));
}

TEST(Backoff, CustomCountsFromOneAndMayAnswerZeroOrLess) {
  const Backoff custom = Backoff::custom([](std::uint32_t n) { return 10ms * n - 20ms; });
  EXPECT_EQ(delays_of(custom, 4), (Ints{0, 0, 10, 20}));
}

TEST(Backoff, TokenBucketIsSharedByKeysButNotByQueues) {
  ManualClock clock;
  const QueueOptions options{.backoff = Backoff::token_bucket(10, 2), .clock = &clock};
  Queue<int> first(options);
  Queue<int> second(options);
  for (int key = 0; key < 4; ++key) first.add_rate_limited(key);
  for (int key = 0; key < 2; ++key) second.add_rate_limited(key);
  EXPECT_EQ(first.size(), 2U);
  EXPECT_EQ(second.size(), 2U);
  EXPECT_TRUE(fires_after(first, clock, 100ms));
  EXPECT_TRUE(fires_after(first, clock, 100ms));

  clock.advance(1h);  // Refills to the burst, and no further.
  for (int key = 10; key < 13; ++key) second.add_rate_limited(key);
  EXPECT_EQ(second.stats().delayed, 1U);
}

TEST(Backoff, TokenBucketKeepsARateThatDoesNotDivideASecond) {
  for (const int per_second : {3, 7, 997}) {
    for (const int burst : {1, 2, 50}) {
      ManualClock clock;
      Queue<int> queue({.backoff = Backoff::token_bucket(per_second, burst), .clock = &clock});
      for (int key = 0; key < burst + (3 * per_second); ++key) queue.add_rate_limited(key);
      for (int millis = 0; millis <= 3'000; ++millis, clock.advance(1ms)) {
        ASSERT_EQ(static_cast<int>(queue.size()), burst + (millis * per_second / 1'000))
            << per_second << " a second, burst " << burst << ", at " << millis << " ms";
      }
    }
  }
}

TEST(Backoff, TokenBucketIsNotSpentByRefusedAddsOrIgnoredResults) {
  ManualClock clock;
  Queue<int> queue({.max_keys = 1, .backoff = Backoff::token_bucket(1, 1), .clock = &clock});
  queue.add(1);
  Claim<int> claim = take(queue);
  EXPECT_EQ(queue.add_rate_limited(2), Added::full);
  queue.cancel(1);
  claim.finish(Result::retry());
  queue.add_rate_limited(3);
  EXPECT_EQ(drain(queue), Ints{3});
}

TEST(Backoff, TokenBucketSurvivesExtremeRates) {
  EXPECT_EQ(delays_of(Backoff::token_bucket(1e300, std::numeric_limits<int>::max()), 3),
            (Ints{0, 0, 0}));
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::token_bucket(1e-9, 1), .clock = &clock});
  for (int key = 0; key < 100; ++key) queue.add_rate_limited(key);
  clock.advance(std::chrono::years(10));
  EXPECT_EQ(drain(queue), Ints{0});
}

TEST(Backoff, ClientGoDefaultThrottlesAfter100Failures) {
  EXPECT_EQ(delays_of(Backoff::client_go_default(), 4), (Ints{5, 10, 20, 40}));
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::client_go_default(), .clock = &clock});
  for (int key = 0; key < 101; ++key) queue.add_rate_limited(key);
  clock.advance(5ms);
  EXPECT_EQ(queue.size(), 100U);
  EXPECT_TRUE(fires_after(queue, clock, 95ms));
}

TEST(Backoff, JitterSpreadsBothWaysAtTheCapAndFollowsItsSeed) {
  const Backoff flat = Backoff::exponential(100ms, 100ms);
  const Ints delays = delays_of(flat.with_jitter(0.2, 1), 150);
  EXPECT_GE(std::ranges::min(delays), 80);
  EXPECT_LT(std::ranges::min(delays), 85);
  EXPECT_GT(std::ranges::max(delays), 115);
  EXPECT_LE(std::ranges::max(delays), 120);
  EXPECT_EQ(delays_of(flat.with_jitter(0.2, 1), 150), delays);
  EXPECT_NE(delays_of(flat.with_jitter(0.2, 2), 150), delays);
  EXPECT_EQ(std::ranges::max(delays_of(flat.with_jitter(0.2, 1).capped(100ms), 50)), 100);
}

TEST(Backoff, JitterDoesNotOverflowTheLargestDelay) {
  ManualClock clock;
  const Backoff longest = Backoff::custom([](std::uint32_t) { return nanoseconds::max(); });
  Queue<int> queue({.backoff = longest.with_jitter(0.5), .clock = &clock});
  for (int key = 0; key < 100; ++key) {
    queue.add(key);
    take(queue).finish(Result::retry().with_jitter(0.5));
  }
  clock.advance(std::chrono::years(10));
  EXPECT_EQ(queue.size(), 0U);
}

TEST(Backoff, BadArgumentsAreNamed) {
  const Backoff good = Backoff::client_go_default();
  EXPECT_TRUE(rejects("base", [] { return Backoff::exponential(-1ms, 1s); }));
  EXPECT_TRUE(rejects("cap", [] { return Backoff::exponential(2s, 1s); }));
  EXPECT_TRUE(rejects("fast", [] { return Backoff::fast_slow(-1ms, 1s, 1); }));
  EXPECT_TRUE(rejects("slow", [] { return Backoff::fast_slow(1ms, -1s, 1); }));
  EXPECT_TRUE(rejects("fast_attempts", [] { return Backoff::fast_slow(1ms, 1s, -1); }));
  EXPECT_TRUE(rejects("burst", [] { return Backoff::token_bucket(1, -1); }));
  EXPECT_TRUE(rejects("delay", [] { return Backoff::custom(nullptr); }));
  EXPECT_TRUE(rejects("cap", [&] { return good.capped(-1s); }));
  for (const double rate : {0.0, -1.0, kNan}) {
    EXPECT_TRUE(rejects("per_second", [&] { return Backoff::token_bucket(rate, 1); })) << rate;
  }
  for (const double fraction : {-0.1, 1.1, kNan}) {
    EXPECT_TRUE(rejects("fraction", [&] { return good.with_jitter(fraction); }));
    EXPECT_TRUE(rejects("fraction", [&] { return Result::retry().with_jitter(fraction); }));
  }
}

std::int64_t nanos(Duration value) { return value.nanoseconds().count(); }

TEST(Duration, ConvertsAnyRepresentation) {
  EXPECT_EQ(nanos(duration<double>(0.1)), 100'000'000);
  EXPECT_EQ(nanos(duration<float, std::milli>(1.5F)), 1'500'000);
  EXPECT_EQ(nanos(duration<double>(-2.5)), -2'500'000'000);
  EXPECT_EQ(nanos(duration<std::uint8_t, std::ratio<60>>(255)), 15'300'000'000'000);
  EXPECT_EQ(nanos(std::chrono::years(10)), 315'569'520'000'000'000);
  EXPECT_EQ(nanos(duration<int, std::ratio<1, 3>>(1)), 333'333'334);
}

TEST(Duration, StaysPositiveHoweverSmall) {
  EXPECT_EQ(nanos(duration<double>(1e-300)), 1);
  EXPECT_EQ(nanos(duration<int, std::pico>(1)), 1);
  EXPECT_EQ(nanos(duration<double>(0)), 0);
}

TEST(Duration, Saturates) {
  constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
  EXPECT_EQ(nanos(std::chrono::hours::max()), kMax);
  EXPECT_EQ(nanos(duration<std::uint64_t, std::nano>::max()), kMax);
  EXPECT_EQ(nanos(duration<double>(kInfinity)), kMax);
  EXPECT_EQ(nanos(std::chrono::hours::min()), -kMax);
  EXPECT_EQ(nanos(nanoseconds::min()), -kMax);
  EXPECT_EQ(nanos(duration<double>(-kInfinity)), -kMax);
}

TEST(Duration, NanThrowsAndHasNoEffect) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  EXPECT_TRUE(rejects("NaN", [&] { queue.add_after(1, duration<double>(kNan)); }));
  EXPECT_TRUE(rejects("NaN", [] { return Result::after(duration<double>(kNan)); }));
  EXPECT_EQ(gauges(queue), Gauges{});
}

class ThrowingBackoff : public testing::Test {
 protected:
  static std::chrono::nanoseconds look_up(std::uint32_t /*failures*/) {
    throw std::out_of_range("past the table");
  }

  CapturedLog log;
  ManualClock clock;
  Queue<int> queue{{.backoff = Backoff::custom(look_up), .clock = &clock}};
};

TEST_F(ThrowingBackoff, MakesAnAddThrowWithNoEffect) {
  EXPECT_THROW(queue.add_rate_limited(1), std::out_of_range);
  EXPECT_THROW(queue.add_rate_limited(1, {.tenant = "shop"}), std::out_of_range);
  EXPECT_EQ(gauges(queue), Gauges{});
  EXPECT_EQ(queue.stats().retries, 0U);
  EXPECT_TRUE(log.records().empty());
}

TEST_F(ThrowingBackoff, AtTheEndOfARunIsLoggedAndTheKeyHasTheDefaultBackoff) {
  queue.add(1);
  take(queue).finish(Result::retry());
  EXPECT_TRUE(fires_after(queue, clock, 5ms));
  take(queue).finish(Result::retry().with_priority(Priority::high));
  EXPECT_TRUE(fires_after(queue, clock, 10ms));
  const std::vector<LogRecord> records = log.records();
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[1].source, "queue");
  EXPECT_TRUE(records[1].message.ends_with("past the table")) << records[1].message;
  drain(queue);
}

}  // namespace
}  // namespace reconq::test
