// Counts the calls of a batch reconciler. Any thread may call either function.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "driver/histogram.hpp"

namespace reconq::replay {

struct Batches {
  std::size_t max_size = 0;  ///< What --batch asked for.
  std::uint64_t count = 0;
  std::size_t largest = 0;
};

class BatchTally {
 public:
  explicit BatchTally(std::size_t max_size) noexcept : max_size_(max_size) {}

  void record(std::size_t size) noexcept {
    count_.fetch_add(1, std::memory_order_relaxed);
    raise_to(largest_, size);
  }

  /// Exact once every record happens-before this call, so relaxed accesses are enough.
  [[nodiscard]] Batches summary() const noexcept {
    return {.max_size = max_size_,
            .count = count_.load(std::memory_order_relaxed),
            .largest = largest_.load(std::memory_order_relaxed)};
  }

 private:
  std::size_t max_size_;
  std::atomic<std::uint64_t> count_{0};
  std::atomic<std::size_t> largest_{0};
};

}  // namespace reconq::replay
