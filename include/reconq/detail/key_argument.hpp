// The key parameter of a call that also takes an object.
#pragma once

#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/key_traits.hpp>

namespace reconq::detail::cache {

/// A std::string_view that looks at a std::string only once all the arguments are evaluated. In
/// `upsert(pod.name, std::make_shared<Pod>(std::move(pod)))`, a view that was made first would keep
/// the length of a name that is gone. This is empty, in either order, and so is refused.
class StringArgument {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this type's purpose.
  template <std::convertible_to<std::string_view> Text>
  StringArgument(Text&& text) {
    if constexpr (std::derived_from<std::remove_cvref_t<Text>, std::string>) {
      string_ = &text;
    } else {
      view_ = std::forward<Text>(text);
    }
  }
  StringArgument(const char* data, std::size_t size) noexcept : view_(data, size) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] std::string_view view() const noexcept {
    return string_ == nullptr ? view_ : std::string_view(*string_);
  }

 private:
  const std::string* string_ = nullptr;
  std::string_view view_;
};

template <class Key>
using KeyArgument = std::conditional_t<kIsString<Key>, StringArgument, const Key&>;

/// Throws std::invalid_argument for an empty string.
template <class Key>
KeyView<Key> checked_key(KeyArgument<Key> key) {
  if constexpr (kIsString<Key>) {
    if (key.view().empty()) {
      throw std::invalid_argument(
          "reconq: the key is empty; was it part of an object that has been moved?");
    }
    return key.view();
  } else {
    return key;  // NOLINT(bugprone-return-const-ref-from-parameter): it is the caller's parameter.
  }
}

template <class Key>
RawKey checked_raw_key(KeyArgument<Key> key) {
  return raw_key<Key>(checked_key<Key>(key));
}

}  // namespace reconq::detail::cache
