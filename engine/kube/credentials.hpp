// The user's credentials, kept fresh. Any thread may call any function.
//
//  * Files are read for each request, under the mutex, so an older value never replaces a newer.
//  * One thread runs the plugin, under no lock. The others wait, each with its own patience, and
//    share its outcome. If it was cancelled or ran out of time, one of them runs the plugin anew.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "kube/config.hpp"
#include "kube/login.hpp"
#include "kube/patience.hpp"

namespace reconq::detail::kube {

class Credentials {
 public:
  explicit Credentials(const Config& config);

  /// Throws Error. If `refused` is what the plugin last gave, the plugin runs again.
  std::shared_ptr<const Login> get(const Patience& patience, const Login* refused = nullptr);

  /// `text`, which came from elsewhere, made fit for a message: printable, and with no credential.
  [[nodiscard]] std::string scrub(std::string_view text, std::size_t limit = 1000) const;

 private:
  void read_files();
  void adopt(Login login);
  void await_plugin(std::unique_lock<std::mutex>& lock, const Patience& patience);

  const UserConfig user_;
  std::vector<std::string> fixed_secrets_;

  mutable std::mutex mutex_;
  std::condition_variable_any plugin_ended_;
  std::shared_ptr<const Login> current_;
  std::deque<std::string> tokens_;  // Newest first. A request may outlive the one that it used.
  bool plugin_running_ = false;
  std::uint64_t outcomes_ = 0;
  std::string failure_;  // Of the latest outcome, or empty.
};

}  // namespace reconq::detail::kube
