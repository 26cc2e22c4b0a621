// Tables and sets over the three priorities.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <reconq/add_options.hpp>

namespace reconq::detail {

inline constexpr std::array kHighestFirst{Priority::high, Priority::normal, Priority::low};

/// Use this on hot paths: g++ does not propagate the constants through a loop over kHighestFirst.
[[gnu::always_inline]] constexpr void for_each_priority(auto visitor) {
  visitor(Priority::high);
  visitor(Priority::normal);
  visitor(Priority::low);
}

template <class T>
struct ByPriority : std::array<T, kHighestFirst.size()> {
  [[nodiscard]] constexpr T& operator[](Priority priority) noexcept {
    return this->data()[static_cast<std::size_t>(priority)];
  }
  [[nodiscard]] constexpr const T& operator[](Priority priority) const noexcept {
    return this->data()[static_cast<std::size_t>(priority)];
  }
};

class PrioritySet {
 public:
  constexpr PrioritySet() noexcept = default;
  constexpr explicit PrioritySet(unsigned bits) noexcept : bits_(static_cast<std::uint8_t>(bits)) {}
  [[nodiscard]] constexpr unsigned bits() const noexcept { return bits_; }
  friend constexpr bool operator==(PrioritySet, PrioritySet) noexcept = default;

  [[nodiscard]] constexpr bool empty() const noexcept { return bits_ == 0; }
  [[nodiscard]] constexpr unsigned size() const noexcept {
    return bits() - (bits() >> 1U) - (bits() >> 2U);
  }
  /// Returns the one member of a set of size 1.
  [[nodiscard]] constexpr Priority only() const noexcept {
    return static_cast<Priority>(bits_ >> 1U);
  }
  [[nodiscard]] constexpr bool has(Priority priority) const noexcept {
    return (bits_ & bit(priority)) != 0;
  }
  [[nodiscard]] constexpr PrioritySet with(Priority priority, bool wanted = true) const noexcept {
    return PrioritySet(bits_ | (wanted ? bit(priority) : 0));
  }
  [[nodiscard]] constexpr PrioritySet without(Priority priority) const noexcept {
    return PrioritySet(bits_ & ~bit(priority));
  }

 private:
  static constexpr unsigned bit(Priority priority) noexcept {
    return 1U << static_cast<unsigned>(priority);
  }

  std::uint8_t bits_ = 0;
};

}  // namespace reconq::detail
