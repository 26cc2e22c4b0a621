#include <memory>
#include <mutex>
#include <utility>

#include <reconq/detail/log.hpp>

#include "log/stderr_log.hpp"

namespace reconq {
namespace {

using LogHandler = std::function<void(const LogRecord&)>;

struct InstalledHandler {
  std::mutex mutex;
  std::shared_ptr<const LogHandler> handler;
};

// Never destroyed, since a static controller may log while the process exits.
InstalledHandler& installed_handler() {
  static auto* const installed = new InstalledHandler;
  return *installed;
}

/// False if there is no handler, or it threw.
bool pass_to_handler(const LogRecord& record) {
  InstalledHandler& installed = installed_handler();
  std::unique_lock lock(installed.mutex);
  const std::shared_ptr<const LogHandler> handler = installed.handler;
  lock.unlock();
  if (!handler) return false;
  try {
    (*handler)(record);
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

void set_log_handler(LogHandler handler) {
  auto replacement = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  InstalledHandler& installed = installed_handler();
  const std::lock_guard lock(installed.mutex);
  installed.handler.swap(replacement);
}

void detail::log(LogLevel level, std::string_view source, std::string_view key,
                 std::string_view message) noexcept {
  try {
    const LogRecord record{level, std::string(source), std::string(key), std::string(message)};
    if (!pass_to_handler(record)) log_to_stderr(record);
  } catch (...) {  // NOLINT(bugprone-empty-catch): with no memory, only the counters have it.
  }
}

void detail::log_exception(std::string_view source, std::string_view key, std::string_view what,
                           const std::exception_ptr& exception) noexcept {
  try {
    log(LogLevel::error, source, key, std::string(what) + ": " + message_of(exception));
  } catch (...) {
    log(LogLevel::error, source, key, what);
  }
}

std::string detail::message_of(const std::exception_ptr& exception) {
  if (!exception) return "no exception";
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace reconq
