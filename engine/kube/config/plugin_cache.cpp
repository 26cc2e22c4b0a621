#include "kube/config/plugin_cache.hpp"

#include <exception>
#include <numeric>
#include <system_error>
#include <utility>

#include <reconq/detail/log.hpp>

namespace reconq::detail::kube {

std::int64_t unix_seconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

PluginCache::PluginCache(std::function<Credential(const std::stop_token&)> run,
                         std::function<std::int64_t()> now)
    : run_(std::move(run)), now_(std::move(now)) {}

std::shared_ptr<const Credential> PluginCache::get(const RequestDeadline& deadline,
                                                   const Credential* refused) {
  std::unique_lock lock(mutex_);
  const std::int64_t now = now_();
  if (current_ && (current_.get() == refused || now >= current_->expiry)) current_.reset();
  // Each run halves the time to the next, so a plugin that fails, or that gives the same token
  // again from a cache of its own, runs about a dozen times in a token's hour.
  if (!running_ && (!current_ || now > std::midpoint(last_start_, current_->expiry))) {
    try {
      start_run(now);
    } catch (const std::system_error& error) {
      if (current_) return current_;
      deadline.fail(Error::Kind::credentials,
                    concat({"no thread can be started for the exec plugin: ", error.what()}));
    }
  }
  if (current_) return current_;

  const std::shared_ptr<Run> run = running_;
  while (!run->ended) {
    deadline.check("the exec plugin");
    ++run->waiters;
    deadline.wait(changed_, lock, [&] { return run->ended; });
    --run->waiters;
  }
  if (!run->credential) deadline.fail(Error::Kind::credentials, run->failure);
  return run->credential;
}

void PluginCache::start_run(std::int64_t now) {
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }
  running_ = std::make_shared<Run>();
  last_start_ = now;
  changed_.notify_all();
}

void PluginCache::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return running_ != nullptr; })) {
    lock.unlock();
    std::shared_ptr<const Credential> credential;
    std::string failure;
    try {
      credential = std::make_shared<const Credential>(run_(stop));
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (stop.stop_requested()) return;

    lock.lock();
    const std::shared_ptr<Run> run = std::exchange(running_, nullptr);
    run->ended = true;
    run->credential = credential;
    run->failure = failure;
    if (credential) current_ = credential;
    changed_.notify_all();
    if (credential || run->waiters > 0) continue;
    lock.unlock();
    log(LogLevel::error, kLogSource, "", failure);
    lock.lock();
  }
}

}  // namespace reconq::detail::kube
