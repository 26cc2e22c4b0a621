// Gives memory back. Each pass, or "round", runs in small steps so that timers stay on time. Only
// one thread at a time may use it.
//
// A round drops stale lane entries, stale timers and idle keys if there are many, and returns free
// chunks to the kernel. A thorough round also empties each thread's caches, and moves the records
// of waiting keys together if a few of them keep many chunks in use.
#pragma once

#include <cstdint>

#include "queue/queue_state.hpp"
#include "queue/timers.hpp"

namespace reconq::detail {

class Sweeper {
 public:
  Sweeper(QueueState& state, Timers& timers) noexcept : state_(state), timers_(timers) {}

  void begin_round(bool thorough) noexcept;
  [[nodiscard]] bool in_round() const noexcept { return stage_ != Stage::rest; }
  void step() noexcept;

 private:
  /// A round goes through these in order. After `trim` it may return to `keys` once, to move
  /// records.
  enum class Stage : std::uint8_t { keys, threads, tenants, errors, lanes, trim, rest };

  // Each does one step of its stage, and returns whether more is left.
  bool sweep(Index& index, IndexClient& client) noexcept;
  bool sweep_keys(ThreadContext& self) noexcept;
  bool empty_threads(ThreadContext& self) noexcept;
  bool compact_lanes(ThreadContext& self) noexcept;

  void relocate(ThreadContext& self, KeyId id, const Index::Lookup& key) noexcept;
  void reclaim(ThreadContext& self) noexcept;
  void end_stage(ThreadContext& self) noexcept;
  /// Call when another call is in the way or memory is short. The sweeper never waits for either.
  void ask_for_another_round() noexcept {
    incomplete_ = true;
    state_.wakeup.note_change();
  }

  QueueState& state_;
  Timers& timers_;
  Stage stage_ = Stage::rest;
  bool thorough_ = false;

  // What is still to do.
  bool keys_due_ = false;
  bool tenants_due_ = false;
  bool errors_due_ = false;
  bool lanes_due_ = false;
  bool may_relocate_ = false;
  bool relocating_ = false;
  bool failed_ = false;
  bool incomplete_ = false;

  // Where the stage has got to.
  Index::Cursor cursor_ = 0;
  ThreadContext* next_thread_ = nullptr;
  std::uint32_t next_lane_ = 0;
  SlabAllocator::Trim trim_;

  // The queue's counts when each kind of work was last done.
  std::uint64_t gone_ = 0;  // Keys that have stopped being live.
  std::uint64_t stale_entries_ = 0;
  std::uint64_t dropped_errors_ = 0;
  std::uint64_t settled_ = 0;  // Those keys, runs that have ended, and errors that were dropped.
};

}  // namespace reconq::detail
