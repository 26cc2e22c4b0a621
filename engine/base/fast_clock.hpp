// Approximates the steady clock at under half of its cost, for measuring times. Not thread-safe.
//
// It reads the steady clock at least every 50 µs of use. In between, it extrapolates from the
// processor's cycle counter, at the last rate that it measured. So it needs no calibration, and one
// jump of the counter, as when the thread changes cores, causes at most 50 µs of error. Readings
// can step back a little.
#pragma once

#include <cstdint>

#include "base/ticks.hpp"

namespace reconq::detail {

class FastClock {
 public:
  /// Unless the counter `never_stops`, each reading is the steady clock's.
  explicit FastClock(bool never_stops) noexcept : never_stops_(never_stops) {}

  /// `cycles` is the counter now, and `steady()` reads the clock.
  [[gnu::always_inline]] Nanos now(std::uint64_t cycles, auto steady) noexcept {
    const std::uint64_t since = cycles - last_.cycles;
    if (since >= trusted_cycles_) [[unlikely]] {
      return set({cycles, steady()});
    }
    return last_.time + static_cast<Nanos>(since * nanos_per_cycle_ >> kFractionBits);
  }

 private:
  static constexpr unsigned kFractionBits = 32;
  static constexpr double kTrustedNanos = 50'000;
  static constexpr Nanos kRatePeriod = 2'000'000;

  struct Reading {
    std::uint64_t cycles = 0;
    Nanos time = 0;
  };

  [[gnu::noinline]] Nanos set(Reading reading) noexcept {
    last_ = reading;
    const Nanos period = reading.time - period_start_.time;
    if (period < kRatePeriod || !never_stops_) return reading.time;
    trusted_cycles_ = 0;
    if (period_start_.cycles != 0 && reading.cycles > period_start_.cycles) {
      const double rate =
          static_cast<double>(period) / static_cast<double>(reading.cycles - period_start_.cycles);
      // A preemption between reading the counter and the clock gives a false rate. So trust a rate
      // only if it is within 1% of the previous one.
      if (rate < kTrustedNanos && rate > rate_ * 0.99 && rate < rate_ * 1.01) {
        nanos_per_cycle_ = static_cast<std::uint64_t>(rate * 0x1p32);
        trusted_cycles_ = static_cast<std::uint64_t>(kTrustedNanos / rate);
      }
      rate_ = rate;
    }
    period_start_ = reading;
    return reading.time;
  }

  Reading last_;
  std::uint64_t trusted_cycles_ = 0;
  std::uint64_t nanos_per_cycle_ = 0;  // In fixed point.
  Reading period_start_;
  double rate_ = 0;
  bool never_stops_;
};

}  // namespace reconq::detail
