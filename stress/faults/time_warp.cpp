#include "time_warp.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <ctime>

#include "injector.hpp"

namespace reconq::stress::faults {

// The labels are the names that the linker's --wrap uses. On Linux, a variadic call passes integers
// as a plain one does.
long real_syscall(long, ...) __asm__("__real_syscall");
long wrap_syscall(long, long, long, long, long, long, long) __asm__("__wrap_syscall");
// Not wrapped but replaced, so that the clocks of libstdc++ jump too.
int get_time(clockid_t, timespec*) noexcept __asm__("clock_gettime");

namespace {

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;

// seq_cst: a thread that hears of a jump, by any route, reads the new time.
std::atomic<bool> warping{false};
std::atomic<std::int64_t> steady_offset{0};
std::atomic<std::int64_t> wall_offset{0};
std::atomic<int> futex_sleepers{0};

std::int64_t nanos_of(const timespec& time) noexcept {
  return time.tv_sec * kNanosPerSecond + time.tv_nsec;
}

timespec timespec_of(std::int64_t nanos) noexcept {
  return {.tv_sec = nanos / kNanosPerSecond, .tv_nsec = nanos % kNanosPerSecond};
}

int get_true_time(clockid_t clock, timespec* time) noexcept {
  static const auto get = reinterpret_cast<decltype(&get_time)>(dlsym(RTLD_NEXT, "clock_gettime"));
  return get(clock, time);
}

std::int64_t offset_of(clockid_t clock) noexcept {
  if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
    return steady_offset.load(std::memory_order_seq_cst);
  }
  const bool wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  return wall ? wall_offset.load(std::memory_order_seq_cst) : 0;
}

// The kernel knows nothing of the jumps, so this waits in slices. The caller sees only one wait.
long wait_warped(long word, long operation, long expected, std::int64_t deadline, long mask) {
  constexpr std::int64_t kSlice = 1'000'000;
  const clockid_t clock =
      (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  for (;;) {
    timespec time{};
    get_true_time(clock, &time);
    const std::int64_t left = deadline - (nanos_of(time) + offset_of(clock));
    time = timespec_of(nanos_of(time) + std::clamp<std::int64_t>(left, 0, kSlice));
    const long status = real_syscall(SYS_futex, word, operation, expected, &time, 0L, mask);
    if (status == 0 || errno != ETIMEDOUT || left <= kSlice) return status;
  }
}

}  // namespace

TimeWarp::TimeWarp() noexcept { warping.store(true, std::memory_order_seq_cst); }

TimeWarp::~TimeWarp() {
  warping.store(false, std::memory_order_seq_cst);
  steady_offset.store(0, std::memory_order_seq_cst);
  wall_offset.store(0, std::memory_order_seq_cst);
}

void TimeWarp::jump_steady(std::chrono::nanoseconds step) noexcept {
  steady_offset.fetch_add(step.count(), std::memory_order_seq_cst);
  tally(Fault::clock_jump);
}

void TimeWarp::jump_wall(std::chrono::nanoseconds step) noexcept {
  wall_offset.fetch_add(step.count(), std::memory_order_seq_cst);
  tally(Fault::clock_jump);
}

std::chrono::nanoseconds true_time() noexcept {
  timespec time{};
  get_true_time(CLOCK_MONOTONIC, &time);
  return std::chrono::nanoseconds(nanos_of(time));
}

int sleepers() noexcept { return futex_sleepers.load(std::memory_order_seq_cst); }

int get_time(clockid_t clock, timespec* time) noexcept {
  const int status = get_true_time(clock, time);
  if (status == 0) *time = timespec_of(nanos_of(*time) + offset_of(clock));
  return status;
}

long wrap_syscall(long number, long word, long operation, long value, long timeout, long other,
                  long mask) {
  if (number != SYS_futex || (operation & 0x7f) != FUTEX_WAIT_BITSET) {
    return real_syscall(number, word, operation, value, timeout, other, mask);
  }
  futex_sleepers.fetch_add(1, std::memory_order_seq_cst);
  const auto* deadline = std::bit_cast<const timespec*>(timeout);
  const long status = deadline != nullptr && warping.load(std::memory_order_seq_cst)
                          ? wait_warped(word, operation, value, nanos_of(*deadline), mask)
                          : real_syscall(number, word, operation, value, timeout, other, mask);
  if (status != 0 && errno == EINTR) tally(Fault::interrupt);
  futex_sleepers.fetch_sub(1, std::memory_order_seq_cst);
  return status;
}

}  // namespace reconq::stress::faults
