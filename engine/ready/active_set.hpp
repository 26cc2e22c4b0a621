// Which lanes may have entries, so that consumers stop looking at those of idle and dead threads.
//
// A producer announces its lane after each push, unless it finds the lane announced already. One
// thread at a time may withdraw lanes. It marks a lane as leaving, checks that it is still empty,
// and removes it only if no announcement has wiped the mark. So a lane with entries is never out of
// the set, even while that thread is frozen. A summary word treats groups of lanes the same way.
//
// Lock-free. Every access is seq_cst: either the emptiness check sees a push, or the announcement
// that follows the push sees the mark.
#pragma once

#include <bit>
#include <cstdint>

#include "base/mapped_array.hpp"
#include "base/seam.hpp"
#include "base/tuning.hpp"

namespace reconq::detail {

class ActiveSet {
 public:
  /// Call before the lane's first announcement.
  void make_room_for(std::uint32_t lane) noexcept {
    std::uint32_t seen = limit_.load(std::memory_order_seq_cst);
    while (seen <= lane && !limit_.compare_exchange_weak(seen, lane + 1, std::memory_order_seq_cst,
                                                         std::memory_order_seq_cst)) {
    }
  }

  /// One past the highest lane.
  [[nodiscard]] std::uint32_t limit() const noexcept {
    return limit_.load(std::memory_order_seq_cst);
  }

  [[nodiscard]] bool empty() const noexcept {
    return summary_.load(std::memory_order_seq_cst) == 0;
  }

  /// For the lane's producer. Only its own announcement puts the lane in the set, and that also put
  /// the group in the summary, which a group with a member does not leave.
  [[nodiscard]] bool announced(std::uint32_t lane) const noexcept {
    return holds(words_[lane / kPerWord], lane % kPerWord);
  }

  void announce(std::uint32_t lane) noexcept {
    enter(words_[lane / kPerWord], lane % kPerWord);
    enter(summary_, lane / kPerWord % kPerWord);
  }

  template <class IsEmpty>
  void withdraw(std::uint32_t lane, IsEmpty is_empty) noexcept {
    const std::uint32_t group = lane / kPerWord % kPerWord;
    const auto group_is_empty = [&] {
      bool empty = true;
      for_each_in_group(group, [&](std::uint32_t) { empty = false; });
      return empty;
    };
    if (leave(words_[lane / kPerWord], lane % kPerWord, is_empty) && group_is_empty()) {
      leave(summary_, group, group_is_empty);
    }
  }

  template <class Visitor>
  void for_each(Visitor visitor) const noexcept {
    for_each_member(summary_, [&](std::uint32_t group) { for_each_in_group(group, visitor); });
  }

 private:
  // Each member has two bits of a word.
  static constexpr std::uint32_t kPerWord = 32;
  static constexpr std::uint64_t kPresent = 1;
  static constexpr std::uint64_t kLeaving = 2;
  static constexpr std::uint64_t kAllPresent = 0x5555555555555555U;

  static bool holds(const Atomic<std::uint64_t>& word, std::uint32_t member) noexcept {
    return (word.load(std::memory_order_seq_cst) >> (2 * member) & (kPresent | kLeaving)) ==
           kPresent;
  }

  static void enter(Atomic<std::uint64_t>& word, std::uint32_t member) noexcept {
    const unsigned shift = 2 * member;
    if (!holds(word, member)) {
      // In this order: once the mark is gone, that withdrawal cannot undo the second step.
      word.fetch_and(~(kLeaving << shift), std::memory_order_seq_cst);
      word.fetch_or(kPresent << shift, std::memory_order_seq_cst);
    }
  }

  template <class IsEmpty>
  static bool leave(Atomic<std::uint64_t>& word, std::uint32_t member, IsEmpty is_empty) noexcept {
    const unsigned shift = 2 * member;
    word.fetch_or(kLeaving << shift, std::memory_order_seq_cst);
    const bool empty = is_empty();
    const std::uint64_t cleared = (empty ? kPresent | kLeaving : kLeaving) << shift;
    std::uint64_t seen = word.load(std::memory_order_seq_cst);
    while ((seen >> shift & kLeaving) != 0) {  // Repeats when a neighbour was announced.
      if (word.compare_exchange_weak(seen, seen & ~cleared, std::memory_order_seq_cst,
                                     std::memory_order_seq_cst)) {
        return empty;
      }
    }
    return false;
  }

  template <class Visitor>
  static void for_each_member(const Atomic<std::uint64_t>& word, Visitor visitor) noexcept {
    for (std::uint64_t rest = word.load(std::memory_order_seq_cst) & kAllPresent; rest != 0;
         rest &= rest - 1) {
      visitor(static_cast<std::uint32_t>(std::countr_zero(rest)) / 2);
    }
  }

  template <class Visitor>
  void for_each_in_group(std::uint32_t group, Visitor&& visitor) const noexcept {
    const std::uint32_t lanes = limit();
    for (std::uint32_t word = group; word * kPerWord < lanes; word += kPerWord) {
      for_each_member(words_[word],
                      [&](std::uint32_t member) { visitor(word * kPerWord + member); });
    }
  }

  MappedArray<std::uint64_t, tuning::kMaxThreads / kPerWord> words_;
  Atomic<std::uint64_t> summary_{0};
  Atomic<std::uint32_t> limit_{0};
};

}  // namespace reconq::detail
