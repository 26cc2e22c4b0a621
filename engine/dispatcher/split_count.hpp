// A count that adds raise and workers lower. Increments (rises) and decrements (falls) have
// separate counters, so the two sides never write the same cache line. Any thread may call it, and
// it is lock-free.
//
// Each rise must happen-before the fall that undoes it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"

namespace reconq::detail::dispatch {

class SplitCount {
 public:
  // Relaxed, here and in the next: a rise publishes nothing.
  void raise() noexcept { rises_.fetch_add(1, std::memory_order_relaxed); }

  /// False, with no rise, if the count has reached `limit`.
  [[nodiscard]] bool raise_below(std::size_t limit) noexcept {
    std::uint64_t seen = rises_.load(std::memory_order_relaxed);
    do {  // Repeats if another thread has raised it.
      if (seen >= limit && seen - limit >= falls()) return false;
    } while (!rises_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed,
                                           std::memory_order_relaxed));
    return true;
  }

  // seq_cst, both: a reader that sees a fall sees its rise, and all else that came before it.
  // State::end_work needs the total order too.
  void lower() noexcept { falls_.fetch_add(1, std::memory_order_seq_cst); }
  [[nodiscard]] std::uint64_t falls() const noexcept {
    return falls_.load(std::memory_order_seq_cst);
  }

  /// The count at one moment of the call.
  [[nodiscard]] std::size_t read() const noexcept {
    for (;;) {  // Repeats if another thread has lowered it.
      const std::uint64_t before = falls();
      // Acquire: it orders the second load of `falls_` after this load.
      const std::uint64_t rises = rises_.load(std::memory_order_acquire);
      if (falls() == before) return rises - before;
    }
  }

 private:
  alignas(kCacheLine) std::atomic<std::uint64_t> rises_{0};
  alignas(kCacheLine) std::atomic<std::uint64_t> falls_{0};
};

}  // namespace reconq::detail::dispatch
