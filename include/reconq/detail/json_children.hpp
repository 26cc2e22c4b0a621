// The items of a JSON array, or the members of an object, read where they lie.
#pragma once

#include <cstddef>
#include <iterator>
#include <ranges>
#include <string_view>
#include <utility>

namespace reconq::kube {
class Json;
}

namespace reconq::detail::kube {

/// Each returns where the next child begins.
const char* read_child(const char* at, reconq::kube::Json& item) noexcept;
const char* read_child(const char* at,
                       std::pair<std::string_view, reconq::kube::Json>& member) noexcept;

template <class Child>
class Children : public std::ranges::view_base {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming)
    using iterator_concept = std::forward_iterator_tag;
    using value_type = Child;
    using difference_type = std::ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    explicit Iterator(const char* at) noexcept : at_(at) {}

    Child operator*() const noexcept {
      Child child;
      read_child(at_, child);
      return child;
    }
    Iterator& operator++() noexcept {
      Child skipped;
      at_ = read_child(at_, skipped);
      return *this;
    }
    Iterator operator++(int) noexcept { return std::exchange(*this, ++Iterator(*this)); }
    bool operator==(const Iterator&) const = default;

   private:
    const char* at_ = nullptr;
  };

  Children() = default;
  explicit Children(std::string_view packed) noexcept
      : first_(packed.data()), last_(packed.data() + packed.size()) {}

  [[nodiscard]] Iterator begin() const noexcept { return Iterator(first_); }
  [[nodiscard]] Iterator end() const noexcept { return Iterator(last_); }
  [[nodiscard]] bool empty() const noexcept { return first_ == last_; }

 private:
  const char* first_ = nullptr;
  const char* last_ = nullptr;
};

}  // namespace reconq::detail::kube

template <class Child>
inline constexpr bool std::ranges::enable_borrowed_range<reconq::detail::kube::Children<Child>> =
    true;
