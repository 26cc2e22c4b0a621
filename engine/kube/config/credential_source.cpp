#include "kube/config/credential_source.hpp"

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <reconq/detail/log.hpp>

#include "kube/config/plugin.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::size_t kTokensRemembered = 32;

}  // namespace

std::string RotatingValue::newest() {
  if (file_.empty()) return value_;  // Then nothing writes it.
  std::string failure;
  std::unique_lock lock(mutex_);
  try {
    value_ = check_(read_settings_file(file_));
  } catch (const std::system_error& error) {
    failure = "cannot be read: " + error.code().message();
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
  const bool was_failing = std::exchange(failing_, !failure.empty());
  std::string value = value_;
  lock.unlock();
  if (!failure.empty() && !was_failing) {
    // The warning leaves out the path, which may be the credential itself in the wrong field.
    log(LogLevel::warning, kLogSource, "",
        concat({"the last good ", what_, " is used, because its file ", failure}));
  }
  return value;
}

CredentialSource::CredentialSource(const Config& config, Nanos plugin_limit)
    : authority_("certificate authority", config.cluster.authority, checked_certificate),
      token_("token", config.user.token, checked_token),
      certificate_("client certificate", config.user.certificate, checked_certificate),
      key_("client key", config.user.key, checked_key),
      fixed_secrets_(proxy_secrets(config.cluster.proxy)) {
  const UserConfig& user = config.user;
  if (!user.username.empty()) {
    basic_ = to_base64(user.username + ":" + user.password);
    fixed_secrets_.push_back(basic_);
    fixed_secrets_.push_back(user.password);
  }
  remember(user.token.value);
  if (user.plugin) {
    plugin_.emplace([this, plugin = *user.plugin, plugin_limit](const std::stop_token& stop) {
      return run_plugin(plugin, authority(), plugin_limit, stop);
    });
  }
}

std::shared_ptr<const Credential> CredentialSource::get(const RequestDeadline& deadline,
                                                        const Credential* refused) {
  std::shared_ptr<const Credential> credential =
      plugin_ ? plugin_->get(deadline, refused)
              : std::make_shared<const Credential>(Credential{.token = token_.newest(),
                                                              .basic = basic_,
                                                              .certificate = certificate_.newest(),
                                                              .key = key_.newest()});
  remember(credential->token);
  return credential;
}

void CredentialSource::remember(const std::string& token) {
  const std::lock_guard lock(mutex_);
  if (token.empty() || (!tokens_.empty() && tokens_.front() == token)) return;
  tokens_.push_front(token);
  if (tokens_.size() > kTokensRemembered) tokens_.pop_back();
}

std::string CredentialSource::scrub(std::string_view text, std::size_t limit) const {
  std::vector<std::string> secrets = fixed_secrets_;
  {
    const std::lock_guard lock(mutex_);
    secrets.insert(secrets.end(), tokens_.begin(), tokens_.end());
  }
  std::string clean;
  while (!text.empty() && clean.size() <= limit) {
    // Hide the longest match, since one secret may be a prefix of another.
    std::size_t hidden = 0;
    for (const std::string& secret : secrets) {
      if (text.starts_with(secret)) hidden = std::max(hidden, secret.size());
    }
    clean += hidden > 0 ? "[hidden]" : text.substr(0, 1);
    text.remove_prefix(std::max<std::size_t>(hidden, 1));
  }
  return printable(clean, limit);
}

}  // namespace reconq::detail::kube
