// The user's credentials and the cluster's CA bundle, kept fresh. Any thread may call any function.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kube/config/config.hpp"
#include "kube/config/credential.hpp"
#include "kube/config/plugin_cache.hpp"
#include "kube/request_deadline.hpp"

namespace reconq::detail::kube {

/// A value whose file, if it has one, is read at each use. While the file is missing or bad, as
/// when it is being replaced, the last good value is used, and one warning is logged.
class RotatingValue {
 public:
  /// `what` names the value in the warning.
  RotatingValue(const char* what, const Renewable& first, CredentialCheck check)
      : what_(what), file_(first.file), check_(check), value_(first.value) {}

  std::string newest();

 private:
  const char* what_;
  const std::string file_;
  CredentialCheck check_;

  std::mutex mutex_;  // Held while the file is read, so an older value never replaces a newer.
  std::string value_;
  bool failing_ = false;
};

class CredentialSource {
 public:
  /// A plugin is killed once it has run for `plugin_limit`.
  CredentialSource(const Config& config, Nanos plugin_limit);

  /// Throws Error. If `refused` is what the plugin last gave, the plugin runs again.
  std::shared_ptr<const Credential> get(const RequestDeadline& deadline,
                                        const Credential* refused = nullptr);

  /// The CA bundle in PEM. If it is empty, the system's CAs are trusted.
  std::string authority() { return authority_.newest(); }

  /// Makes untrusted `text` safe for a message: printable, and with credentials removed.
  [[nodiscard]] std::string scrub(std::string_view text, std::size_t limit = 1000) const;

 private:
  void remember(const std::string& token);

  RotatingValue authority_;
  RotatingValue token_;
  RotatingValue certificate_;
  RotatingValue key_;
  std::string basic_;
  std::vector<std::string> fixed_secrets_;

  mutable std::mutex mutex_;
  std::deque<std::string> tokens_;  // Newest first. A request may outlive the token it used.

  std::optional<PluginCache> plugin_;  // Last, since its thread reads authority_.
};

}  // namespace reconq::detail::kube
