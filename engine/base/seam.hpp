// The "seam": the engine's only access to atomics, futexes, the clock and the kernel's memory, so
// that tests can run the shipped source on their own versions of them. RECONQ_SEAM_HEADER names a
// header that supplies Atomic and the first hooks below. If it defines RECONQ_SEAM_WATCHES, it also
// supplies before_spin(), note_usable() and before_publishing_fence().
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/ticks.hpp"

#ifdef RECONQ_SEAM_HEADER
#include RECONQ_SEAM_HEADER
#else
namespace reconq::detail {

template <class T>
using Atomic = std::atomic<T>;

namespace seam {
/// Called before each slab allocation. A test returns false to make it fail.
constexpr bool admit_allocation() noexcept { return true; }
inline void before_wake() noexcept {}
inline void before_pair_swap(const void* /*pair*/) noexcept {}
inline void note_mapped(std::ptrdiff_t /*bytes*/) noexcept {}
}  // namespace seam

}  // namespace reconq::detail
#endif

namespace reconq::detail {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);
static_assert(sizeof(void*) == 8, "reconq needs a 64-bit target");

inline constexpr std::size_t kCacheLine = 64;

/// For a lambda on a hot path. C++20 has no place for the attribute's standard form there.
#define RECONQ_INLINE __attribute__((always_inline))

namespace seam {

#ifndef RECONQ_SEAM_WATCHES
inline void before_spin() noexcept {}
/// Called when part of a slab is allocated or freed.
inline void note_usable(const void* /*memory*/, std::size_t /*bytes*/, bool /*usable*/) noexcept {}
/// Called before a fence that takes the place of a write: see Record::confirm().
inline void before_publishing_fence() noexcept {}
#endif

/// The steady clock.
Nanos now() noexcept;
/// A cheaper now(), which may lag by up to one kernel tick.
Nanos coarse_now() noexcept;

/// The processor's cycle counter, or always 0 where there is none that is cheap to read.
inline std::uint64_t cycles() noexcept {
#if defined(__x86_64__) && !defined(RECONQ_SEAM_WATCHES)
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

/// Whether that counter runs at one rate, even while the processor sleeps.
bool cycles_never_stop() noexcept;

/// Sleeps while the high half of `word` is `expected`, until woken or the steady clock reaches
/// `deadline`. May return early.
void futex_wait(Atomic<std::uint64_t>& word, std::uint32_t expected, Nanos deadline) noexcept;
void futex_wake(Atomic<std::uint64_t>& word, std::uint32_t count) noexcept;

/// Backs off for one iteration of a loop that waits for another thread; `turn` counts from 0. Only
/// calls that are documented to wait may use it.
void relax(unsigned turn) noexcept;

void yield() noexcept;
/// Sleeps for `time`, which must be under a second. May return early.
void nap(Nanos time) noexcept;

inline void spin_hint() noexcept {
  before_spin();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

inline void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

/// Set while the kernel lets heavy_fence() order the other threads. It is not an Atomic, because
/// it is no part of any protocol that a test explores.
extern constinit std::atomic<bool> has_membarrier;

/// A light fence and a heavy fence order each other as two full fences do. The light one costs
/// nothing. The heavy one interrupts each running thread of the process, so it must be rare. Where
/// the kernel refuses membarrier(2), both are full fences.
inline void light_fence() noexcept {
  // Relaxed: it is set only after the registration, and heavy_fence() does not rely on it.
  if (has_membarrier.load(std::memory_order_relaxed)) [[likely]] {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } else {
    full_fence();
  }
}
void heavy_fence() noexcept;

// Both prefetches contain an asm, or g++ would find that they have no effect and drop the calls.
inline void prefetch_to_read(const void* address) noexcept {
  __builtin_prefetch(address, 0);
  asm volatile("");
}

/// Fetches a cache line for writing, so that it moves between cores once, and not once for the read
/// and again for the write.
inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  // The builtin emits this only for newer targets, though older ones treat it as a no-op.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
  asm volatile("");
#endif
}

/// Zeroed memory that costs nothing until touched, or null. `alignment` is 0 or a power of two.
void* map(std::size_t bytes, std::size_t alignment) noexcept;
void unmap(void* memory, std::size_t bytes) noexcept;
/// Advises the kernel whether to use huge pages. Memory from map() starts without them.
void want_huge_pages(void* memory, std::size_t bytes, bool wanted) noexcept;
/// Gives the pages back to the kernel, and keeps the addresses.
void discard(void* memory, std::size_t bytes) noexcept;

}  // namespace seam
}  // namespace reconq::detail
