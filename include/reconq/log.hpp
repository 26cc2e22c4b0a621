// The log, which gets the errors that no hook handles. A healthy program logs nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace reconq {

enum class LogLevel : std::uint8_t { warning, error };

/// One log message. The strings are not escaped, so a handler must escape them for its own format.
struct LogRecord {
  LogLevel level = LogLevel::error;
  /// The name of the controller, informer or other part that met the error, or its kind if unnamed.
  std::string source{};
  /// The key concerned, or empty. A struct key is written with its operator<<, if it has one.
  std::string key{};
  std::string message{};
};

/// Sends each record of this process to `handler`, instead of to stderr. An empty handler restores
/// the default, which prints a few lines a second and counts the rest.
///
/// The handler runs on the thread that met the error, so calls may overlap. It never runs inside an
/// add to a Queue or a Controller. If it throws, that record goes to stderr.
///
/// Any thread may call this at any time. It does not wait for calls of the old handler that are in
/// progress, and the last of those destroys it.
void set_log_handler(std::function<void(const LogRecord&)> handler);

}  // namespace reconq
