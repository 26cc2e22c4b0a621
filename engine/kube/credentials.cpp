#include "kube/credentials.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kube/plugin.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::size_t kTokensRemembered = 32;

/// A file that is missing or half written is being replaced, and the last good value serves.
std::string newest_value(const std::string& file, std::string (*check)(std::string_view),
                         const std::string& last) {
  if (file.empty()) return last;
  try {
    return check(read_settings_file(file));
  } catch (const std::runtime_error&) {
    return last;
  }
}

bool has_expired(const Login& login) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count() >= login.expiry;
}

}  // namespace

Credentials::Credentials(const Config& config)
    : user_(config.user), fixed_secrets_(proxy_secrets(config.cluster.proxy)) {
  if (user_.plugin) return;
  Login login{
      .token = user_.token.value, .certificate = user_.certificate.value, .key = user_.key.value};
  if (!user_.username.empty()) {
    login.basic = to_base64(user_.username + ":" + user_.password);
    fixed_secrets_.push_back(login.basic);
    fixed_secrets_.push_back(user_.password);
  }
  adopt(std::move(login));
}

std::shared_ptr<const Login> Credentials::get(const Patience& patience, const Login* refused) {
  std::unique_lock lock(mutex_);
  if (!user_.plugin) {
    read_files();
  } else if (!current_ || current_.get() == refused || has_expired(*current_)) {
    current_.reset();
    await_plugin(lock, patience);
  }
  return current_;
}

void Credentials::read_files() {
  Login login{.token = newest_value(user_.token.file, checked_token, current_->token),
              .basic = current_->basic,
              .certificate =
                  newest_value(user_.certificate.file, checked_certificate, current_->certificate),
              .key = newest_value(user_.key.file, checked_key, current_->key)};
  if (!login.same_as(*current_)) adopt(std::move(login));
}

void Credentials::adopt(Login login) {
  if (!login.token.empty() && (tokens_.empty() || tokens_.front() != login.token)) {
    tokens_.push_front(login.token);
    if (tokens_.size() > kTokensRemembered) tokens_.pop_back();
  }
  current_ = std::make_shared<const Login>(std::move(login));
}

void Credentials::await_plugin(std::unique_lock<std::mutex>& lock, const Patience& patience) {
  std::uint64_t before = outcomes_;
  while (!current_) {
    if (outcomes_ != before && !failure_.empty()) patience.fail(Error::Kind::credentials, failure_);
    before = outcomes_;
    patience.check("the exec plugin");
    if (plugin_running_) {
      patience.wait(plugin_ended_, lock, [&] { return !plugin_running_ || outcomes_ != before; });
      continue;
    }
    plugin_running_ = true;
    lock.unlock();
    const auto end_run = [&] {
      lock.lock();
      plugin_running_ = false;
      plugin_ended_.notify_all();
    };
    std::optional<Login> login;
    std::string failure;
    try {
      login = run_plugin(*user_.plugin, patience);
    } catch (const PluginFailure& error) {
      failure = error.what();
    } catch (...) {
      end_run();
      throw;
    }
    end_run();
    ++outcomes_;
    failure_ = std::move(failure);
    if (login) adopt(std::move(*login));
  }
}

std::string Credentials::scrub(std::string_view text, std::size_t limit) const {
  std::vector<std::string> secrets = fixed_secrets_;
  {
    const std::lock_guard lock(mutex_);
    secrets.insert(secrets.end(), tokens_.begin(), tokens_.end());
  }
  std::string clean;
  while (!text.empty() && clean.size() <= limit) {
    // The longest, since one secret may start with another.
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
