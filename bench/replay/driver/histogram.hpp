// A histogram of fixed size over all 64-bit values.
//
// Any thread may call any function, and none waits. Every access is relaxed, because the counts
// publish nothing: they are exact for a reader that the writers happen-before, as by a join.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace reconq::replay {

/// Raises `target` to `value`, relaxed. A retry means that another thread has raised it.
template <class T>
void raise_to(std::atomic<T>& target, T value) noexcept {
  T seen = target.load(std::memory_order_relaxed);
  while (seen < value && !target.compare_exchange_weak(seen, value, std::memory_order_relaxed,
                                                       std::memory_order_relaxed)) {
  }
}

struct Waits {
  std::uint64_t count = 0;
  std::uint64_t p50_ns = 0;
  std::uint64_t p90_ns = 0;
  std::uint64_t p99_ns = 0;
  std::uint64_t p999_ns = 0;
  std::uint64_t max_ns = 0;
};

/// Each power of two is split 2^FineBits ways.
template <std::size_t FineBits>
class BasicHistogram {
 public:
  void record(std::uint64_t value) noexcept;
  void merge(const BasicHistogram& other) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept;
  [[nodiscard]] std::uint64_t max() const noexcept { return max_.load(std::memory_order_relaxed); }

  /// The value that `per_mille` thousandths of the samples do not exceed, or 0 with no samples.
  /// Never too low, and too high by less than one part in 2^FineBits.
  [[nodiscard]] std::uint64_t percentile(std::uint64_t per_mille) const noexcept;
  /// Of samples in nanoseconds.
  [[nodiscard]] Waits summary() const noexcept;

 private:
  static constexpr std::size_t kBuckets = (64 - FineBits + 1) << FineBits;

  std::array<std::atomic<std::uint64_t>, kBuckets> buckets_{};
  std::atomic<std::uint64_t> max_{0};
};

using Histogram = BasicHistogram<6>;        ///< 30 kB.
using CoarseHistogram = BasicHistogram<3>;  ///< 4 kB.

}  // namespace reconq::replay
