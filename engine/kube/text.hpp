// Strings for messages, headers and settings.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reconq::detail::kube {

std::string concat(std::initializer_list<std::string_view> parts);
/// Two capital digits.
std::string hex_of(char byte);
/// Printable ASCII, with every other byte escaped, and cut short after about `limit` characters.
std::string printable(std::string_view text, std::size_t limit = 1000);
/// With U+FFFD in place of what is not UTF-8.
std::string valid_utf8(std::string_view text);
bool has_control_character(std::string_view text) noexcept;
std::string_view without_blanks(std::string_view text) noexcept;
std::string lower_case(std::string_view text);
/// Leaves out the empty ones.
std::vector<std::string> pieces_of(std::string_view text, char separator);

std::string to_base64(std::string_view bytes);
/// Skips line breaks and spaces, which folded YAML has.
std::optional<std::string> from_base64(std::string_view text);

/// In UTC. The format is Abseil's.
std::string timestamp(std::chrono::system_clock::time_point time,
                      const char* format = "%Y-%m-%dT%H:%M:%SZ");
/// A fraction is dropped.
std::optional<std::int64_t> seconds_since_1970(std::string_view rfc3339);

/// Empty if it is not set.
std::string environment_value(const char* name);
/// Throws std::system_error, also for a file too large to hold settings.
std::string read_settings_file(const std::string& path);

}  // namespace reconq::detail::kube
