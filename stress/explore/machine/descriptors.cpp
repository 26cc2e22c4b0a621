#include "machine/descriptors.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "machine/mode.hpp"
#include "machine/report.hpp"
#include "machine/system.hpp"

namespace reconq::explore {
namespace {

constexpr int kEpollFd = 1000;
constexpr int kEventFd = 1001;
constexpr int kTimerFd = 1002;

struct Descriptors {
  unsigned open = 0;
  bool watches_event = false;
  bool watches_timer = false;
  eventfd_t signals = 0;
  Nanos due = kForever;
} descriptors;

int open_descriptor(int number) {
  ++descriptors.open;
  return number;
}

void use_descriptor(int given, int expected, const std::string& what, Site site) {
  if (given != expected) fail("the guest uses the wrong descriptor");
  step(&descriptors);
  if (tracing) trace(current, "  " + what, site);
}

}  // namespace

void reset_descriptors() { descriptors = {}; }

bool loop_is_readable() {
  return (descriptors.watches_event && descriptors.signals != 0) ||
         (descriptors.watches_timer && descriptors.due <= now());
}

Nanos loop_deadline() { return descriptors.due > now() ? descriptors.due : kForever; }

unsigned open_descriptors() { return descriptors.open; }

RECONQ_WRAP(int, epoll_create1, int flags) {
  return guest_runs ? open_descriptor(kEpollFd) : __real_epoll_create1(flags);
}

RECONQ_WRAP(int, eventfd, unsigned value, int flags) {
  return guest_runs ? open_descriptor(kEventFd) : __real_eventfd(value, flags);
}

RECONQ_WRAP(int, timerfd_create, int clock, int flags) {
  return guest_runs ? open_descriptor(kTimerFd) : __real_timerfd_create(clock, flags);
}

RECONQ_WRAP(int, close, int number) {
  if (!guest_runs) return __real_close(number);
  descriptors = {.open = descriptors.open - 1};
  return 0;
}

RECONQ_WRAP(int, epoll_ctl, int epoll, int operation, int inner, epoll_event* event) {
  if (!guest_runs) return __real_epoll_ctl(epoll, operation, inner, event);
  (inner == kEventFd ? descriptors.watches_event : descriptors.watches_timer) =
      operation == EPOLL_CTL_ADD && event->events == EPOLLIN;
  return 0;
}

RECONQ_WRAP(int, eventfd_write, int number, eventfd_t value) {
  if (!guest_runs) return __real_eventfd_write(number, value);
  const AsHost host;
  use_descriptor(number, kEventFd, "signals the eventfd", RECONQ_CALLER);
  descriptors.signals += value;
  return 0;
}

RECONQ_WRAP(int, eventfd_read, int number, eventfd_t* value) {
  if (!guest_runs) return __real_eventfd_read(number, value);
  const AsHost host;
  use_descriptor(number, kEventFd, "clears the eventfd", RECONQ_CALLER);
  *value = std::exchange(descriptors.signals, 0);
  if (*value != 0) return 0;
  errno = EAGAIN;
  return -1;
}

RECONQ_WRAP(int, timerfd_settime, int number, int flags, const itimerspec* when, itimerspec* old) {
  if (!guest_runs) return __real_timerfd_settime(number, flags, when, old);
  const AsHost host;
  if (flags != TFD_TIMER_ABSTIME) fail("a relative timerfd is not modelled");
  const Nanos due = deadline_of(&when->it_value);
  use_descriptor(number, kTimerFd, "sets the timerfd to " + std::to_string(due), RECONQ_CALLER);
  descriptors.due = due == 0 ? kForever : due;
  return 0;
}

}  // namespace reconq::explore
