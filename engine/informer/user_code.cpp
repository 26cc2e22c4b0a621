#include "informer/user_code.hpp"

#include <new>

#include <reconq/detail/log.hpp>

namespace reconq::detail::cache {
namespace {

std::string_view what_failed(ErrorOrigin origin) noexcept {
  switch (origin) {
    case ErrorOrigin::source:
      return "source";
    case ErrorOrigin::version:
      return "same_version or same_identity";
    case ErrorOrigin::index:
      return "index";
    case ErrorOrigin::handler:
    case ErrorOrigin::refused_add:
      break;
  }
  return "handler";
}

}  // namespace

void UserCode::report(const Error& error) noexcept {
  const ReentrancyGuard inside(*this);
  if (error.origin == ErrorOrigin::source && error.exception) {
    std::exception_ptr other = error.exception;  // Outlives the lock, and ends up as the old one.
    const std::lock_guard lock(mutex_);
    last_source_error_.swap(other);
  }
  errors_[static_cast<std::size_t>(error.origin)].add();
  if (!on_error_) return write_to_log(error);
  try {
    Error named = error;
    if (named.name.empty()) named.name = name_;
    on_error_(named);
  } catch (...) {
    write_to_log(error);
    log_exception(log_source(), error.key ? key_text_(*error.key) : "", "on_error threw",
                  std::current_exception());
  }
}

std::exception_ptr UserCode::last_source_error() const {
  const std::lock_guard lock(mutex_);
  return last_source_error_;
}

void UserCode::write_to_log(const Error& error) const noexcept {
  if (error.expected) return;
  const std::string key = error.key ? key_text_(*error.key) : "";
  try {
    std::string what(what_failed(error.origin));
    if (!error.name.empty()) what.append(" ").append(error.name);
    if (error.origin == ErrorOrigin::refused_add) {
      log(LogLevel::warning, log_source(), key, what + " keeps a key until its queue has room");
    } else {
      log_exception(log_source(), key, what + " failed", error.exception);
    }
  } catch (const std::bad_alloc&) {
    log_exception(log_source(), key, what_failed(error.origin), error.exception);
  }
}

}  // namespace reconq::detail::cache
