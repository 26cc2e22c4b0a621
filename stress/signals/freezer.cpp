#include "freezer.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "common.hpp"

namespace reconq::stress::signals {
namespace {

// Relaxed: only this thread and its handler use them, and move_to() has the fences for that.
constinit thread_local std::atomic<Place> this_place{Place::outside};
constinit thread_local std::atomic<bool> has_moved{false};
// Relaxed: it is written before the signal is sent.
constinit std::atomic<Place> wanted_place{Place::inside};

/// A pipe, since a handler may use one.
class Channel {
 public:
  void open() {
    if (pipe(ends_.data()) != 0) fail("cannot make a pipe");
  }
  void send(Place place) const noexcept {
    if (write(ends_[1], &place, sizeof place) != sizeof place) std::abort();
  }
  [[nodiscard]] Place receive() const noexcept {
    Place place{};
    while (read(ends_[0], &place, sizeof place) != sizeof place) {
      if (errno != EINTR) std::abort();
    }
    return place;
  }

 private:
  std::array<int, 2> ends_{};
};

constinit Channel reports;
constinit Channel thaws;

void on_signal(int /*signal*/) {
  const int saved_errno = errno;
  const Place place = has_moved.load(std::memory_order_relaxed)
                          ? this_place.load(std::memory_order_relaxed)
                          : Place::outside;
  // Before the report, after which the next freeze may be asked for.
  const bool freezes = place == wanted_place.load(std::memory_order_relaxed);
  reports.send(place);
  if (freezes) {
    has_moved.store(false, std::memory_order_relaxed);
    static_cast<void>(thaws.receive());
  }
  errno = saved_errno;
}

bool install() {
  reports.open();
  thaws.open();
  struct sigaction action{};
  action.sa_handler = on_signal;
  return sigaction(SIGUSR1, &action, nullptr) == 0;
}

void* allocate(std::size_t bytes, std::size_t alignment) {
  const Visit visit(Place::allocator);
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

void release(void* memory) noexcept {
  const Visit visit(Place::allocator);
  std::free(memory);
}

}  // namespace

Place move_to(Place place) noexcept {
  // The fences pair with on_signal(): no step of a call is compiled to the wrong side of a move.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const Place before = this_place.load(std::memory_order_relaxed);
  this_place.store(place, std::memory_order_relaxed);
  has_moved.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return before;
}

Place freeze_if_in(Place wanted, pthread_t thread) {
  static const bool installed = install();
  wanted_place.store(wanted, std::memory_order_relaxed);
  if (!installed || pthread_kill(thread, SIGUSR1) != 0) fail("cannot signal the victim");
  return reports.receive();
}

void thaw() { thaws.send(Place::outside); }

// The linker sends the library's calls of syscall() here.
extern "C" long __real_syscall(long number, ...);
extern "C" long __wrap_syscall(long number, ...) {
  // Like syscall() itself, this passes on six arguments however many there are.
  std::array<long, 6> words{};
  va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);

  const Place place = this_place.load(std::memory_order_relaxed);
  const bool waits = number == SYS_futex && static_cast<int>(words[1]) == FUTEX_WAIT_BITSET_PRIVATE;
  const Visit visit(waits && place == Place::inside ? Place::asleep : place);
  return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

}  // namespace reconq::stress::signals

// The standard library's other forms call these.
namespace signals = reconq::stress::signals;
void* operator new(std::size_t bytes) { return signals::allocate(bytes, 1); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return signals::allocate(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { signals::release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { signals::release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  signals::release(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  signals::release(memory);
}
