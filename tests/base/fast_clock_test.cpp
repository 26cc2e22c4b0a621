#include "base/fast_clock.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace reconq::detail {
namespace {

/// A processor of 3 GHz, on which the clock is read every microsecond.
struct SimulatedProcessor {
  /// Returns the largest error.
  Nanos run_for(Nanos duration) {
    Nanos worst = 0;
    for (const Nanos end = time + duration; time < end; time += 1000, cycles += cycles_per_step) {
      const Nanos reading = clock.now(cycles, [this] {
        ++steady_reads;
        return time;
      });
      worst = std::max(worst, std::abs(reading - time));
    }
    return worst;
  }

  FastClock clock{true};
  Nanos time = 1'000'000'000;
  std::uint64_t cycles = 77;
  std::uint64_t cycles_per_step = 3000;
  int steady_reads = 0;
};

constexpr Nanos kWarmUp = 10'000'000;

TEST(FastClock, FollowsTheSteadyClockAndSeldomReadsIt) {
  SimulatedProcessor processor;
  EXPECT_LE(processor.run_for(kWarmUp), 1);
  processor.steady_reads = 0;
  EXPECT_LE(processor.run_for(kWarmUp), 1);
  EXPECT_LE(processor.steady_reads, 210);
}

TEST(FastClock, IsTheSteadyClockWithNoCounter) {
  SimulatedProcessor processor{.cycles = 0, .cycles_per_step = 0};
  EXPECT_EQ(processor.run_for(kWarmUp), 0);
  EXPECT_EQ(processor.steady_reads, 10'000);
}

TEST(FastClock, DoesNotTrustACounterThatMayStop) {
  SimulatedProcessor processor{.clock = FastClock(false)};
  processor.run_for(kWarmUp);
  processor.cycles_per_step = 0;
  EXPECT_EQ(processor.run_for(kWarmUp), 0);
}

TEST(FastClock, AJumpOfTheCounterPutsItOffByLittle) {
  for (const std::int64_t jump : {-1'000'000'000, -90'000, 90'000, 1'000'000'000}) {
    SimulatedProcessor processor;
    processor.run_for(kWarmUp);
    processor.cycles += 2'000'000'000;
    processor.run_for(kWarmUp);
    processor.cycles += static_cast<std::uint64_t>(jump);
    EXPECT_LE(processor.run_for(kWarmUp), 50'000) << jump;
    EXPECT_LE(processor.run_for(kWarmUp), 1) << jump;
  }
}

TEST(FastClock, LearnsANewRate) {
  SimulatedProcessor processor;
  processor.run_for(kWarmUp);
  processor.cycles_per_step = 1500;
  EXPECT_LE(processor.run_for(kWarmUp), 50'000);
  EXPECT_LE(processor.run_for(kWarmUp), 1);
}

}  // namespace
}  // namespace reconq::detail
