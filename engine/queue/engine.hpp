// The untyped queue. include/reconq/queue.hpp states the contract; QueueState shows how the parts
// fit.
//
// Shutdown and destruction rest on one rule: a call reads the phase after it pins, and both are
// seq_cst. So whoever changes the phase and then waits for calls knows that every call has either
// ended or sees the new phase.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>

#include <reconq/detail/queue_core.hpp>

#include "queue/ending.hpp"
#include "queue/housekeeper.hpp"
#include "queue/queue_state.hpp"
#include "queue/quiescence.hpp"
#include "queue/run_observer.hpp"
#include "queue/schedule/rules.hpp"
#include "queue/schedule/scheduler.hpp"
#include "queue/stop_signal.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail {

/// A worker brings storage of its own, waits until stopped, and tells Quiescence only before it
/// sleeps. Any other consumer gives its handles to claims, so integer keys get a cell, and gives up
/// on a closed, empty queue.
struct Consumer {
  /// A worker's token. It is read while pinned: once it has fired and calls have been waited for,
  /// that worker starts no run.
  const std::stop_token* generation = nullptr;

  [[nodiscard]] bool worker() const noexcept { return generation != nullptr; }
  [[nodiscard]] bool off_duty() const noexcept { return worker() && generation->stop_requested(); }
};

class Engine {
 public:
  /// Throws std::invalid_argument for bad options. Let go of it with release().
  static Engine* make(const QueueOptions& options, const KeyType& type);

  // engine_quick.cpp: short cuts for the usual cases, which fall back on the calls below.
  Added add_integer(std::uint64_t key);
  Added add_bytes(KeyRef key);
  Added add_integer_after(std::uint64_t key, Nanos delay);
  Added add_bytes_after(KeyRef key, Nanos delay);
  bool try_get(RunHandle& lease, Consumer consumer);
  /// For a worker, which then owes Quiescence a recheck.
  void end(KeyId id, const Outcome& outcome, Ticket ticket) noexcept;
  /// For a claim. May delete the engine.
  void end_claim(KeyId id, const void* key, const Outcome* outcome, Ticket ticket) noexcept;

  // engine_add.cpp
  Added add(KeyRef key);
  Added add_after(KeyRef key, Nanos delay);
  Added add_rate_limited(KeyRef key, const AddOptions& options);
  Added add_after(KeyRef key, Nanos delay, const AddOptions& options);
  void forget(KeyRef key);
  bool cancel(KeyRef key);
  std::uint32_t failures(KeyRef key);
  std::optional<KeyInfo> inspect(KeyRef key);

