// Chooses which priority runs next, with weights of 1:4:16 for low, normal and high.
//
// It counts the runs that have overtaken each waiting priority. With a fixed cycle, a priority
// would starve if a cap held it back whenever its turn came.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/by_priority.hpp"
#include "base/seam.hpp"

namespace reconq::detail {

class alignas(std::uint32_t) WeightedRoundRobin {
 public:
  friend constexpr bool operator==(WeightedRoundRobin left, WeightedRoundRobin right) noexcept {
    return std::bit_cast<std::uint32_t>(left) == std::bit_cast<std::uint32_t>(right);
  }

  /// One of the priorities that are `able` to start a key. At first that is the highest.
  [[nodiscard]] constexpr Priority next(PrioritySet able) const noexcept {
    const bool high = able.has(Priority::high);
    const bool normal = able.has(Priority::normal);
    if (able.has(Priority::low) && (!high || highs_past_low_ == kStep * kStep) &&
        (!normal || normals_past_low_ == kStep)) {
      return Priority::low;
    }
    return normal && (!high || highs_past_normal_ == kStep) ? Priority::normal : Priority::high;
  }

  /// `waiting` has the priorities with keys, able to start or not.
  [[nodiscard]] constexpr WeightedRoundRobin after(Priority served,
                                                   PrioritySet waiting) const noexcept {
    const auto count = [served](std::uint8_t runs, Priority passing, unsigned most) {
      return static_cast<std::uint8_t>(std::min(runs + (served == passing ? 1U : 0U), most));
    };
    WeightedRoundRobin result;
    waiting = waiting.without(served);
    if (waiting.has(Priority::normal)) {
      result.highs_past_normal_ = count(highs_past_normal_, Priority::high, kStep);
    }
    if (waiting.has(Priority::low)) {
      result.highs_past_low_ = count(highs_past_low_, Priority::high, kStep * kStep);
      result.normals_past_low_ = count(normals_past_low_, Priority::normal, kStep);
    }
    return result;
  }

 private:
  static constexpr unsigned kStep = 4;

  std::uint8_t highs_past_normal_ = 0;
  std::uint8_t highs_past_low_ = 0;
  std::uint8_t normals_past_low_ = 0;
  [[maybe_unused]] std::uint8_t unused_ = 0;  // A CAS compares padding too.
};

/// The round robin that a queue's gets share. Lock-free, and relaxed throughout: it only affects
/// which priority is chosen.
class alignas(kCacheLine) SharedRoundRobin {
 public:
  explicit SharedRoundRobin(bool strict) noexcept : strict_(strict) {}

  [[nodiscard]] bool strict() const noexcept { return strict_; }

  [[nodiscard, gnu::always_inline]] Priority next(PrioritySet able) const noexcept {
    return able.size() == 1 ? able.only() : state_.load(std::memory_order_relaxed).next(able);
  }

  [[gnu::always_inline]] void record(Priority served, PrioritySet waiting) noexcept {
    const WeightedRoundRobin seen = state_.load(std::memory_order_relaxed);
    if (waiting.size() > 1 || seen != WeightedRoundRobin()) [[unlikely]] {
      count(seen, served, waiting);
    }
  }

  /// Like record(), but with no CAS, for callers that hold a lock.
  [[gnu::always_inline]] void record_alone(Priority served, PrioritySet waiting) noexcept {
    const bool counts = waiting.size() > 1 && !strict_;
    state_.store(counts ? state_.load(std::memory_order_relaxed).after(served, waiting)
                        : WeightedRoundRobin(),
                 std::memory_order_relaxed);
  }

 private:
  [[gnu::noinline]] void count(WeightedRoundRobin seen, Priority served,
                               PrioritySet waiting) noexcept {
    while (!strict_) {  // Repeats when another get counted first.
      const WeightedRoundRobin next = seen.after(served, waiting);
      if (next == seen || state_.compare_exchange_weak(seen, next, std::memory_order_relaxed,
                                                       std::memory_order_relaxed)) {
        return;
      }
    }
  }

  Atomic<WeightedRoundRobin> state_{WeightedRoundRobin()};
  bool strict_;
};

}  // namespace reconq::detail
