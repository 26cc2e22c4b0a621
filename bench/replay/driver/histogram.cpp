#include "driver/histogram.hpp"

#include <algorithm>
#include <bit>

namespace reconq::replay {

void Histogram::record(std::uint64_t value) noexcept {
  const auto width = static_cast<std::size_t>(64 - std::countl_zero(value));
  const std::size_t shift = std::max(width, kFineBits + 1) - (kFineBits + 1);
  buckets_[(shift << kFineBits) + (value >> shift)].fetch_add(1, std::memory_order_relaxed);
  raise_to(max_, value);
}

void Histogram::merge(const Histogram& other) noexcept {
  for (std::size_t i = 0; i < kBuckets; ++i) {
    buckets_[i].fetch_add(other.buckets_[i].load(std::memory_order_relaxed),
                          std::memory_order_relaxed);
  }
  raise_to(max_, other.max());
}

std::uint64_t Histogram::count() const noexcept {
  std::uint64_t total = 0;
  for (const auto& bucket : buckets_) total += bucket.load(std::memory_order_relaxed);
  return total;
}

std::uint64_t Histogram::percentile(std::uint64_t per_mille) const noexcept {
  const std::uint64_t rank = (count() * per_mille + 999) / 1000;
  std::uint64_t below = 0;
  for (std::size_t i = 0; i < kBuckets; ++i) {
    below += buckets_[i].load(std::memory_order_relaxed);
    if (below < rank) continue;
    const std::size_t shift = std::max<std::size_t>(i >> kFineBits, 1) - 1;
    const std::uint64_t lowest = std::uint64_t{i - (shift << kFineBits)} << shift;
    return std::min(lowest + ((std::uint64_t{1} << shift) - 1), max());
  }
  return max();
}

}  // namespace reconq::replay
