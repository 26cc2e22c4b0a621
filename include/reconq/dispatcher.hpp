// Runs outgoing calls in the background, one at a time for each object, and drops those that a
// newer call makes unnecessary, like kube-scheduler's APIDispatcher. A key names an object. Keys
// are as in queue.hpp, but a string must not be empty. A call is a struct that you define, and that
// is not final:
//
//   struct Patch {
//     static constexpr std::string_view type = "patch";
//     Result execute(Context&);        // Or: void execute(AsyncCall);
//     void merge(const Patch& older);  // Optional, as are the two below.
//     void sync(Object& fresh);
//     bool is_no_op() const;
//   };
//
// `merge` takes what it needs from the previous call of its type. `sync` updates the call from a
// fresh copy of the object, and applies the call's pending change to that copy. `is_no_op` says
// whether the call would change nothing. A call that has merge or sync must be copyable: each
// attempt and each sync works on a copy.
//
//  * Each add that returns gives its call exactly one outcome. An add that throws has no effect.
//  * An object's calls execute one at a time, in the order of their adds.
//  * A call replaces or skips one of another type only if the relevance table names both types.
//  * If a call fails and has no callback, the error is logged.
//  * A key may be part of the call or the object that is moved in beside it. Take care, though,
//    with add(pod.name, Call{std::move(pod)}): the pod is moved first, so the key is empty and add
//    throws.
//  * A merge or sync blocks only the adds and syncs of its own object. merge, sync and is_no_op
//    must not call the dispatcher: every function except start and stats throws std::logic_error
//    there.
//  * execute, callbacks and the destructors of calls run under no lock, and may add and close.
//
// Any thread may call any function. The destructor is the exception: it must not be called from a
// call or a callback, and while it runs, only the workers may call the dispatcher. An AsyncCall may
// still be used. The destructor does Close::cancel, and waits for each execute and callback to
// return. A call whose AsyncCall is still unfinished then has the outcome `closed`, so no callback
// runs after the destructor.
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
  /// Accepts the same arguments as KeyView. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;

  /// Bad options throw std::invalid_argument that names the field.
  explicit Dispatcher(const DispatcherOptions& options = {}, detail::Hasher<Key, Hash> hash = {},
                      Equal equal = {})
      : hash_(std::move(hash)),
        equal_(std::move(equal)),
        core_(options, detail::dispatch::KeyedEntry<Key>::type()) {
    detail::check_key<Key, Hash, Equal>();
  }

  /// Queues `call` behind the object's other calls. Two calls are comparable if they have the same
  /// type, or if the relevance table names both types. The new call is skipped if the table ranks
  /// it below the object's newest comparable call. Otherwise it overwrites the object's last call,
  /// if that is comparable and still waiting. If both calls are of one type that has `merge`, the
  /// new call first merges the older one, even if that is in flight.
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

  /// Adds a call with no callback. If the call fails, the error is logged.
  template <class Call>
  Admission add(KeyArgument key, Call&& call) {
    const KeptKey<Call> kept(checked(key));
    return core_.add(probe(kept), store(std::forward<Call>(call)));
  }

  /// Adds a call, and returns a future for its outcome. A failure is a value too, so the future
  /// never holds an exception.
  template <class Call>
  [[nodiscard]] std::future<CallOutcome> add_with_future(KeyArgument key, Call&& call) {
    std::promise<CallOutcome> promise;
    std::future<CallOutcome> future = promise.get_future();
    add(key, std::forward<Call>(call), [kept = std::move(promise)](CallOutcome outcome) mutable {
      kept.set_value(std::move(outcome));
    });
    return future;
  }

  /// Passes a fresh `object` through the sync of each call for `key`, in order, and returns it. A
  /// call that becomes a no-op is skipped, unless another call is ahead of it. If a sync or
  /// is_no_op throws, so does this, and every call stays as it was.
  [[nodiscard]] Object sync_object(KeyArgument key, Object&& object) {
    const KeptKey<Object> kept(checked(key));
    return synced(kept, std::move(object));
  }
  [[nodiscard]] Object sync_object(KeyArgument key, const Object& object) {
    return synced(checked(key), object);
  }

  /// Starts the workers. Calls that were added earlier wait for this. Throws std::logic_error if
  /// already started, and does nothing after close. If a thread cannot start, it throws with no
  /// call executed, and may be called again.
  void start() { core_.start(); }

  /// Instead of start(): starts one call of each object that is ready now, on this thread, as far
  /// as max_in_flight allows. Returns how many. Throws std::logic_error once workers have started.
  std::size_t run_ready() { return core_.run_ready(); }

  /// Waits until every accepted call has had its outcome. Returns false if `timeout`, in real time,
  /// passes first. From a call or a callback it throws std::logic_error.
  bool wait_idle(Duration timeout) { return core_.wait_idle(timeout); }

  /// Refuses adds, and waits as wait_idle does. A drain starts the workers if it has to, and throws
  /// if it cannot. If it is called more than once, Close::cancel overrides Close::drain, and the
  /// earliest timeout applies.
  ///
  /// From a call or a callback it returns false without waiting, and the timeout still applies.
  bool close(Close mode, Duration timeout) { return core_.close(mode, timeout); }

  /// Takes no lock. Its cost grows with the number of call types, not of objects.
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
