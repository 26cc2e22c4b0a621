// A thread that waits on a queue's descriptor with epoll, as a user's event loop does.
#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <functional>
#include <thread>
#include <utility>

#include "common.hpp"

namespace reconq::stress {

/// It has no timeout, which could make up for a lost wake-up.
class EventLoop {
 public:
  EventLoop(int descriptor, std::function<void()> on_readable)
      : on_readable_(std::move(on_readable)) {
    for (const int watched : {descriptor, stop_}) {
      epoll_event event{.events = EPOLLIN, .data = {.fd = watched}};
      if (epoll_ctl(epoll_, EPOLL_CTL_ADD, watched, &event) != 0) fail("epoll_ctl failed");
    }
    thread_ = std::thread([this] { run(); });
  }
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  ~EventLoop() {
    eventfd_write(stop_, 1);
    thread_.join();
    close(stop_);
    close(epoll_);
  }

 private:
  void run() const {
    for (epoll_event event{};;) {
      if (epoll_wait(epoll_, &event, 1, -1) != 1) continue;
      if (event.data.fd == stop_) return;
      on_readable_();
    }
  }

  std::function<void()> on_readable_;
  int epoll_ = epoll_create1(EPOLL_CLOEXEC);
  int stop_ = eventfd(0, EFD_CLOEXEC);
  std::thread thread_;
};

}  // namespace reconq::stress
