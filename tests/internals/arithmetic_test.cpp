#include <gtest/gtest.h>

#include <cstdint>
#include <random>

#include "base/ticks.hpp"
#include "timer/backoff_policy.hpp"

namespace reconq::detail {
namespace {

TEST(ExponentialDelay, DoublesUpToTheCapAndNeverFalls) {
  for (const Nanos base : {Nanos{0}, Nanos{1}, Nanos{5'000'000}, kForever / 2 + 1, kForever}) {
    Nanos expected = base;
    for (std::uint32_t failures = 1; failures <= 4095; ++failures) {
      ASSERT_EQ(exponential_delay(base, kForever, failures), expected) << base << " " << failures;
      expected = saturating_add(expected, expected);
    }
  }
}

TEST(Jitter, StaysInRangeAtBothEndsOfTheRandomNumbers) {
  for (const Nanos delay : {Nanos{1}, Nanos{1000}, kForever / 2, kForever - 1}) {
    EXPECT_EQ(jittered(delay, 1, 0), 0);
    EXPECT_GE(jittered(delay, 1, UINT64_MAX), delay);
    EXPECT_EQ(jittered(delay, 0, UINT64_MAX), delay);
  }
  EXPECT_EQ(jittered(1000, 0.1, 0), 900);
  EXPECT_EQ(jittered(kForever, 1, 0), kForever);
}

TEST(TickScale, ADeadlineIsTheFirstTickThatIsNotEarly) {
  std::mt19937_64 random(1);
  const auto any = [&] { return static_cast<Nanos>(random() >> (1 + (random() % 63))); };
  for (int round = 0; round < 100'000; ++round) {
    const Nanos origin = any() % 1'000'000'000'000;
    const TickScale scale(origin, 100'000 + (any() % 3'600'000'000'000));
    const Nanos now = saturating_add(origin, any());
    const Nanos delay = saturating_add(any(), 1);
    const Tick deadline = scale.deadline(now, delay);
    ASSERT_GT(deadline, scale.floor(now));
    ASSERT_GE(scale.start_of(deadline), saturating_add(now, delay));
    if (deadline != kNever) {
      ASSERT_LT(scale.start_of(deadline - 1), now + delay);
    }
  }
}

}  // namespace
}  // namespace reconq::detail
