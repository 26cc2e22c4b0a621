#include "driver/histogram.hpp"

#include <algorithm>
#include <bit>

namespace reconq::replay {

template <std::size_t FineBits>
void BasicHistogram<FineBits>::record(std::uint64_t value) noexcept {
  const auto width = static_cast<std::size_t>(64 - std::countl_zero(value));
  const std::size_t shift = std::max(width, FineBits + 1) - (FineBits + 1);
  buckets_[(shift << FineBits) + (value >> shift)].fetch_add(1, std::memory_order_relaxed);
  raise_to(max_, value);
}

template <std::size_t FineBits>
void BasicHistogram<FineBits>::merge(const BasicHistogram& other) noexcept {
  for (std::size_t i = 0; i < kBuckets; ++i) {
    buckets_[i].fetch_add(other.buckets_[i].load(std::memory_order_relaxed),
                          std::memory_order_relaxed);
  }
  raise_to(max_, other.max());
}

template <std::size_t FineBits>
std::uint64_t BasicHistogram<FineBits>::count() const noexcept {
  std::uint64_t total = 0;
  for (const auto& bucket : buckets_) total += bucket.load(std::memory_order_relaxed);
  return total;
}

template <std::size_t FineBits>
std::uint64_t BasicHistogram<FineBits>::percentile(std::uint64_t per_mille) const noexcept {
  const std::uint64_t rank = (count() * per_mille + 999) / 1000;
  std::uint64_t below = 0;
  for (std::size_t i = 0; i < kBuckets; ++i) {
    below += buckets_[i].load(std::memory_order_relaxed);
    if (below < rank) continue;
    const std::size_t shift = std::max<std::size_t>(i >> FineBits, 1) - 1;
    const std::uint64_t lowest = std::uint64_t{i - (shift << FineBits)} << shift;
    return std::min(lowest + ((std::uint64_t{1} << shift) - 1), max());
  }
  return max();
}

template <std::size_t FineBits>
Waits BasicHistogram<FineBits>::summary() const noexcept {
  return {.count = count(),
          .p50_ns = percentile(500),
          .p90_ns = percentile(900),
          .p99_ns = percentile(990),
          .p999_ns = percentile(999),
          .max_ns = max()};
}

template class BasicHistogram<6>;
template class BasicHistogram<3>;

}  // namespace reconq::replay
