#include "driver/interrupt.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace reconq::replay {
namespace {

// Relaxed throughout: neither publishes other data, and the descriptor is set before the handler is
// installed or any thread starts.
std::atomic<bool> was_interrupted{false};
std::atomic<int> wake_descriptor{-1};

// The descriptor wakes the feeder even if the signal came to another thread, or just before poll.
void on_interrupt(int /*signal*/) {
  const int saved = errno;
  was_interrupted.store(true, std::memory_order_relaxed);
  ::eventfd_write(wake_descriptor.load(std::memory_order_relaxed), 1);
  errno = saved;
}

}  // namespace

void catch_interrupt() {
  struct sigaction action{};
  // A shell starts background jobs with the signal ignored, and means it.
  if (::sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  const int descriptor = ::eventfd(0, EFD_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
  wake_descriptor.store(descriptor, std::memory_order_relaxed);
  action.sa_handler = on_interrupt;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, nullptr);
}

bool interrupted() noexcept { return was_interrupted.load(std::memory_order_relaxed); }

std::size_t InterruptibleSource::read(std::span<char> out) {
  auto wanted = std::to_array<pollfd>(
      {{.fd = file_->descriptor(), .events = POLLIN, .revents = 0},
       {.fd = wake_descriptor.load(std::memory_order_relaxed), .events = POLLIN, .revents = 0}});
  while (::poll(wanted.data(), wanted.size(), -1) < 0 && errno == EINTR) {
  }
  if (wanted[1].revents != 0) throw Interrupted();
  return file_->read(out);
}

}  // namespace reconq::replay
