// The guest's threads, as fibers on the one real thread, and its clock.
//
// A thread runs until a step, where the Chooser may give the turn to another. That happens only
// while `exploring`; before and after, each thread runs until it waits, and nothing is checked
// for races. Time stands still until somebody moves it, or all threads wait.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/ticks.hpp"
#include "machine/chooser.hpp"
#include "machine/vector_clock.hpp"

namespace reconq::explore {

using detail::kForever;
using detail::Nanos;

/// What a thread is waiting for.
enum class Wait : std::uint8_t {
  nothing,
  start,
  rest,
  futex,
  lock,
  signal,
  join,
  nap,
  spin,
  ended
};

/// A thread's part of the memory model.
struct View {
  VectorClock clock;
  VectorClock fenced;  ///< What its relaxed stores release: its clock at its last release fence.
  VectorClock acquirable;   ///< What an acquire fence would add, from its relaxed loads.
  bool spinning = false;    ///< It must then come to see the latest stores.
  bool publishing = false;  ///< Its next step, if that is a fence, is a publishing fence.
  /// What the main thread has seen by waiting for rest. It never passes that on, or it would order
  /// the others' work.
  VectorClock borrowed;

  [[nodiscard]] std::uint32_t sees(ThreadId thread) const noexcept {
    return std::max(clock.of[thread], borrowed.of[thread]);
  }
};

/// Stops a thread before one of its steps, counted from 0, until thaw().
struct Freeze {
  ThreadId thread;
  std::uint64_t step;
};

inline constexpr ThreadId kMainThread = 0;
inline constexpr Nanos kOrigin = 1'000'000'000;

inline bool exploring = false;
inline ThreadId current = kMainThread;
inline std::array<View, kMaxThreads> views;
inline Chooser* active_chooser = nullptr;
/// These get no slab block, and nothing from an aligned or nothrow operator new. That is all that
/// the engine asks for in a call, but for mappings.
inline ThreadSet starved = 0;

/// Runs `main` as the first thread, until all threads have ended. Returns the steps explored.
std::uint64_t run_threads(const std::function<void()>& main, std::optional<Freeze> freeze);

ThreadId spawn(std::function<void()> body);
void join(ThreadId thread);
[[nodiscard]] ThreadId threads_made();
[[nodiscard]] Wait waits_for(ThreadId thread);
/// Runs as the guest, when this thread ends.
void at_exit(void (*function)(void*), void* argument);

void step(const void* address = nullptr, bool writes = true, bool is_pair = false);
/// Memory has changed, so a thread that spins has reason to look again.
void note_write();
/// Gives way until another thread has written something, or none can run.
void spin();

/// False if the deadline came first.
bool block(Wait reason, const void* object, Nanos deadline = kForever);
/// Wakes the longest waiting first, unless the Chooser deviates.
void wake(Wait reason, const void* object, std::size_t count = kMaxThreads);

[[nodiscard]] Nanos now();
void advance_time(Nanos step);
/// kForever if no thread has one.
[[nodiscard]] Nanos next_deadline();

/// For the main thread: returns once no other can run, with all their work visible.
void wait_for_rest();

[[nodiscard]] std::optional<ThreadId> frozen_thread();
void thaw();

}  // namespace reconq::explore
