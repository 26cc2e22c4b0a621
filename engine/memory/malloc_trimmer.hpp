// Returns the allocator's free pages to the kernel after a container has shrunk. glibc keeps small
// freed blocks for ever, and jemalloc keeps them for as long as the process is idle.
//
// Any thread may call it. A trim walks the free blocks of the whole process, so it happens only
// once the container has lost three quarters of its peak, and at least kLeastDrop items. Each
// item that is left may hold a page of its own, so a few smaller drops that follow count too. All
// accesses are relaxed: they publish nothing, and a stale one only moves a trim.
#pragma once

#include <atomic>
#include <cstddef>

namespace reconq::detail {

class MallocTrimmer {
 public:
  static constexpr std::size_t kLeastDrop = 32'768;

  void grew_to(std::size_t items) noexcept {
    if (items > peak_.load(std::memory_order_relaxed)) {
      peak_.store(items, std::memory_order_relaxed);
    }
  }

  /// Call it under no lock, after the items that have left are freed.
  void trim_if_shrunk(std::size_t items) noexcept {
    std::size_t peak = peak_.load(std::memory_order_relaxed);
    if (items > peak / 4 || peak == 0) return;
    const bool large = peak - items >= kLeastDrop;
    const int follow_ups = follow_ups_.load(std::memory_order_relaxed);
    if (!large && follow_ups == 0) return;
    if (peak_.compare_exchange_strong(peak, items, std::memory_order_relaxed,
                                      std::memory_order_relaxed)) {
      follow_ups_.store(large ? kFollowUps : follow_ups - 1, std::memory_order_relaxed);
      trim();
    }
  }

 private:
  static constexpr int kFollowUps = 4;

  static void trim() noexcept;

  std::atomic<std::size_t> peak_{0};
  std::atomic<int> follow_ups_{0};
};

}  // namespace reconq::detail
