#include <gtest/gtest.h>

#include <cstdint>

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

}  // namespace
}  // namespace reconq::detail
