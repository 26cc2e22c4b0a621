#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

namespace reconq::explore {

using ThreadId = unsigned;
/// In one execution, those that have ended included.
inline constexpr ThreadId kMaxThreads = 11;

/// What happens-before a point: each thread's work up to a time of its own.
struct VectorClock {
  std::array<std::uint32_t, kMaxThreads> of{};
  std::uint32_t fence = 0;  ///< The latest seq_cst fence, by its number.

  void join(const VectorClock& other) noexcept {
    for (ThreadId id = 0; id < kMaxThreads; ++id) of[id] = std::max(of[id], other.of[id]);
    fence = std::max(fence, other.fence);
  }

  [[nodiscard]] bool covers(const VectorClock& other) const noexcept {
    return std::ranges::equal(of, other.of, std::greater_equal());
  }
};

}  // namespace reconq::explore
