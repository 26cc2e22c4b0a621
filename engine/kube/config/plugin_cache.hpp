// The credentials that an exec plugin last gave, renewed before they expire. Any thread may call
// get.
//
//  * The plugin runs on a thread of its own, which the first call starts. A caller that gives up
//    leaves it running, so a plugin may take longer than any one request is willing to wait.
//  * A call waits only if there are no valid credentials, and all that wait share one run.
//  * Once half the time from the start of the last run to the expiry has passed, a call starts the
//    next run, and meanwhile uses the old credentials.
//  * The failure of a run for which no one waits is logged.
//  * The destructor kills a plugin that is running.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "kube/config/credential.hpp"
#include "kube/request_deadline.hpp"

namespace reconq::detail::kube {

/// Uses the system clock, as a credential's expiry does.
std::int64_t unix_seconds();

class PluginCache {
 public:
  /// `run` throws if the plugin fails, and returns soon once its token fires.
  explicit PluginCache(std::function<Credential(const std::stop_token&)> run,
                       std::function<std::int64_t()> now = unix_seconds);

  /// Throws Error. If `refused` is what the plugin last gave, the plugin runs again.
  std::shared_ptr<const Credential> get(const RequestDeadline& deadline,
                                        const Credential* refused = nullptr);

 private:
  struct Run {
    int waiters = 0;
    bool ended = false;
    std::shared_ptr<const Credential> credential{};  // Null if it failed.
    std::string failure{};
  };

  void start_run(std::int64_t now);
  void serve(const std::stop_token& stop);

  const std::function<Credential(const std::stop_token&)> run_;
  const std::function<std::int64_t()> now_;

  std::mutex mutex_;  // Guards the fields below, and each Run.
  std::condition_variable_any changed_;
  std::shared_ptr<const Credential> current_;
  std::int64_t last_start_ = 0;
  std::shared_ptr<Run> running_;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace reconq::detail::kube
