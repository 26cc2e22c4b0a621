// A real epoll loop, for the tests of Driver::caller.
#pragma once

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

#include "support/helpers.hpp"

namespace reconq::test {

/// A budget that no poll of a test uses up.
inline constexpr std::chrono::seconds kAmple = kPatience;

/// Whether `fd` is readable, or becomes so within `timeout`.
inline bool readable(int fd, std::chrono::milliseconds timeout = {}) {
  pollfd watched{.fd = fd, .events = POLLIN, .revents = 0};
  return ::poll(&watched, 1, static_cast<int>(timeout.count())) == 1;
}

/// Polls until the descriptor is quiet, which may take one wake-up for nothing but no more.
inline testing::AssertionResult goes_quiet(int fd, const std::function<void()>& serve) {
  for (int polls = 0; readable(fd); ++polls) {
    if (polls == 2) return testing::AssertionFailure() << "the loop spins";
    serve();
  }
  return testing::AssertionSuccess();
}

enum class Trigger : std::uint8_t { level, edge };

inline std::string trigger_name(const testing::TestParamInfo<Trigger>& trigger) {
  return trigger.param == Trigger::level ? "Level" : "Edge";
}

class Epoll {
 public:
  explicit Epoll(int fd, Trigger trigger = Trigger::level) {
    epoll_event event{.events = trigger == Trigger::edge ? EPOLLIN | EPOLLET : +EPOLLIN,
                      .data = {}};
    if (epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event) != 0) throw std::runtime_error("epoll_ctl");
  }
  Epoll(const Epoll&) = delete;
  Epoll& operator=(const Epoll&) = delete;
  ~Epoll() { close(epoll_); }

  [[nodiscard]] bool wait(std::chrono::milliseconds timeout) const {
    epoll_event event{};
    return epoll_wait(epoll_, &event, 1, static_cast<int>(timeout.count())) == 1;
  }

  /// Calls `serve` at each wake-up until `done`, and returns how often. Throws, which fails the
  /// test, if a wake-up is lost.
  int run_until(const std::function<bool()>& done, const std::function<void()>& serve) const {
    int wake_ups = 0;
    for (; !done(); ++wake_ups) {
      if (!wait(kPatience)) throw std::runtime_error("the loop was not woken");
      serve();
    }
    return wake_ups;
  }

 private:
  int epoll_ = epoll_create1(EPOLL_CLOEXEC);
};

}  // namespace reconq::test
