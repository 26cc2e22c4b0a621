// Runs outgoing calls in the background, one at a time for each object, and spares the server those
// that a newer call makes needless. A call is a struct of the user's:
//
//   struct Patch {
//     static constexpr std::string_view type = "patch";
//     Result execute(Context&);        // Or: void execute(AsyncCall);
//     void merge(const Patch& older);  // Optional, as are the two below.
//     void sync(Object& fresh);
//     bool is_no_op() const;
//   };
//
//  * Each add that returns gives its call exactly one outcome. One that throws has no effect.
//  * An object's calls execute one at a time, in the order of their adds.
//  * A call replaces or skips one of another type only if the relevance table names both types.
//  * An error that no callback takes goes to the log.
//  * A key may be part of the call or the object that is moved in beside it. One that was moved
//    before the call, as in add(pod.name, Call{std::move(pod)}), is empty, and is refused.
//  * A merge or sync holds up only the adds and syncs of its own object. It must not use its
//    dispatcher, nor must is_no_op: all but start and stats then throw std::logic_error.
//  * execute, callbacks and the destructors of calls run under no lock, and may add and close.
//
// Any thread may call any function. The destructor is the exception: it must not be called from a
// call or a callback, nor overlap any call but those that workers make and those on an AsyncCall.
// It cancels, and waits for each execute and callback to return. A call whose AsyncCall is still
// unfinished then has the outcome `closed`, so no callback runs after the destructor.
//
// No thread starts before start() or a drain. docs/dispatcher.md has the whole contract.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include <reconq/async_call.hpp>
#include <reconq/call_outcome.hpp>
#include <reconq/context.hpp>
#include <reconq/detail/call_traits.hpp>
#include <reconq/detail/dispatcher_core.hpp>
#include <reconq/detail/key_argument.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/object_entry.hpp>
#include <reconq/detail/stored_call.hpp>
#include <reconq/dispatcher_options.hpp>
#include <reconq/dispatcher_stats.hpp>
#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq {

template <class Key, class Object = std::monostate, class Hash = std::hash<Key>,
          class Equal = std::equal_to<>>
class Dispatcher {
 public:
  /// std::string_view for std::string keys, else const Key&.
  using KeyView = detail::KeyView<Key>;
  /// Takes what a KeyView takes. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;

  /// Bad options throw std::invalid_argument that names the field.
  explicit Dispatcher(const DispatcherOptions& options = {}, detail::Hasher<Key, Hash> hash = {},
                      Equal equal = {})
      : hash_(std::move(hash)),
        equal_(std::move(equal)),
        core_(options, detail::dispatch::KeyedEntry<Key>::type()) {
    detail::check_key<Key, Hash, Equal>();
  }

  /// Puts `call` behind the object's other calls. It is skipped if the relevance table ranks it
  /// below one of them. It overwrites the last of them if that waits and has the same type, or if
  /// the table names both types. It first merges the last, even one in flight, if it can.
  ///
  /// `on_outcome` is called once, on the thread that ends the call, which may be this one before
  /// add returns. An exception from it is logged and counted in the stats.
  template <class Call, std::invocable<CallOutcome> OnOutcome>
  Admission add(KeyArgument key, Call&& call, OnOutcome on_outcome) {
    const KeptKey<Call> kept(checked(key));
    detail::dispatch::CallRef stored = store(std::forward<Call>(call));
    stored->pending.callback = detail::dispatch::store_callback(std::move(on_outcome));
    return core_.add(probe(kept), std::move(stored));
  }

  /// With no callback. If the call fails, that is logged.
  template <class Call>
  Admission add(KeyArgument key, Call&& call) {
    const KeptKey<Call> kept(checked(key));
    return core_.add(probe(kept), store(std::forward<Call>(call)));
  }

  /// The future always gets a value, for a failure too.
  template <class Call>
  [[nodiscard]] std::future<CallOutcome> add_with_future(KeyArgument key, Call&& call) {
    std::promise<CallOutcome> promise;
    std::future<CallOutcome> future = promise.get_future();
    add(key, std::forward<Call>(call), [kept = std::move(promise)](CallOutcome outcome) mutable {
      kept.set_value(std::move(outcome));
    });
    return future;
  }

  /// Passes a fresh `object` through the sync of each of its calls, in order, and returns it. A
  /// call that this makes a no-op is skipped, unless another call is ahead of it. If a sync or
  /// is_no_op throws, so does this, and every call stays as it was.
  [[nodiscard]] Object sync_object(KeyArgument key, Object&& object) {
    const KeptKey<Object> kept(checked(key));
    return synced(kept, std::move(object));
  }
  [[nodiscard]] Object sync_object(KeyArgument key, const Object& object) {
    return synced(checked(key), object);
  }

  /// Starts the workers. Throws std::logic_error if already started, and does nothing after close.
  /// If a thread cannot start, it throws with no call executed, and may be called again.
  void start() { core_.start(); }

  /// Instead of start(): starts one call of each object that is ready now, on this thread, as far
  /// as max_in_flight allows. Returns how many. Throws std::logic_error once workers have started.
  std::size_t run_ready() { return core_.run_ready(); }

  /// Waits until every accepted call has had its outcome. False if `timeout`, in real time, passes
  /// first. From a call or a callback it throws std::logic_error.
  bool wait_idle(Duration timeout) { return core_.wait_idle(timeout); }

  /// Refuses adds, and waits as wait_idle does. A drain starts the workers if it has to, and throws
  /// if it cannot. The harsher mode and the earlier timeout win.
  ///
  /// From a call or a callback it returns false without waiting, and the timeout still holds.
  bool close(Close mode, Duration timeout) { return core_.close(mode, timeout); }

  /// Takes no lock, and time in proportion to the number of types.
  [[nodiscard]] DispatcherStats stats() const { return core_.stats(); }

 private:
  friend struct detail::Access;

  /// A copy, if the move of a call or an object could change a key that is part of it.
  template <class Given>
  using KeptKey = std::conditional_t<
      std::is_reference_v<Given> || std::is_trivially_move_constructible_v<Given>, KeyView, Key>;

  static KeyView checked(KeyArgument key) { return detail::cache::checked_key<Key>(key); }

  [[nodiscard]] detail::dispatch::TypedProbe<Key, Hash, Equal> probe(KeyView key) const noexcept {
    return {key, hash_, equal_};
  }

  template <class Given>
  static detail::dispatch::CallRef store(Given&& call) {
    using Call = std::remove_cvref_t<Given>;
    detail::dispatch::check_call<Call, Object>();
    return detail::dispatch::CallRef(
        new detail::dispatch::TypedCall<Call, Object>(std::forward<Given>(call)));
  }

  Object synced(KeyView key, Object object) {
    core_.sync(probe(key), std::addressof(object));
    return object;
  }

  [[no_unique_address]] detail::Hasher<Key, Hash> hash_;
  [[no_unique_address]] Equal equal_;
  detail::dispatch::DispatcherCore core_;  // Last, so that its workers stop before the rest goes.
};

}  // namespace reconq
