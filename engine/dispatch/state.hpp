// What a dispatcher shares with its async calls, which may outlive it. Any thread may call it.
//
// No thread holds two mutexes of it at once. Under a shard's, nothing of the user's is destroyed:
// it is moved out, and dealt with after the unlock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include <reconq/call_outcome.hpp>
#include <reconq/detail/object_entry.hpp>
#include <reconq/dispatcher_options.hpp>
#include <reconq/dispatcher_stats.hpp>

#include "dispatch/call_types.hpp"
#include "dispatch/object_table.hpp"
#include "queue/clock.hpp"
#include "workers/inside.hpp"

namespace reconq::detail::dispatch {

/// It only moves forward.
enum class Stage : std::uint8_t { open, draining, cancelled };

using EntryPtr = std::unique_ptr<Entry, DestroyEntry>;

/// Both need the shard's mutex. An entry with no waiting call gives an empty Owed.
void put_waiting(Entry& entry, Owed&& call) noexcept;
[[nodiscard]] Owed take_waiting(Entry& entry) noexcept;

class State {
 public:
  State(const DispatcherOptions& options, DestroyEntry destroy_entry);

  [[nodiscard]] Stage stage() const noexcept {
    // Relaxed: whoever acts on it holds a mutex that advance() takes after the store.
    return stage_.load(std::memory_order_relaxed);
  }
  /// False if it had got that far already. Either way, whoever saw an earlier stage under a shard's
  /// mutex has since unlocked it.
  bool advance(Stage stage) noexcept;

  [[nodiscard]] EntryPtr own(Entry* entry) const noexcept { return {entry, destroy_entry_}; }
  /// Counts one more object, unless that is one too many.
  [[nodiscard]] bool admit_object() noexcept;
  void count_out_object() noexcept { objects_.fetch_sub(1, std::memory_order_relaxed); }
  /// Under the shard's mutex: takes the entry out of the table if it has no call and no holder.
  [[nodiscard]] EntryPtr erase_if_unused(Shard& shard, Entry& entry) noexcept;

  /// Work is an accepted call until its callback has returned, or the end of an attempt.
  void begin_work() noexcept {
    // Relaxed: the shard's mutex orders it before the work's end, and before a close waits.
    work_.fetch_add(1, std::memory_order_relaxed);
  }
  void end_work() noexcept;
  [[nodiscard]] bool idle() const noexcept {
    // Acquire: pairs with end_work().
    return work_.load(std::memory_order_acquire) == 0;
  }
  /// `deadline` is on the steady clock.
  bool wait_idle(Nanos deadline) noexcept;
  /// Waits for `changed` once. False, with no wait, if `deadline` has passed.
  bool sleep(std::unique_lock<std::mutex>& lock, Nanos deadline) noexcept;

  /// Destroys the call and tells its callback. Call it under no lock.
  void deliver(Owed call, CallStatus status) noexcept;
  /// For an accepted call that has been taken from its entry, if there was one. One that waited for
  /// a retry has failed, whatever `status` is.
  void dismiss(Owed call, CallStatus status) noexcept;

  void count_exception() noexcept { exceptions_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] DispatcherStats stats() const;

  ObjectTable table;
  CallTypes types;
  const Clock clock;
  const std::uint32_t max_retries;

 private:
  const std::size_t max_objects_;
  const DestroyEntry destroy_entry_;
  std::atomic<Stage> stage_{Stage::open};

  alignas(64) std::atomic<std::size_t> work_{0};
  // Relaxed, both: they publish nothing.
  std::atomic<std::size_t> objects_{0};
  std::atomic<std::uint64_t> exceptions_{0};

 public:
  std::mutex mutex;
  std::condition_variable changed;  // The work has ended, or the stage or a deadline has moved.
};

/// The thread may be running the user's code, and so must not wait for calls.
using InsideCall = Inside<State>;
/// That code is merge, sync or is_no_op, and the thread may hold an object of this table.
using InsideRules = Inside<ObjectTable>;

}  // namespace reconq::detail::dispatch
