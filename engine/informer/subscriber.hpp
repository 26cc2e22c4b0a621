// One handler: its filter, its backlog, its resyncs and whether it has synced.
//
// A queued handler has a Controller with one worker, as does a direct one with a resync period. The
// resync is a special key in that Controller: each run replays a few objects and requeues the key.
// So the source can take the writer lock between runs, and a slow handler slows its resync down.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/detail/informer_core.hpp>

#include "informer/backlog.hpp"
#include "informer/shared.hpp"
#include "informer/wait.hpp"
#include "memory/malloc_trimmer.hpp"

namespace reconq::detail::cache {

class Subscriber {
 public:
  enum class State : std::uint8_t { open, removed, stopped };

  /// Bad options throw std::invalid_argument.
  Subscriber(Shared& shared, Subscription subscription);

  /// Call it under the state mutex. Does nothing if it has already succeeded.
  void start();

  /// Only the writer calls these two. It calls seal_initial() after the last initial add.
  void tell(const Change& change) noexcept;
  void seal_initial() noexcept;

  /// No call of the handler is begun after this. Call it under the state mutex, and wake those that
  /// wait for sync. If it is called twice, the first reason is kept.
  void close(State reason) noexcept {
    // Release: pairs with state().
    if (!closed()) state_.store(reason, std::memory_order_release);
  }
  /// Waits for the worker to end. Do not call it from the user's callbacks, or under a lock.
  void join();
  // Acquire: pairs with join().
  [[nodiscard]] bool joined() const noexcept { return joined_.load(std::memory_order_acquire); }
  bool wait_settled(Duration timeout) { return !worker_ || worker_->wait_settled(timeout); }
  /// Returns a barrier for the events that wait or are being delivered now. Empty for a direct
  /// handler.
  [[nodiscard]] std::optional<Barrier> barrier();

  // Acquire: pairs with close() and finish_initial().
  [[nodiscard]] State state() const noexcept { return state_.load(std::memory_order_acquire); }
  [[nodiscard]] bool closed() const noexcept { return state() != State::open; }
  [[nodiscard]] bool synced() const noexcept { return synced_->load(std::memory_order_acquire); }

  [[nodiscard]] SyncFlag flag() const noexcept { return synced_; }
  [[nodiscard]] std::size_t backlog() const;
  /// The caller must hold the writer lock.
  Overflow::Progress retry_overflow(std::size_t limit) noexcept;

  /// Whether `thread`, which has begun a Wait, is in a run of this handler's worker.
  [[nodiscard]] bool runs_on(std::thread::id thread) const noexcept {
    return worker_thread_.is(thread);
  }
  /// Whether the writer still has to send this handler some initial adds.
  [[nodiscard]] bool awaits_initial_adds() const noexcept {
    // Relaxed: it is asked of a writer that has begun a Wait, which orders it.
    return unfinished_.load(std::memory_order_relaxed) >= kUnsealed / 2;
  }

 private:
  static constexpr Hash kResync = 0;
  static constexpr std::size_t kUnsealed = std::size_t{1} << 62U;

  struct Resync {
    std::uint64_t snapshots;  // The store's snapshot count when this resync began.
    std::size_t unreached;
  };

  void post(const Change& change) noexcept;
  Result deliver(Hash hash);
  Result resync();
  void filter_and_call(const Change& change) noexcept;
  bool passes(RawKey key, const Erased& object) noexcept;
  void call(const Change& change) noexcept;
  /// Whether the handler is closed. If a stop closed it, counts one event as dropped.
  bool drops_event() noexcept;
  void finish_initial(std::size_t count) noexcept;

  Shared& shared_;
  const Subscription subscription_;
  const std::shared_ptr<std::atomic<bool>> synced_ = std::make_shared<std::atomic<bool>>(false);
  std::atomic<State> state_{State::open};
  std::atomic<bool> joined_{false};
  // The number of initial adds not yet delivered, plus kUnsealed until seal_initial() is called.
  std::atomic<std::size_t> unfinished_{kUnsealed};
  bool started_ = false;               // Owned by the state mutex.
  std::optional<Resync> resync_;       // Only the worker uses it.
  std::vector<Backlog::Owned> taken_;  // Only the worker uses it.
  RunningThread worker_thread_;
  MallocTrimmer trimmer_;  // Tracks the backlog, which keeps deleted objects alive.
  Backlog backlog_;
  std::optional<Controller<Hash>> worker_;  // Last, so that it stops before the rest goes.
};

}  // namespace reconq::detail::cache
