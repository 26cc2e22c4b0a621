// Helpers for tests that run a Manager.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <stop_token>
#include <string>

#include <reconq/manager.hpp>

#include "support/helpers.hpp"

namespace reconq::test {

/// Only sync() and `awaited` may be used while a manager runs it.
class FakeInformer {
 public:
  explicit FakeInformer(bool synced = true) : synced_(synced) {}

  void start() {
    on_start();
    ++starts;
  }
  void stop() {
    ++stops;
    on_stop();
  }
  bool wait_for_sync(const std::stop_token& token, Duration timeout) {
    allowed = timeout.nanoseconds();
    awaited.count_down();
    on_wait();
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, token, std::min<std::chrono::nanoseconds>(allowed, kPatience),
                             [this] { return synced_; });
  }

  void sync() {
    const std::lock_guard lock(mutex_);
    synced_ = true;
    changed_.notify_all();
  }

  std::function<void()> on_start = [] {};
  std::function<void()> on_wait = [] {};
  std::function<void()> on_stop = [] {};
  int starts = 0;
  int stops = 0;
  std::chrono::nanoseconds allowed{};
  std::latch awaited{1};

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool synced_;
};

/// The message of the `Error` that `call` throws.
template <class Error>
std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

class BackgroundRun {
 public:
  explicit BackgroundRun(Manager& manager)
      : report_(std::async(std::launch::async,
                           [&manager, stop = stop_.get_token()] { return manager.run(stop); })) {}
  BackgroundRun(const BackgroundRun&) = delete;
  BackgroundRun& operator=(const BackgroundRun&) = delete;
  ~BackgroundRun() { stop_.request_stop(); }

  ManagerReport finish() {
    stop_.request_stop();
    return report_.get();
  }

 private:
  std::stop_source stop_;
  std::future<ManagerReport> report_;
};

}  // namespace reconq::test
