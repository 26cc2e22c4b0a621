// A controller's barriers. Any thread may call them; one mutex owns all of their state.
//
// While any barrier has a key pending, each run ends under that mutex and is counted at once. A
// cancel is lock-free, so it only wakes the waiters, who then look at the key's plan themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <reconq/barrier.hpp>

#include "queue/engine.hpp"
#include "queue/linked_list.hpp"

namespace reconq::detail {

class Barriers final : private RunObserver {
 public:
  explicit Barriers(Engine& engine) noexcept : engine_(&engine) {}

  /// Drops every pending key. After this, nothing here touches the engine.
  void close() noexcept;

 private:
  friend class BarrierState;

  void lock() noexcept override { mutex_.lock(); }
  void unlock() noexcept override { mutex_.unlock(); }
  void ended(const PlanChange& change, const Outcome& outcome) noexcept override;
  void withdrawn() noexcept override { changes_.notify_all(); }

  EventCount changes_;
  std::mutex engine_mutex_;  // Keeps the engine while a waiter pins it, before the other mutex.
  std::mutex mutex_;
  Engine* engine_;  // Null once closed, which takes both.
  LinkedList<BarrierState> open_;
};

class BarrierState : public Links<BarrierState> {
 public:
  explicit BarrierState(std::shared_ptr<Barriers> all) noexcept : all_(std::move(all)) {}
  BarrierState(const BarrierState&) = delete;
  BarrierState& operator=(const BarrierState&) = delete;
  ~BarrierState();

  /// Call once, before the barrier is shared. It walks the index.
  void cover(Engine& engine);

  bool wait(Nanos deadline) noexcept;
  BarrierStatus status() noexcept { return refresh(true); }

 private:
  friend class Barriers;

  struct Key {
    KeyId id;
    std::uint8_t runs_left;  // 0 once it is counted.
  };

  BarrierStatus refresh(bool all) noexcept;

  // All under the mutex.
  void ended(const PlanChange& change, const Outcome& outcome) noexcept;
  void count(Key& key, std::size_t& tally) noexcept;
  /// Counts withdrawn keys as dropped: all of them, or those before the first that is pending.
  void look(bool all) noexcept;
  void close_if_done() noexcept;
  void close() noexcept;

  std::shared_ptr<Barriers> all_;
  std::vector<Key> keys_;  // By id.
  std::size_t first_pending_ = 0;
  BarrierStatus status_;
  bool open_ = false;
  bool covering_ = true;
};

}  // namespace reconq::detail
