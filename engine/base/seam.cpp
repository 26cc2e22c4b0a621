#include "base/seam.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <ctime>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace reconq::detail::seam {
namespace {

constexpr Nanos kSecond = 1'000'000'000;

std::uint32_t* high_half(Atomic<std::uint64_t>& word) noexcept {
  static_assert(sizeof word == sizeof(std::uint64_t));
  return reinterpret_cast<std::uint32_t*>(&word) + (std::endian::native == std::endian::little);
}

Nanos read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// Register at load time, because it takes milliseconds once a process has threads.
[[gnu::constructor]] void register_for_membarrier() noexcept {
  has_membarrier.store(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED),
                       std::memory_order_relaxed);
}

}  // namespace

constinit std::atomic<bool> has_membarrier{false};

void heavy_fence() noexcept {
  full_fence();
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) &&
      has_membarrier.load(std::memory_order_relaxed)) [[unlikely]] {
    // The program has forbidden membarrier since it registered, with seccomp. Turn light fences
    // into full ones. Then wait far longer than a processor can buffer the stores that preceded an
    // earlier light fence.
    has_membarrier.store(false, std::memory_order_relaxed);
    for (const Nanos end = now() + 10'000'000; now() < end;) nap(1'000'000);
  }
  full_fence();
}

Nanos now() noexcept { return read_clock(CLOCK_MONOTONIC); }

Nanos coarse_now() noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }

bool cycles_never_stop() noexcept {
#if defined(__x86_64__) && !defined(RECONQ_SEAM_WATCHES)
  // Asked once, since a virtual machine traps the instruction.
  static const bool kInvariant = [] {
    unsigned unused = 0;
    unsigned features = 0;
    return __get_cpuid(0x80000007, &unused, &unused, &unused, &features) != 0 &&
           (features & 1U << 8U) != 0;
  }();
  return kInvariant;
#else
  return false;
#endif
}

void futex_wait(Atomic<std::uint64_t>& word, std::uint32_t expected, Nanos deadline) noexcept {
  const timespec time{.tv_sec = deadline / kSecond, .tv_nsec = deadline % kSecond};
  syscall(SYS_futex, high_half(word), FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kForever ? nullptr : &time, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(Atomic<std::uint64_t>& word, std::uint32_t count) noexcept {
  before_wake();
  syscall(SYS_futex, high_half(word), FUTEX_WAKE_PRIVATE, std::min<std::uint32_t>(count, INT_MAX));
}

void yield() noexcept { sched_yield(); }

void nap(Nanos time) noexcept {
  const timespec pause{.tv_sec = 0, .tv_nsec = time};
  nanosleep(&pause, nullptr);
}

void relax(unsigned turn) noexcept {
  if (turn < 64) {
    spin_hint();
  } else if (turn < 80) {
    sched_yield();
  } else {
    // A yield never lets a thread of lower real-time priority run.
    nap(50'000);
  }
}

void* map(std::size_t bytes, std::size_t alignment) noexcept {
  void* mapping =
      mmap(nullptr, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* memory = static_cast<std::byte*>(mapping);
  if (alignment != 0) {
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) & (alignment - 1);
    if (lead != 0) munmap(memory, lead);
    memory += lead;
    munmap(memory + bytes, alignment - lead);
  }
  // Where huge pages are always on, one touch would otherwise hold 2 MiB.
  want_huge_pages(memory, bytes, false);
  note_mapped(static_cast<std::ptrdiff_t>(bytes));
  return memory;
}

void unmap(void* memory, std::size_t bytes) noexcept {
  munmap(memory, bytes);
  note_mapped(-static_cast<std::ptrdiff_t>(bytes));
}

void want_huge_pages(void* memory, std::size_t bytes, bool wanted) noexcept {
  madvise(memory, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void discard(void* memory, std::size_t bytes) noexcept {
  // Skip a partial page: the kernel would round the range up, and discard its neighbours too.
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (bytes % page != 0) return;
#ifdef MADV_COLD
  // Splits a huge page that the range covers in part. Otherwise that part would leave the resident
  // count, but stay allocated until memory ran short.
  madvise(memory, bytes, MADV_COLD);
#endif
  madvise(memory, bytes, MADV_DONTNEED);
}

}  // namespace reconq::detail::seam
