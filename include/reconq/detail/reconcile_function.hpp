// Tells the three kinds of reconciler apart, and erases a reconciler's type.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <reconq/async_run.hpp>
#include <reconq/context.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/result.hpp>

namespace reconq::detail {

template <class Function, class Key>
concept PlainReconciler = std::is_invocable_r_v<Result, Function&, KeyView<Key>, Context&>;

template <class Function, class Key>
concept AsyncReconciler = std::is_invocable_v<Function&, AsyncRun<Key>>;

// Async is ruled out first: trying a span on a lambda that takes `auto run` would not compile.
template <class Function, class Key>
concept BatchReconciler = !AsyncReconciler<Function, Key> &&
                          std::is_void_v<std::invoke_result_t<Function&, std::span<AsyncRun<Key>>>>;

template <class Function, class Key>
concept ReconcilerFor = BatchReconciler<Function, Key> ||
                        (PlainReconciler<Function, Key> != AsyncReconciler<Function, Key>);

template <class Function, class Key>
concept LosesResult = std::is_invocable_r_v<Result, Function&, AsyncRun<Key>>;

template <class Function>
inline constexpr bool kIsStdFunction = false;
template <class Signature>
inline constexpr bool kIsStdFunction<std::function<Signature>> = true;

/// At most one of the functions is set.
template <class Key>
struct ReconcileFunction {
  using Plain = std::function<Result(KeyView<Key>, Context&)>;
  using Async = std::function<void(AsyncRun<Key>)>;
  using Batch = std::function<void(std::span<AsyncRun<Key>>)>;

  template <class Given>
  static ReconcileFunction from(Given&& given) {
    using Function = std::decay_t<Given>;
    ReconcileFunction result;
    constexpr bool kFits = ReconcilerFor<Function, Key>;
    if constexpr (!kFits) {
      static_assert(kFits,
                    "reconq: a reconciler must be one of Result(KeyView, Context&), "
                    "void(AsyncRun<Key>) and void(std::span<AsyncRun<Key>>); KeyView is "
                    "std::string_view for a std::string key, else const Key&");
    } else if constexpr (!std::is_constructible_v<Function, Given>) {
      static_assert(std::is_constructible_v<Function, Given>,
                    "reconq: this reconciler cannot be copied: pass it with std::move or std::ref");
    } else if constexpr (BatchReconciler<Function, Key>) {
      result.batch = result.copyable(std::forward<Given>(given));
    } else if constexpr (PlainReconciler<Function, Key>) {
      result.plain = result.copyable(std::forward<Given>(given));
    } else {
      result.async = result.copyable(std::forward<Given>(given));
    }
    return result;
  }

  std::shared_ptr<void> owned;  // What the function refers to, if anything.
  Plain plain;
  Async async;
  Batch batch;

 private:
  /// std::function takes only what can be copied, and no trait can tell: a lambda that holds a
  /// vector of unique_ptr claims that it can. So it gets a reference to all but the simplest. That
  /// adds nothing to a call, since it would keep those behind a pointer itself.
  template <class Given>
  auto copyable(Given&& given) {
    using Function = std::decay_t<Given>;
    if constexpr (kIsStdFunction<Function> || (std::is_trivially_copyable_v<Function> &&
                                               std::is_copy_constructible_v<Function>)) {
      return Function(std::forward<Given>(given));
    } else {
      auto function = std::make_shared<Function>(std::forward<Given>(given));
      owned = function;
      return std::ref(*function);
    }
  }
};

}  // namespace reconq::detail
