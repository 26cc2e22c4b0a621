// Two 64-bit words that one compare-and-swap changes together. Lock-free.
//
// The words are read one at a time, so a reader can get a torn value. A CAS that expects a torn
// value fails. A decision that no CAS confirms must depend on one word alone.
#pragma once

#include <bit>
#include <cstdint>

#include "base/seam.hpp"

namespace reconq::detail {

struct WordPair {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend constexpr bool operator==(const WordPair&, const WordPair&) noexcept = default;
};

struct alignas(16) AtomicPair {
  Atomic<std::uint64_t> low{0};
  Atomic<std::uint64_t> high{0};

  /// seq_cst: pairs with replace(). The low word is read first.
  [[nodiscard]] WordPair load() const noexcept {
    return {low.load(std::memory_order_seq_cst), high.load(std::memory_order_seq_cst)};
  }

  /// A seq_cst compare-and-swap, followed by a full fence.
  [[gnu::always_inline]] bool replace(WordPair expected, WordPair desired) noexcept {
    seam::before_pair_swap(this);
    // std::atomic would call libatomic for this width.
    const bool replaced =
        __sync_bool_compare_and_swap(reinterpret_cast<Wide*>(this), join(expected), join(desired));
#ifndef __x86_64__
    seam::full_fence();  // A locked instruction of x86 is one already.
#endif
    return replaced;
  }

 private:
  __extension__ using Wide [[gnu::may_alias]] = unsigned __int128;

  static Wide join(WordPair pair) noexcept {
    if constexpr (std::endian::native == std::endian::big) return Wide{pair.low} << 64U | pair.high;
    return Wide{pair.high} << 64U | pair.low;
  }
};

/// Many words here hold two 32-bit numbers.
constexpr std::uint64_t join_halves(std::uint32_t upper, std::uint32_t lower) noexcept {
  return std::uint64_t{upper} << 32U | lower;
}
constexpr std::uint32_t upper_half(std::uint64_t word) noexcept {
  return static_cast<std::uint32_t>(word >> 32U);
}
constexpr std::uint32_t lower_half(std::uint64_t word) noexcept {
  return static_cast<std::uint32_t>(word);
}

}  // namespace reconq::detail
