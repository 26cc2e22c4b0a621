// The field names and values that Kubernetes objects have in common. Any thread may use it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace reconq::detail::kube {

/// Each word is also known with the "f:" that it has in managedFields. The class needs no
/// destructor, so it is safe in threads that outlast main().
class InternedStrings {
 public:
  /// Returned for a string that is not interned.
  static constexpr unsigned kNone = 0;

  static const InternedStrings& get() noexcept;

  /// Returns the word's number, which is below 2^15, or kNone. It is inline because it runs for
  /// every string of every object.
  [[nodiscard]] unsigned number_of(std::string_view text) const noexcept {
    if (text.size() < 2) return kNone;
    return slots_[slot_of(text)];
  }

  [[nodiscard]] std::string_view word(unsigned number) const noexcept {
    return words_[number].text;
  }

  /// The numbers are from 1 to this.
  [[nodiscard]] unsigned size() const noexcept { return size_; }

 private:
  /// A text's first and last bytes. Together with the length, they fully identify a text of up to
  /// 16 bytes.
  struct Ends {
    std::uint64_t head = 0;
    std::uint64_t tail = 0;

    bool operator==(const Ends&) const = default;
  };

  struct Word {
    Ends ends;
    std::string_view text;
  };

  static constexpr unsigned kSlotBits = 13;
  static constexpr std::size_t kSlots = std::size_t{1} << kSlotBits;
  static constexpr std::size_t kRoom = kSlots / 8;

  InternedStrings() noexcept;

  template <class Half>
  static Ends ends_of(std::string_view text) noexcept {
    Half head;
    Half tail;
    std::memcpy(&head, text.begin(), sizeof head);
    std::memcpy(&tail, text.end() - sizeof tail, sizeof tail);
    return {head, tail};
  }

  static Ends ends_of(std::string_view text) noexcept {
    if (text.size() >= sizeof(std::uint64_t)) return ends_of<std::uint64_t>(text);
    if (text.size() >= sizeof(std::uint32_t)) return ends_of<std::uint32_t>(text);
    return ends_of<std::uint16_t>(text);
  }

  /// Returns the slot that holds `text`, or else an empty slot. Input never adds a word, so it
  /// cannot lengthen a probe.
  [[nodiscard]] std::size_t slot_of(std::string_view text) const noexcept {
    const Ends ends = ends_of(text);
    std::size_t slot =
        ((ends.head * 0x9E3779B97F4A7C15U) + ((ends.tail + text.size()) * 0xD6E8FEB86659FD93U)) >>
        (64U - kSlotBits);
    for (; slots_[slot] != kNone; slot = (slot + 1) % kSlots) {
      const Word& word = words_[slots_[slot]];
      if (word.ends == ends && word.text.size() == text.size() &&
          (text.size() <= sizeof ends || word.text == text)) {
        break;
      }
    }
    return slot;
  }

  std::array<Word, kRoom> words_{};
  std::array<std::uint16_t, kSlots> slots_{};
  unsigned size_ = 0;
};

}  // namespace reconq::detail::kube