  // engine_batch.cpp
  void add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options);
  std::size_t try_get_many(std::span<RunHandle> leases, Consumer consumer);

  // engine_run.cpp
  std::size_t get(std::span<RunHandle> leases, Consumer consumer, Duration timeout,
                  const std::stop_token& stop);
  /// For a worker's handle, on any thread. May delete the engine.
  void end_elsewhere(KeyId id, const Outcome& outcome, Ticket ticket) noexcept;

  // engine_control.cpp: what a controller needs besides.
  /// Once calls have been waited for, no run starts.
  void pause() noexcept { scheduler_.pause(); }
  void resume() noexcept;
  [[nodiscard]] bool paused() const noexcept { return scheduler_.paused(); }
  [[nodiscard]] KeyPlan plan_of(KeyId id) noexcept;
  /// See Rules::limit_retries.
  void limit_retries() noexcept { rules_.limit_retries(); }
  /// If the failure of the run in progress would take its key's count past `limit`, clears the
  /// count and returns what it would have been. A voided run has no failure. One that fails
  /// before KeyPlan::backoff_end passes only a limit of 0, or one that the count is already past.
  std::optional<std::uint32_t> give_up_past(KeyId id, std::uint32_t limit) noexcept;
  /// Pins this thread, for a caller that then takes a lock that others take while pinned.
  [[nodiscard]] Call call() noexcept { return state_.call(); }
  /// As Index::visit.
  Index::Cursor visit(Index::Cursor cursor,
                      const std::function<void(KeyId, const KeyPlan&)>& visitor);
  /// Lets superseding adds trip `signal`, and returns whether one has come already. The key must be
  /// running. Unless this throws, the caller must unwatch() before the run ends, which frees it.
  bool watch(KeyId id, StopSignal& signal);
  void unwatch(KeyId id, StopSignal& signal) noexcept;
  /// May be null. seq_cst: see RunObserver.
  void observe(RunObserver* observer) noexcept {
    observer_.store(observer, std::memory_order_seq_cst);
  }

  // engine.cpp
  [[nodiscard]] Totals totals() const noexcept { return state_.seats.totals(); }
  [[nodiscard]] std::size_t bytes_held() noexcept { return state_.memory.heap().bytes_held(); }
  /// Null unless times are measured.
  [[nodiscard]] const Timings* timings() const noexcept { return state_.timings.get(); }
  void count(Event event) noexcept;
  void shutdown() noexcept;
  /// After shutdown: withdraws every ready and owed run, and returns how many there were.
  std::size_t drop_owed_runs() noexcept;
  /// The handle is a worker's, and valid only during the visit.
  void for_each_running(const std::function<void(const RunHandle&)>& visitor);
  /// In place of delete: the engine goes once its open claims have ended.
  void release() noexcept;

  [[nodiscard]] const Clock& clock() const noexcept { return state_.clock; }
  [[nodiscard]] Alarm& next_timeout() noexcept { return state_.doorbell.next_timeout; }
  [[nodiscard]] Housekeeper& housekeeper() noexcept { return housekeeper_; }
  [[nodiscard]] Quiescence& quiescence() noexcept { return quiescence_; }
  void wait_for_calls() noexcept { state_.wait_for_calls(); }

 private:
  friend class Pass;

  enum class Phase : std::uint8_t {
    open,
    closing,   ///< Adds are refused, but some that were accepted may not have pushed their keys.
    closed,    ///< Only the end of a claim can make a key ready.
    orphaned,  ///< The Queue is gone.
  };

  Engine(const QueueOptions& options, const KeyType& type);

  [[nodiscard]] Phase phase() const noexcept { return phase_.load(std::memory_order_seq_cst); }

  [[nodiscard]] RunObserver* observer() const noexcept {
    return observer_.load(std::memory_order_seq_cst);
  }

  template <class Action>
  decltype(auto) with_probe(KeyRef key, Action action);
  /// Added::queued if an add of this key may go on.
  template <class Probe>
  Added admit(Call& call, Probe& probe);
  Added add_until(Call& call, KeyRef key, Tick deadline);
  /// Any add with no delay, of checked options. A short cut serves those that only set a label.
  Added add_labelled(KeyRef key, const AddOptions& options);
  /// The swap of that short cut, without and with measure_times. Any word but an idle one is
  /// written back as it is. Nothing if there is no memory for the tenant's name.
  template <class Probe>
  std::optional<Change> ready_if_idle(Call& call, Probe& probe, Priority priority,
                                      const TenantName& tenant);
  template <class Probe>
  Change stamp_if_idle(Call& call, Probe& probe, Priority priority, const TenantName& tenant);
  /// An add with no options that a bare KeyState cannot serve.
  Added add_shaped(KeyRef key);
  /// Any add of any key, by the Rules.
  Added add_planned(KeyRef key, AddRequest request);
  template <class Probe>
  Added add_planned(Probe& probe, AddRequest& request, std::stop_source& superseded);
  /// One key of a batch. If it gets listed, `*listed++` is its id, which the caller must push.
  /// Nothing if the key needs add_shaped().
  std::optional<Added> add_unpushed(Call& call, KeyRef key, std::uint32_t hash, KeyId*& listed);
  /// Pushes the ids from `first` to `listed`, and rewinds that.
  void push_listed(Call& call, KeyId* first, KeyId*& listed) noexcept;
  template <KeyKind Kind>
  void add_batch(Call& call, std::span<const KeyRef> keys, Added* results, KeyId*& listed);

  // Each of these that takes a pinned seat ends the call, and unpins it.
  template <class Probe, class Insert, class FallBack>
  Added add_quickly(const Probe& probe, Insert insert, FallBack fall_back);
  template <class Probe>
  Added add_after_quickly(KeyRef key, const Probe& probe, Nanos delay);
  Added insert_bytes(Seat& pinned, Slot& vacancy, KeyRef key, std::uint32_t hash);
  Added finish_add(Seat& pinned, KeyId id) noexcept;
  Added announce(Seat& pinned) noexcept;
  Added push_in_full(Seat& pinned, KeyId id) noexcept;
  Added post_in_full(Seat& pinned, KeyId id, Tick deadline) noexcept;
  Added add_until_in_full(Seat& pinned, KeyRef key, Tick deadline);
  bool start_in_full(Seat& pinned, KeyId id, RunHandle& lease, Consumer consumer);
  bool try_get_scheduled(Seat& pinned, RunHandle& lease, bool needs_cell);

  // These keep the pin. False if the run needs the general path.
  [[gnu::always_inline]] bool try_start(Seat& pinned, KeyId id, RunHandle& lease) noexcept {
    if (!state_.index.try_swap(id, kPlainlyReady, kPlainlyRunning)) [[unlikely]] {
      return false;
    }
    lease = state_.keys.lease(id, 0);
    state_.record(pinned, Step::started);
    return true;
  }
  bool try_end(Seat& seat, KeyId id, Ticket ticket) noexcept;
  bool try_end_labelled(Seat& pinned, KeyId id, Ticket ticket) noexcept;

  [[nodiscard]] bool needs_cells(Consumer consumer) const noexcept {
    return !consumer.worker() && state_.keys.integers();
  }
  bool try_get_in_full(RunHandle& lease, Consumer consumer);
  void end_in_full(KeyId id, const Outcome& outcome, Ticket ticket) noexcept;
  /// `cell` may be null.
  void end_held_run(KeyId id, void* cell, const Outcome* outcome, Ticket ticket,
                    bool observed) noexcept;
  /// For an entry of normal priority, as is the next.
  bool pop_unlisted(Call& call, KeyId& id) noexcept {
    return state_.doorbell.unlisted_keys.raised() &&
           state_.pop_unlisted(call, Priority::normal, id);
  }
  bool start(Call& call, KeyId id, RunHandle& lease) noexcept;
  std::size_t take(std::span<RunHandle> leases, Consumer consumer);
  /// Ask before a look at the lanes: once closed, that look sees every accepted add, unless a
  /// repair has yet to push it. If it finds nothing, ask whether the scheduler holds a key back.
  [[nodiscard]] bool gives_up(Consumer consumer) const noexcept {
    return !consumer.worker() && phase() == Phase::closed &&
           !state_.doorbell.unlisted_keys.pending();
  }
  /// Call while pinned, after a run was withdrawn or voided. With no id, any may have been.
  void note_withdrawal(std::optional<KeyId> id) noexcept;
  /// What a consumer tries before it sleeps.
  std::size_t linger(Seat* seat, std::span<RunHandle> leases, Consumer consumer, Nanos deadline,
                     const std::stop_token& stop);
  std::size_t wait_and_take(std::span<RunHandle> leases, Consumer consumer, Nanos deadline,
                            const std::stop_token& stop);
  /// What a custom backoff throws goes to `error`, which the caller logs once it has unpinned.
  void end(Call& call, KeyId id, const Outcome* outcome, Ticket ticket, Phase phase,
           RunObserver* observer, std::exception_ptr& error) noexcept;
  PlanChange end_planned(Call& call, KeyId id, const Outcome* outcome, Phase phase,
                         std::exception_ptr& error) noexcept;
  /// Deletes the engine if that leaves no claim open.
  void add_orphans(std::int64_t count) noexcept;

  const Nanos spin_;
  const Nanos forget_after_;
  Atomic<Phase> phase_{Phase::open};
  Atomic<RunObserver*> observer_{nullptr};
  Limiter limiter_;
  QueueState state_;
  Rules rules_;
  Scheduler scheduler_;
  Quiescence quiescence_;
  Housekeeper housekeeper_;
  std::mutex shutdown_mutex_;
  Atomic<std::int64_t> orphans_{0};
};

}  // namespace reconq::detail
