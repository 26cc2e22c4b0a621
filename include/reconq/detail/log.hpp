// How the library's parts write to the log. Call these with no lock held that an add could need.
#pragma once

#include <cstdint>
#include <exception>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include <reconq/log.hpp>

namespace reconq::detail {

void log(LogLevel level, std::string_view source, std::string_view key,
         std::string_view message) noexcept;

/// Logs "`what`: " and the exception's message, as an error.
void log_exception(std::string_view source, std::string_view key, std::string_view what,
                   const std::exception_ptr& exception) noexcept;

/// The exception's what().
std::string message_of(const std::exception_ptr& exception);

/// A key as a LogRecord shows it. Empty if writing it throws, so that the error is still logged.
template <class Key>
std::string key_text(const Key& key) noexcept {
  try {
    if constexpr (std::is_same_v<Key, std::string> || std::is_same_v<Key, std::string_view>) {
      return std::string(key);
    } else if constexpr (std::is_integral_v<Key> && sizeof(Key) <= sizeof(std::uint64_t)) {
      return std::to_string(key);
    } else if constexpr (std::is_pointer_v<Key>) {
      return key_text(reinterpret_cast<std::uintptr_t>(key));  // A char* need not point to text.
    } else if constexpr (requires(std::ostream& out) { out << key; }) {
      std::ostringstream out;
      out << key;
      return std::move(out).str();
    } else if constexpr (std::is_enum_v<Key>) {
      return std::to_string(static_cast<std::underlying_type_t<Key>>(key));
    } else {
      return "(a key with no operator<<)";
    }
  } catch (...) {
    return {};
  }
}

}  // namespace reconq::detail
