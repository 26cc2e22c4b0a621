#include "base/ticks.hpp"

#include <gtest/gtest.h>

#include <random>

namespace reconq::detail {
namespace {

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
