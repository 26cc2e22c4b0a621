// Remembers which ranges of key ids have had an owed run withdrawn, as by a cancel. It uses a fixed
// amount of memory.
//
// Any thread may mark, which is wait-free. One thread at a time takes the marks, and then looks at
// the keys of those ranges. A key's state changes before its range is marked, so whoever takes that
// mark, or an equal one that it merged with, sees the change.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "base/tuning.hpp"
#include "index/segment.hpp"

namespace reconq::detail {

class Withdrawals {
 public:
  /// An id's top bits are a hash, so each range holds about as many keys as any other.
  static constexpr unsigned kRangeBits = tuning::pick(16U, 7U);
  static constexpr std::size_t kWords = (std::size_t{1} << kRangeBits) / 64;

  // seq_cst, throughout: a mark precedes a notify, and a take follows a Wait. See EventCount.
  void mark(KeyId id) noexcept {
    const std::uint64_t range = id >> kIdShift;
    words_[range / 64].fetch_or(std::uint64_t{1} << range % 64, std::memory_order_seq_cst);
  }

  void mark_all() noexcept {
    for (auto& word : words_) word.fetch_or(~std::uint64_t{0}, std::memory_order_seq_cst);
  }

  [[nodiscard]] bool any_in(std::size_t word) const noexcept {
    return words_[word].load(std::memory_order_seq_cst) != 0;
  }

  /// Clears the marks of one word, and calls `visit` with the first and last id of each range.
  void take(std::size_t word, const auto& visit) noexcept {
    for (std::uint64_t marks = words_[word].exchange(0, std::memory_order_seq_cst); marks != 0;
         marks &= marks - 1) {
      const KeyId first = (word * 64 + static_cast<unsigned>(std::countr_zero(marks))) << kIdShift;
      visit(first, first | ~KeyId{0} >> kRangeBits);
    }
  }

 private:
  static constexpr unsigned kIdShift = 64 - kRangeBits;

  std::array<Atomic<std::uint64_t>, kWords> words_{};
};

}  // namespace reconq::detail
