// A queue with workers that reconcile its keys. Construct it with a reconciler, a function from
// (KeyView, Context&) to Result, then call start() and add keys. A "run" is one reconcile of one
// key.
//
// Any thread may call any function, and so may reconcilers. The destructor is the exception: it
// waits for every reconciler and hook to return, so it must not be called from one. While it runs,
// other code may call only AsyncRun and Barrier.
//
// The contract and the terms in queue.hpp apply here too. No thread starts before start().
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <reconq/async_run.hpp>
#include <reconq/barrier.hpp>
#include <reconq/context.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/detail/controller_core.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/reconcile_function.hpp>
#include <reconq/detail/user_code.hpp>
#include <reconq/duration.hpp>
#include <reconq/hooks.hpp>
#include <reconq/queue.hpp>
#include <reconq/result.hpp>

namespace reconq {

/// The work that Controller::shutdown left undone.
template <class Key>
struct ShutdownReport {
  /// Runs that were ready, or requested while their key was running, and never started.
  std::size_t dropped_ready = 0;
  /// Delays that were pending, and retries that were refused during the shutdown.
  std::size_t dropped_delayed = 0;
  /// Keys still running at the timeout.
  std::vector<Key> stuck{};
};

template <class Key, class Hash = std::hash<Key>, class Equal = std::equal_to<>>
class Controller {
 public:
  using KeyView = detail::KeyView<Key>;

