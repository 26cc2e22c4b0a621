// Finds where a JSON value ends, in input that arrives in pieces of any size. It leaves all checks
// to the parser.
#pragma once

#include <cstddef>
#include <string_view>

namespace reconq::detail::kube {

constexpr bool is_json_space(char c) noexcept {
  return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

class JsonFramer {
 public:
  /// Returns how many of `bytes` complete the current value, or npos if it continues. After a
  /// complete value, the next call starts another.
  std::size_t cut(std::string_view bytes) noexcept;

 private:
  /// Reads 64 bytes of a container, or up to its end, and returns how many. It returns 0 with
  /// nothing changed if a backslash is outside a string, where it escapes nothing.
  std::size_t skim(const char* block) noexcept;

  std::size_t cut_bytewise(std::string_view bytes, std::size_t at) noexcept;

  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace reconq::detail::kube
