#include "driver/wait_log.hpp"

#include <algorithm>
#include <memory>
#include <new>

namespace reconq::replay {

WaitLog::~WaitLog() { delete rest(); }

void WaitLog::record(std::uint64_t nanoseconds) noexcept {
  CoarseHistogram* histogram = rest();
  if (histogram == nullptr) {
    if (const std::size_t slot = claimed_.fetch_add(1, std::memory_order_relaxed); slot < kFirst) {
      first_[slot].store(nanoseconds, std::memory_order_relaxed);
      return;
    }
    histogram = make_rest();
  }
  if (histogram != nullptr) histogram->record(nanoseconds);
}

void WaitLog::add_to(CoarseHistogram& total) const noexcept {
  const std::size_t filled = std::min(claimed_.load(std::memory_order_relaxed), kFirst);
  for (std::size_t i = 0; i < filled; ++i) total.record(first_[i].load(std::memory_order_relaxed));
  if (const CoarseHistogram* histogram = rest()) total.merge(*histogram);
}

std::uint64_t WaitLog::max() const noexcept {
  const CoarseHistogram* histogram = rest();
  std::uint64_t longest = histogram == nullptr ? 0 : histogram->max();
  for (const auto& wait : first_) longest = std::max(longest, wait.load(std::memory_order_relaxed));
  return longest;
}

std::size_t WaitLog::heap_bytes() const noexcept {
  return rest() == nullptr ? 0 : sizeof(CoarseHistogram);
}

// Pairs with the release in make_rest().
CoarseHistogram* WaitLog::rest() const noexcept { return rest_.load(std::memory_order_acquire); }

CoarseHistogram* WaitLog::make_rest() noexcept {
  std::unique_ptr<CoarseHistogram> made(new (std::nothrow) CoarseHistogram());
  CoarseHistogram* other = nullptr;
  // Pairs with the acquire in rest(), and with that of a thread which loses this race.
  const bool won = rest_.compare_exchange_strong(other, made.get(), std::memory_order_acq_rel,
                                                 std::memory_order_acquire);
  return won ? made.release() : other;
}

}  // namespace reconq::replay
