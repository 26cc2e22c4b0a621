// The untyped queue. include/reconq/queue.hpp states the contract; QueueState shows how the parts
// fit.
//
// Shutdown and destruction rest on one rule: a call reads the phase after it pins, and both are
// seq_cst. So whoever changes the phase and then waits for calls knows that every call has either
// ended or sees the new phase.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include <reconq/detail/queue_core.hpp>

#include "queue/housekeeper.hpp"
#include "queue/limiter.hpp"
#include "queue/queue_state.hpp"
#include "queue/quiescence.hpp"

namespace reconq::detail {

enum class Consumer : std::uint8_t {
  /// Hands its leases to claims, so integer keys get a cell. Gives up on a closed, empty queue.
  claim,
  /// Brings storage of its own, waits until stopped, and tells Quiescence only before it sleeps.
  worker,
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
  bool try_get(Lease& lease, Consumer consumer);
  /// For a worker, which then owes Quiescence a recheck.
  void end(KeyId id, const Outcome* outcome) noexcept;
  /// For a claim. May delete the engine.
  void end_claim(KeyId id, const void* key, const Outcome* outcome) noexcept;

  // engine_add.cpp
  Added add(KeyRef key);
  Added add_after(KeyRef key, Nanos delay);
  Added add_rate_limited(KeyRef key);
  void forget(KeyRef key);
  bool cancel(KeyRef key);
  std::uint32_t failures(KeyRef key);

  // engine_batch.cpp
  void add_many(std::span<const KeyRef> keys, Added* results);
  std::size_t try_get_many(std::span<Lease> leases, Consumer consumer);

  // engine_run.cpp
  std::size_t get(std::span<Lease> leases, Consumer consumer, Duration timeout,
                  const std::stop_token& stop);
  /// Pops the entries that the lanes hold now. The caller must start() each.
  std::vector<KeyId> pop_all();
  /// False if the key was cancelled. The lease is a worker's.
  bool start(KeyId id, Lease& lease) noexcept;
  /// Whether the run in progress has been cancelled.
  bool voided(KeyId id) noexcept;

  // engine.cpp
  [[nodiscard]] Totals totals() const noexcept { return state_.seats.totals(); }
  void count(Event event) noexcept;
  void shutdown() noexcept;
  /// After shutdown: withdraws every ready and owed run, and returns how many there were.
  std::size_t drop_owed_runs() noexcept;
  /// The lease is a worker's, and valid only during the visit.
  void for_each_running(const std::function<void(const Lease&)>& visitor);
  /// In place of delete: the engine goes once its open claims have ended.
  void release() noexcept;

  [[nodiscard]] Housekeeper& housekeeper() noexcept { return housekeeper_; }
  [[nodiscard]] Quiescence& quiescence() noexcept { return quiescence_; }
  void wait_for_calls() noexcept { state_.wait_for_calls(); }

 private:
  enum class Phase : std::uint8_t {
    open,
    closing,   ///< Adds are refused, but some that were accepted may not have pushed their keys.
    closed,    ///< Only the end of a claim can make a key ready.
    orphaned,  ///< The Queue is gone.
  };

  Engine(const QueueOptions& options, const KeyType& type);

  [[nodiscard]] Phase phase() const noexcept { return phase_.load(std::memory_order_seq_cst); }

  /// `state` with a run after `delay`.
  [[nodiscard]] KeyState scheduled(KeyState state, Nanos now, Nanos delay) const noexcept {
    return delay <= 0 ? state.added()
                      : state.delayed_until(state_.clock.scale().deadline(now, delay));
  }

  template <class Action>
  decltype(auto) with_probe(KeyRef key, Action action);
  /// Added::queued if an add of this key may go on.
  template <class Probe>
  Added admit(Call& call, Probe& probe);
  Added add_until(Call& call, KeyRef key, Tick deadline);
  /// One key of a batch. If it gets listed, `*listed++` is its id, which the caller must push.
  Added add_unpushed(Call& call, KeyRef key, std::uint32_t hash, KeyId*& listed);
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
  bool start_in_full(Seat& pinned, KeyId id, Lease& lease, Consumer consumer);
  bool try_end(Seat& seat, KeyId id) noexcept;

  static bool delays(const Outcome* outcome) noexcept {
    using Kind = Outcome::Kind;
    return outcome != nullptr && (outcome->kind == Kind::retry || outcome->kind == Kind::after);
  }
  [[nodiscard]] bool needs_cells(Consumer consumer) const noexcept {
    return consumer == Consumer::claim && state_.keys.integers();
  }
  Index::Home prefetch(KeyId id) noexcept {
    if (!state_.keys.integers()) state_.keys.prefetch(static_cast<Handle>(id));
    return state_.index.prefetch(hash_of(id));
  }
  bool try_get_in_full(Lease& lease, Consumer consumer);
  void end_in_full(KeyId id, const Outcome* outcome) noexcept;
  void end_claim_in_full(KeyId id, const void* key, const Outcome* outcome) noexcept;
  bool start(Call& call, KeyId id, Lease& lease) noexcept;
  std::size_t take(std::span<Lease> leases, Consumer consumer);
  /// Ask before a look at the lanes: once closed, that look sees every accepted add, unless a
  /// repair has yet to push it.
  [[nodiscard]] bool gives_up(Consumer consumer) const noexcept {
    return consumer == Consumer::claim && phase() == Phase::closed &&
           !state_.doorbell.unlisted_keys.pending();
  }
  /// What a consumer tries before it sleeps.
  std::size_t linger(Seat* seat, std::span<Lease> leases, Consumer consumer, Nanos deadline,
                     const std::stop_token& stop);
  std::size_t wait_and_take(std::span<Lease> leases, Consumer consumer, Nanos deadline,
                            const std::stop_token& stop);
  void end(Call& call, KeyId id, const Outcome* outcome, Phase phase) noexcept;
  void end_with_delay(Call& call, KeyId id, const Outcome& outcome, bool open) noexcept;
  [[nodiscard]] KeyState ended_plainly(KeyState state) const noexcept;
  /// Deletes the engine if that leaves no claim open.
  void add_orphans(std::int64_t count) noexcept;

  const Nanos spin_;
  const Nanos forget_after_;
  const bool drop_delay_at_start_;
  Atomic<Phase> phase_{Phase::open};
  Limiter limiter_;
  QueueState state_;
  Quiescence quiescence_;
  Housekeeper housekeeper_;
  std::mutex shutdown_mutex_;
  Atomic<std::int64_t> orphans_{0};
};

}  // namespace reconq::detail