  /// `reconcile` runs on all workers at once, for different keys. It may be move-only, and has one
  /// of three signatures:
  ///
  ///  * Result(KeyView, Context&). An exception from it is a retry.
  ///  * void(AsyncRun<Key>), an async reconciler. It passes its AsyncRun on and frees its worker by
  ///    returning. If it throws, the result that the AsyncRun gets still stands.
  ///  * void(std::span<AsyncRun<Key>>), a batch reconciler, which takes up to batch.max_size runs.
  ///    It may finish each, or move it out to finish later. One that it leaves is a retry, and gets
  ///    the exception if it throws.
  ///
  /// Bad options throw std::invalid_argument that names the field.
  template <class Reconcile>
    requires(!std::is_base_of_v<Controller, std::decay_t<Reconcile>> &&
             !detail::LosesResult<std::decay_t<Reconcile>, Key>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint rules out a Controller.
  explicit Controller(Reconcile&& reconcile, const ControllerOptions& options = {},
                      Hooks<Key> hooks = {}, detail::Hasher<Key, Hash> hash = {}, Equal equal = {})
      : queue_(detail::Unstarted{}, options.queue, std::move(hash), std::move(equal)),
        user_(detail::ReconcileFunction<Key>::from(std::forward<Reconcile>(reconcile)),
              std::move(hooks)),
        core_(queue_.core_.engine(), user_, options) {}

  /// A Result that an async reconciler returned would be lost. Compilers quote the comment below.
  template <detail::LosesResult<Key> Reconcile>
  explicit Controller(  // reconq: an async reconciler returns void: pass its Result to finish()
      Reconcile, const ControllerOptions& = {}, Hooks<Key> = {}, detail::Hasher<Key, Hash> = {},
      Equal = {}) = delete;

  [[nodiscard]] Queue<Key, Hash, Equal>& queue() noexcept { return queue_; }
  [[nodiscard]] const Queue<Key, Hash, Equal>& queue() const noexcept { return queue_; }

  /// The functions from here to fd() forward to the queue. queue.hpp documents them.
  Added add(KeyView key, const AddOptions& options = {}) { return queue_.add(key, options); }
  Added add_after(KeyView key, Duration delay, const AddOptions& options = {}) {
    return queue_.add_after(key, delay, options);
  }
  Added add_rate_limited(KeyView key, const AddOptions& options = {}) {
    return queue_.add_rate_limited(key, options);
  }
  template <std::ranges::sized_range Keys>
  void add_many(Keys&& keys, std::span<Added> results, const AddOptions& options = {}) {
    queue_.add_many(std::forward<Keys>(keys), results, options);
  }
  template <std::ranges::sized_range Keys>
  std::vector<Added> add_many(Keys&& keys, const AddOptions& options = {}) {
    return queue_.add_many(std::forward<Keys>(keys), options);
  }
  Added restore(KeyView key, const KeyInfo& info) { return queue_.restore(key, info); }
  std::size_t retry_all() { return queue_.retry_all(); }
  void forget(KeyView key) { queue_.forget(key); }
  bool cancel(KeyView key) { return queue_.cancel(key); }
  [[nodiscard]] std::uint32_t failures(KeyView key) const { return queue_.failures(key); }
  [[nodiscard]] std::optional<KeyInfo> inspect(KeyView key) const { return queue_.inspect(key); }
  [[nodiscard]] Stats stats() const noexcept { return queue_.stats(); }
  [[nodiscard]] std::optional<Latencies> latencies() const noexcept { return queue_.latencies(); }
  template <class Visitor>
  void for_each(Visitor&& visitor) const {
    queue_.for_each(std::forward<Visitor>(visitor));
  }
  [[nodiscard]] int fd() const { return queue_.fd(); }

  /// Starts the workers. All of them run at once, even if they block, even on one core.
  /// Throws std::logic_error if already started or with Driver::caller, and does nothing after
  /// shutdown. If a thread cannot start, it throws with no key run, and may be called again.
  void start() { core_.start(); }

  /// Instead of start(): runs the keys that are ready now, once each, on this thread, subject to
  /// pause(), max_running and dispatch_rate. Returns how many ran. Throws std::logic_error after
  /// start(). With a ManualClock, this tests a controller with no threads and no waiting.
  std::size_t run_ready() { return core_.run_ready(); }

  /// With Driver::caller, instead of start(): call it whenever fd() is readable. It does what
  /// Queue::poll does and runs ready keys on this thread, until `budget` has passed or none is
  /// left. Returns how many ran. Throws std::logic_error with any other driver, or from a
  /// reconciler or a hook.
  std::size_t poll(Duration budget) { return core_.poll(budget); }

  /// Stops workers from taking keys until resume(). Keys that were already taken still run, even if
  /// their reconciler has not been entered yet. Adds and delays work as usual.
  ///
  /// Pauses do not nest. Shutdown::drain overrides a pause, unless a Manager runs the controller.
  void pause() { core_.pause(); }
  void resume() { core_.resume(); }

  /// Changes the number of workers. No run is interrupted: if the number falls, the first workers
  /// to become free stop. Throws std::invalid_argument for 0, for more than max_workers (4,096 if
  /// that is unset), or for more than 1 with Driver::caller. If a thread cannot start, it throws
  /// and changes nothing.
  void set_workers(std::size_t workers) { core_.set_workers(workers); }

  /// The number of workers, busy or idle, which is 0 before start(). A worker that set_workers or
  /// shutdown has told to stop counts until its run ends.
  [[nodiscard]] std::size_t running_workers() const { return core_.running_workers(); }

  /// Returns a Barrier for the keys that are running, ready or debouncing now. Takes time and
  /// memory in proportion to the number of live keys.
  [[nodiscard]] Barrier barrier() { return core_.barrier(); }

  /// The age of the oldest run in progress, on the queue's clock, or zero. On the steady clock it
  /// is accurate to about 10 ms.
  [[nodiscard]] std::chrono::nanoseconds longest_run() const { return core_.longest_run(); }

  /// Waits until no key is ready or running. Returns false if `timeout`, in real time, passes
  /// first. In a reconciler or a hook it returns false at once, since it would wait for its own
  /// run.
  bool wait_settled(Duration timeout) { return core_.wait_settled(timeout); }

  /// Like wait_settled, but also waits until no key is delayed.
  bool wait_idle(Duration timeout) { return core_.wait_idle(timeout); }

  /// Refuses further adds, drops pending delays, makes debouncing keys ready, and waits up to
  /// `timeout`, in real time, for runs to end. `mode` says whether the ready keys still run.
  ///
  ///  * Concurrent and later callers get the same report. Shutdown::finish_running overrides
  ///    Shutdown::drain, and the earliest timeout applies.
  ///  * In a reconciler it does not wait, and reports what has been dropped so far.
  ///  * A controller that was never started runs nothing, and counts its keys as dropped.
  ///  * With Driver::caller, it polls on this thread while it waits.
  ///
  /// The destructor does Shutdown::finish_running with no timeout. So it waits for a reconciler
  /// that is stuck, but not for an unfinished AsyncRun.
  ShutdownReport<Key> shutdown(Shutdown mode, Duration timeout) {
    const detail::ShutdownCounts counts = core_.shutdown(mode, timeout);
    return {.dropped_ready = counts.dropped_ready,
            .dropped_delayed = counts.dropped_delayed,
            .stuck = counts.complete ? user_.stuck() : std::vector<Key>{}};
  }

  /// Like shutdown, but does not wait for runs, so several controllers can stop in parallel. Call
  /// shutdown later for the report. A short-lived thread enforces the timeout, as it does when a
  /// reconciler calls shutdown.
  void begin_shutdown(Shutdown mode, Duration timeout) { core_.begin_shutdown(mode, timeout); }

 private:
  friend struct detail::Access;

  using UserCode = detail::UserCode<Key, Hash, Equal>;

  Queue<Key, Hash, Equal> queue_;
  UserCode user_;
  detail::ControllerCore core_;  // Last, so that its workers stop before the rest goes.
};

}  // namespace reconq
