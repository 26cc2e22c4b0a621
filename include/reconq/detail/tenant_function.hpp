// The type of EnqueueOptions::tenant. A std::function would not do: one that returns a std::string
// refuses a function that returns a view, and one that returns a view would leave a string
// dangling.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/detail/key_traits.hpp>

namespace reconq::detail::cache {

template <class Key>
class TenantFunction {
 public:
  TenantFunction() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): it converts as a std::function does.
  TenantFunction(std::nullptr_t) noexcept {}

  template <
      std::invocable<KeyView<Key>> Function,
      std::convertible_to<std::string_view> Text = std::invoke_result_t<Function&, KeyView<Key>>>
  // NOLINTNEXTLINE(google-explicit-constructor): it converts as a std::function does.
  TenantFunction(Function function) {
    std::function<Text(KeyView<Key>)> call = std::move(function);
    if (!call) return;
    write_ = [call = std::move(call)](KeyView<Key> key, std::string& tenant) {
      tenant.assign(std::string_view(call(key)));
    };
  }

  explicit operator bool() const noexcept { return static_cast<bool>(write_); }

  /// Copies the key's tenant into `tenant`.
  void write(KeyView<Key> key, std::string& tenant) const { write_(key, tenant); }

 private:
  std::function<void(KeyView<Key>, std::string&)> write_;
};

}  // namespace reconq::detail::cache
