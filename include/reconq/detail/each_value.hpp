// Calls the functions that derive index values and mapped keys, in whichever shape they come.
#pragma once

#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

namespace reconq::detail::cache {

template <class T>
inline constexpr bool kIsText = std::is_convertible_v<const T&, std::string_view>;

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

/// The type that owns a copy of a T.
template <class T>
using Owning = std::conditional_t<kIsText<T>, std::string, T>;

/// Calls `function` with the object, or with its key and the object.
template <class Function, class View, class Object>
decltype(auto) derive(const Function& function, const View& key, const Object& object) {
  if constexpr (std::is_invocable_v<const Function&, const View&, const Object&>) {
    return std::invoke(function, key, object);
  } else {
    static_assert(std::is_invocable_v<const Function&, const Object&>,
                  "an index function or a mapping must take (const Object&) or (key, const "
                  "Object&), and must not be mutable. A std::string key comes as a string_view");
    return std::invoke(function, object);
  }
}

/// `Result` is one value, or an optional one.
template <class Result>
struct AtMostOne {
  using Value = Result;
  static void each(const Result& result, const auto& visit) { visit(result); }
};

template <class T>
struct AtMostOne<std::optional<T>> {
  using Value = T;
  static void each(const std::optional<T>& result, const auto& visit) {
    if (result) visit(*result);
  }
};

/// `Result` may also be a range of values. A string is one value.
template <class Result>
struct AnyNumber : AtMostOne<Result> {};

template <std::ranges::input_range Result>
  requires(!kIsText<Result> && !kIsOptional<Result>)
struct AnyNumber<Result> {
  using Value = std::ranges::range_value_t<Result>;
  // Not const, since some views cannot be read through a const reference.
  static void each(auto& result, const auto& visit) {
    for (const auto& value : result) visit(value);
  }
};

}  // namespace reconq::detail::cache
