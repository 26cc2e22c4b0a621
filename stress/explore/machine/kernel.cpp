// Futexes, the clock, mappings and random numbers.
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "common.hpp"
#include "machine/arena.hpp"
#include "machine/mode.hpp"
#include "machine/shadow.hpp"
#include "machine/system.hpp"

namespace reconq::explore {
namespace {

constexpr Nanos kSecond = 1'000'000'000;

stress::Random entropy(0);

long fail_with(int error) {
  errno = error;
  return -1;
}

// The engine's futex is half of a word that it otherwise uses whole.
const void* word_of(const std::uint32_t* futex) {
  return futex - reinterpret_cast<std::uintptr_t>(futex) / sizeof *futex % 2;
}

// The kernel reads the latest value, but a wake orders nothing here.
long futex_wait(const std::uint32_t* futex, std::uint32_t expected, Nanos deadline, Site site) {
  step(deadline == kForever ? word_of(futex) : nullptr);
  touch(futex, sizeof *futex, Touch::atomic_read, site);
  if (*futex != expected) return fail_with(EAGAIN);
  if (exploring && active_chooser->deviate(Oddity::spurious_wake, 2) != 0) return fail_with(EINTR);
  if (tracing) trace(current, "  sleeps", site);
  return block(Wait::futex, futex, deadline) ? 0 : fail_with(ETIMEDOUT);
}

}  // namespace

void reset_kernel(std::uint64_t seed) { entropy = stress::Random(seed); }

Nanos deadline_of(const timespec* time) {
  if (time == nullptr || time->tv_sec >= kForever / kSecond) return kForever;
  return time->tv_sec * kSecond + time->tv_nsec;
}

RECONQ_WRAP(long, syscall, long number, std::uint32_t* futex, int operation, std::uint32_t value,
            const timespec* time, long fifth, long sixth) {
  // Also at load time, when the engine registers. Its light and heavy fences are then full ones.
  if (number == SYS_membarrier) return fail_with(ENOSYS);
  if (!guest_runs) return __real_syscall(number, futex, operation, value, time, fifth, sixth);
  const AsHost host;
  switch (number == SYS_futex ? operation & FUTEX_CMD_MASK : -1) {
    case FUTEX_WAIT:
      return futex_wait(futex, value, detail::saturating_add(now(), deadline_of(time)),
                        RECONQ_CALLER);
    case FUTEX_WAIT_BITSET:
      return futex_wait(futex, value, deadline_of(time), RECONQ_CALLER);
    case FUTEX_WAKE:
      step(word_of(futex));
      if (tracing) trace(current, "  wakes " + std::to_string(value), RECONQ_CALLER);
      wake(Wait::futex, futex, value);
      return 0;
    default:
      fail("the guest makes a system call that is not modelled");
  }
}

RECONQ_WRAP(int, clock_gettime, clockid_t clock, timespec* time) {
  if (!guest_runs) return __real_clock_gettime(clock, time);
  const AsHost host;
  step(nullptr, false);
  *time = {.tv_sec = now() / kSecond, .tv_nsec = now() % kSecond};
  return 0;
}

RECONQ_WRAP(int, nanosleep, const timespec* time, timespec* left) {
  if (!guest_runs) return __real_nanosleep(time, left);
  const AsHost host;
  step();
  // A nap may end early, and so time need not pass while a thread has work.
  spin();
  return 0;
}

RECONQ_WRAP(int, sched_yield) {
  if (!guest_runs) return __real_sched_yield();
  const AsHost host;
  spin();
  return 0;
}

RECONQ_WRAP(long, getrandom, void* buffer, std::size_t bytes, unsigned flags) {
  if (!guest_runs) return __real_getrandom(buffer, bytes, flags);
  const AsHost host;
  std::generate_n(static_cast<std::uint8_t*>(buffer), bytes, [] { return entropy.below(256); });
  return static_cast<long>(bytes);
}

RECONQ_WRAP(void*, mmap, void* at, std::size_t bytes, int access, int flags, int file,
            off_t offset) {
  if (!guest_runs) return __real_mmap(at, bytes, access, flags, file, offset);
  const AsHost host;
  return map_pages(bytes);
}

RECONQ_WRAP(int, munmap, void* memory, std::size_t bytes) {
  if (!guest_runs) return __real_munmap(memory, bytes);
  const AsHost host;
  unmap_pages(memory, bytes, RECONQ_CALLER);
  return 0;
}

RECONQ_WRAP(int, madvise, void* memory, std::size_t bytes, int advice) {
  if (!guest_runs) return __real_madvise(memory, bytes, advice);
  const AsHost host;
  if (advice == MADV_DONTNEED) discard_pages(memory, bytes, RECONQ_CALLER);
  return 0;
}

}  // namespace reconq::explore
