// What the JSON reader and the plain key reader share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "reader/lookahead.hpp"

namespace reconq::replay {

/// An InputError that does not know its file's name yet.
class Fault : public std::runtime_error {
 public:
  Fault(std::uint64_t line, const std::string& cause) : std::runtime_error(cause), line_(line) {}

  [[nodiscard]] std::uint64_t line() const noexcept { return line_; }

 private:
  std::uint64_t line_;
};

/// Decoded input and its line number. Line feeds must be passed by skip_space alone.
class Text {
 public:
  /// `line` is the caller's, so that it is still known once an exception has unwound the readers.
  Text(Lookahead& bytes, std::uint64_t& line) : bytes_(&bytes), line_(&line) {}

  [[nodiscard]] Lookahead& bytes() const noexcept { return *bytes_; }
  [[nodiscard]] std::uint64_t line() const noexcept { return *line_; }

  /// Returns the next byte after white space, without taking it, or Lookahead::kEnd.
  int skip_space() {
    for (;; bytes_->skip(1)) {
      const int byte = bytes_->peek();
      if (byte == '\n') {
        ++*line_;
      } else if (byte != ' ' && byte != '\t' && byte != '\r') {
        return byte;
      }
    }
  }

  /// Also skips byte-order marks, which joining files leaves between records.
  int skip_space_and_marks();

 private:
  Lookahead* bytes_;
  std::uint64_t* line_;
};

[[nodiscard]] bool is_utf8(std::string_view text) noexcept;

/// The start of `text` in quotes, with all but printable ASCII escaped, so that a terminal can show
/// it whatever it holds.
[[nodiscard]] std::string excerpt(std::string_view text, std::size_t max_bytes = 60);

/// Why `key` cannot be one, or an empty string.
[[nodiscard]] std::string key_problem(std::string_view key, std::size_t max_bytes);

}  // namespace reconq::replay
