#include "base/loop_fd.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace reconq::detail {
namespace {

int checked(int result) {
  if (result >= 0) return result;
  throw std::system_error(errno, std::generic_category(), "reconq: Driver::caller: no descriptor");
}

timespec timespec_of(Nanos time) noexcept {
  return {.tv_sec = time / 1'000'000'000, .tv_nsec = time % 1'000'000'000};
}

}  // namespace

LoopFd::Descriptor::Descriptor(int opened) : number(checked(opened)) {}

LoopFd::Descriptor::~Descriptor() { close(number); }

LoopFd::LoopFd()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  for (const int inner : {event_.number, timer_.number}) {
    epoll_event readable{.events = EPOLLIN, .data = {}};
    checked(epoll_ctl(epoll_.number, EPOLL_CTL_ADD, inner, &readable));
  }
}

[[gnu::noinline]] void LoopFd::signal() const noexcept { eventfd_write(event_.number, 1); }

bool LoopFd::clear_signal() const noexcept {
  eventfd_t signals = 0;
  return eventfd_read(event_.number, &signals) == 0;
}

[[gnu::noinline]] bool LoopFd::bring_forward(Nanos time) noexcept {
  for (Nanos seen = due_.load(std::memory_order_seq_cst); time < seen;) {
    if (due_.compare_exchange_weak(seen, time, std::memory_order_seq_cst,
                                   std::memory_order_seq_cst)) {
      set_timer();
      return true;
    }
  }
  return false;
}

void LoopFd::set_timer() const noexcept {
  Nanos due = 0;
  do {  // Repeats when another thread changed the deadline, and may have set the timer first.
    due = due_.load(std::memory_order_seq_cst);
    // Zero turns the timer off.
    const itimerspec when{.it_interval = {},
                          .it_value = timespec_of(due == kForever ? 0 : std::max<Nanos>(due, 1))};
    timerfd_settime(timer_.number, TFD_TIMER_ABSTIME, &when, nullptr);
  } while (due_.load(std::memory_order_seq_cst) != due);
}

}  // namespace reconq::detail
