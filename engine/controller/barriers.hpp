// A controller's barriers. Any thread may call them; one mutex guards all of their state.
//
// While any barrier has a key pending, each run ends under that mutex and is counted at once. A
// cancel must be lock-free, so it only marks its key's range of ids in Withdrawals and wakes the
// waiters. The next thread to read a barrier checks the keys of the marked ranges, a few ranges at
// a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <reconq/barrier.hpp>

#include "base/linked_list.hpp"
#include "controller/withdrawals.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {

class Barriers final : private RunObserver {
 public:
  explicit Barriers(Engine& engine) noexcept : engine_(&engine) {}

  /// How many workers there are to run keys. Without any, only a caller of run_ready does.
  void set_workers(std::size_t workers) noexcept;

  /// Drops every pending key. After this, nothing here touches the engine.
  void close() noexcept;

 private:
  friend class BarrierState;

  void lock() noexcept override { mutex_.lock(); }
  void unlock() noexcept override { mutex_.unlock(); }
  void ended(KeyId id, const Change& change, const Outcome& outcome) noexcept override;
  void withdrawn(std::optional<KeyId> id) noexcept override;

  /// Counts as dropped the keys whose owed run was withdrawn, as by a cancel. The caller must hold
  /// engine_mutex_, but not mutex_.
  void count_withdrawals() noexcept;
  /// How many workers wait at a barrier that has keys pending. Call it under mutex_.
  [[nodiscard]] std::size_t waiting_workers() const noexcept;

  EventCount changes_;
  std::unique_ptr<Withdrawals> withdrawals_;  // Set once, under both mutexes, by the first barrier.
  // Keeps the engine alive while a waiter uses it. Lock it before mutex_.
  std::mutex engine_mutex_;
  std::mutex mutex_;
  Engine* engine_;  // Null once closed. Closing takes both mutexes.
  LinkedList<BarrierState> open_;
  std::size_t workers_ = 0;
};

class BarrierState : public Links<BarrierState> {
 public:
  explicit BarrierState(std::shared_ptr<Barriers> all) noexcept : all_(std::move(all)) {}
  BarrierState(const BarrierState&) = delete;
  BarrierState& operator=(const BarrierState&) = delete;
  ~BarrierState();

  /// Walks the index to collect the keys to wait for. Call once, before the barrier is shared.
  void cover(Engine& engine);

  bool wait(Nanos deadline) noexcept;
  BarrierStatus status() noexcept;

 private:
  friend class Barriers;

  struct Key {
    KeyId id;
    std::uint8_t runs_left;  // 0 once it is counted.
  };

  bool wait_for_others(Nanos deadline) noexcept;

  // The caller of these must hold Barriers::mutex_.
  /// Null unless the key is pending.
  Key* find_pending(KeyId id) noexcept;
  /// Whether a pending key has yet to start its run.
  [[nodiscard]] bool needs_a_worker(ThreadContext& thread) const noexcept;
  void ended(KeyId id, const Change& change, const Outcome& outcome) noexcept;
  void count(Key& key, std::size_t& tally) noexcept;
  /// Counts the withdrawn keys among these ids as dropped.
  void count_withdrawals(ThreadContext& thread, KeyId first, KeyId last) noexcept;
  void close_if_done() noexcept;
  void close() noexcept;

  std::shared_ptr<Barriers> all_;
  std::vector<Key> keys_;  // Sorted by id.
  std::size_t waiting_workers_ = 0;
  BarrierStatus status_;
  bool open_ = false;
  bool covering_ = true;
};

}  // namespace reconq::detail
