// Which priority runs next, at 1:4:16.
//
// It counts the runs that have passed a waiting priority. A fixed cycle would not do: a priority
// that a cap holds back whenever its slot comes round would starve.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/by_priority.hpp"
#include "base/seam.hpp"

namespace reconq::detail {

class alignas(std::uint32_t) Rota {
 public:
  friend constexpr bool operator==(Rota, Rota) noexcept = default;

  /// One of the priorities that are `able` to start a key. A fresh Rota gives the highest.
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
  [[nodiscard]] constexpr Rota after(Priority served, PrioritySet waiting) const noexcept {
    const auto count = [served](std::uint8_t runs, Priority passing, unsigned most) {
      return static_cast<std::uint8_t>(std::min(runs + (served == passing ? 1U : 0U), most));
    };
    Rota rota;
    waiting = waiting.without(served);
    if (waiting.has(Priority::normal)) {
      rota.highs_past_normal_ = count(highs_past_normal_, Priority::high, kStep);
    }
    if (waiting.has(Priority::low)) {
      rota.highs_past_low_ = count(highs_past_low_, Priority::high, kStep * kStep);
      rota.normals_past_low_ = count(normals_past_low_, Priority::normal, kStep);
    }
    return rota;
  }

 private:
  static constexpr unsigned kStep = 4;

  std::uint8_t highs_past_normal_ = 0;
  std::uint8_t highs_past_low_ = 0;
  std::uint8_t normals_past_low_ = 0;
  [[maybe_unused]] std::uint8_t unused_ = 0;  // A CAS compares padding too.
};

/// A queue's rota. Lock-free, and relaxed throughout: it only steers the choice.
class alignas(kCacheLine) SharedRota {
 public:
  explicit SharedRota(bool strict) noexcept : strict_(strict) {}

  [[nodiscard]] Priority next(PrioritySet able) const noexcept {
    return rota_.load(std::memory_order_relaxed).next(able);
  }

  void record(Priority served, PrioritySet waiting) noexcept {
    Rota seen = rota_.load(std::memory_order_relaxed);
    while (!strict_ && seen.after(served, waiting) != seen &&
           !rota_.compare_exchange_weak(seen, seen.after(served, waiting),
                                        std::memory_order_relaxed, std::memory_order_relaxed)) {
    }
  }

  /// As record, for gets that take turns.
  void record_alone(Priority served, PrioritySet waiting) noexcept {
    if (strict_) return;
    const bool alone = waiting.without(served).empty();
    rota_.store(alone ? Rota() : rota_.load(std::memory_order_relaxed).after(served, waiting),
                std::memory_order_relaxed);
  }

 private:
  Atomic<Rota> rota_{Rota()};
  bool strict_;
};

}  // namespace reconq::detail
