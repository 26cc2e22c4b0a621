// A controller on an event loop, as the Subject of wake_workload.hpp.
#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <stop_token>
#include <thread>

#include <reconq/controller.hpp>

#include "reconq_subject.hpp"

namespace reconq::bench {

template <class Key>
class Loop {
 public:
  explicit Loop(auto visit) : controller(visiting(visit), {.queue = {.driver = Driver::caller}}) {}

  /// Waits for the descriptor and polls the controller. False if it stayed quiet for `timeout_ms`.
  bool turn(int timeout_ms) {
    pollfd readable{.fd = controller.fd(), .events = POLLIN, .revents = 0};
    if (::poll(&readable, 1, timeout_ms) <= 0) return false;
    controller.poll(std::chrono::milliseconds(1));
    return true;
  }

  Controller<Key> controller;
};

/// The loop's own thread adds, as the handler of a socket would, and goes back to its descriptors.
template <class Key>
class CallersLoop {
 public:
  explicit CallersLoop(auto visit) : loop_(visit) {}

  void add(typename Controller<Key>::KeyView key) {
    loop_.controller.add(key);
    settle();
  }

  void settle() {
    while (loop_.turn(0)) {
    }
  }

  void stop() { loop_.controller.shutdown(Shutdown::finish_running, std::chrono::minutes(1)); }

 private:
  Loop<Key> loop_;
};

/// The loop sleeps on a thread of its own, which an add has to wake.
template <class Key>
class RemoteLoop {
 public:
  explicit RemoteLoop(auto visit)
      : loop_(visit), thread_([this](const std::stop_token& stop) {
          while (!stop.stop_requested()) loop_.turn(100);
        }) {}

  void add(typename Controller<Key>::KeyView key) { loop_.controller.add(key); }
  void settle() { check_finished(loop_.controller.wait_settled(std::chrono::minutes(1))); }
  void stop() { thread_ = {}; }

 private:
  Loop<Key> loop_;
  std::jthread thread_;
};

template <template <class> class Pool>
struct OnLoop {
  template <class Key>
  static Pool<Key> make_pool(std::size_t /*keys*/, std::size_t /*workers*/, auto visit) {
    return Pool<Key>(visit);
  }
};

}  // namespace reconq::bench
