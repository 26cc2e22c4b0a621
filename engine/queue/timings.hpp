// The times of a queue with QueueOptions::measure_times. Lock-free, and any thread may call it.
//
// All accesses are relaxed: each number stands alone, and a reader may see a time counted but not
// yet summed. Threads spread over a few copies, so that they seldom share a line.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <reconq/detail/readings.hpp>

#include "base/clock.hpp"
#include "queue/open_runs.hpp"

namespace reconq::detail {

class Timings {
 public:
  explicit Timings(const Clock& clock) : clock_(clock) {}

  /// What a key that becomes ready now keeps until it starts. Never 0.
  [[nodiscard]] Nanos stamp() const noexcept { return saturating_add(clock_.now(), 1); }

  /// Call after the key has changed state, with the stamp that it had.
  void run_started(KeyId id, Nanos stamp) noexcept;
  /// Call before the key changes state. A second call does nothing.
  void run_ending(KeyId id) noexcept;
  void timer_fired(Tick deadline) noexcept;

  [[nodiscard]] TimeReading read() const noexcept;

 private:
  class Histogram {
   public:
    void count(Nanos time) noexcept;
    void add_to(TimeHistogram& total) const noexcept;

   private:
    // A double, since the waits of a large backlog overflow 64 bits of nanoseconds.
    Atomic<std::uint64_t> seconds_{0};
    std::array<Atomic<std::uint64_t>, kTimeBounds.size() + 1> counts_{};
  };

  struct alignas(kCacheLine) Share {
    Histogram waits;
    Histogram runs;
  };

  Share& own_share() noexcept;

  const Clock& clock_;
  OpenRuns open_;
  std::array<Share, 16> shares_;
  Histogram lateness_;  // One thread at a time turns the wheel.
};

}  // namespace reconq::detail
