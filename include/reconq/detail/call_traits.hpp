// What a user's call type must look like. A member is found by its name alone and then checked, so
// that a wrong signature is an error, and not a member that is never called.
#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/async_call.hpp>
#include <reconq/context.hpp>
#include <reconq/result.hpp>

namespace reconq::detail::dispatch {

struct OptionalNames {
  int merge;
  int sync;
  int is_no_op;
};

/// A name is ambiguous here if Call has it too, even overloaded, private or as a template.
template <class Call>
struct WithOptionalNames : Call, OptionalNames {};

template <class Call>
concept Derivable = std::is_class_v<Call> && !std::is_final_v<Call>;

template <class Call>
concept NamesMerge = Derivable<Call> && !requires { &WithOptionalNames<Call>::merge; };
template <class Call>
concept NamesSync = Derivable<Call> && !requires { &WithOptionalNames<Call>::sync; };
template <class Call>
concept NamesNoOp = Derivable<Call> && !requires { &WithOptionalNames<Call>::is_no_op; };

template <class Call>
concept ValidType = std::is_pointer_v<decltype(&Call::type)> &&
                    requires { requires !std::string_view(Call::type).empty(); };

template <class Call>
concept Blocking = requires(Call& call, Context& context) {
  { call.execute(context) } -> std::same_as<Result>;
};

/// A class may be a coroutine's. Anything else would be a result that nobody reads.
template <class Returned>
concept NoResult =
    std::is_void_v<Returned> || (std::is_class_v<Returned> && !std::same_as<Returned, Result>);

template <class Call>
concept Async = requires(Call& call, AsyncCall handle) {
  { call.execute(std::move(handle)) } -> NoResult;
};

template <class Call>
concept ValidExecute = Blocking<Call> != Async<Call>;

template <class Call>
concept ValidMerge = !NamesMerge<Call> || requires(Call& call, const Call& older) {
  { call.merge(older) } -> std::same_as<void>;
};

/// What such a sync wrote to the object would be lost.
template <class Call, class Object>
concept SyncsByValue = requires { static_cast<void (Call::*)(Object)>(&Call::sync); } ||
                       requires { static_cast<void (Call::*)(Object) const>(&Call::sync); } ||
                       requires { static_cast<void (Call::*)(Object)&>(&Call::sync); } ||
                       requires { static_cast<void (Call::*)(Object) const&>(&Call::sync); } ||
                       requires { static_cast<void (*)(Object)>(&Call::sync); };

template <class Call, class Object>
concept ValidSync =
    !NamesSync<Call> || (!SyncsByValue<Call, Object> && requires(Call& call, Object& object) {
      { call.sync(object) } -> std::same_as<void>;
    });

template <class Call>
concept ValidNoOp = !NamesNoOp<Call> || requires(const Call& call) {
  { call.is_no_op() } -> std::same_as<bool>;
};

/// Other threads may read such a call while it executes, so it executes as a copy.
template <class Call>
concept Shared = NamesMerge<Call> || NamesSync<Call>;

template <class Call>
concept ValidCopy = !Shared<Call> || std::is_copy_constructible_v<Call>;

template <class Call, class Object>
constexpr void check_call() noexcept {
  static_assert(Derivable<Call>,
                "a call must be a class, and not final, to have its members checked");
  static_assert(ValidType<Call>,
                "a call needs `static constexpr std::string_view type`, not empty");
  static_assert(ValidExecute<Call>,
                "a call needs either `Result execute(Context&)` or `void execute(AsyncCall)`");
  static_assert(ValidMerge<Call>, "merge must be a public `void merge(const Call& older)`");
  static_assert(ValidSync<Call, Object>, "sync must be a public `void sync(Object&)`");
  static_assert(ValidNoOp<Call>, "is_no_op must be a public `bool is_no_op() const`");
  static_assert(ValidCopy<Call>, "a call with merge or sync must be copyable");
  static_assert(std::is_nothrow_destructible_v<Call>, "a call's destructor must not throw");
}

}  // namespace reconq::detail::dispatch
