#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "reader/reader.hpp"
#include "reader/text.hpp"

namespace reconq::replay {

/// Checks JSON's grammar as bytes arrive, and copies the tokens to a buffer.
///
/// simdjson needs a whole document in memory and knows no line numbers. This finds where records
/// end and where they go wrong, and lets its caller drop a list's items from the copy one by one.
/// reconq::kube's JsonFramer only counts brackets, so after a cut line it would swallow the records
/// that follow, and a live stream would show no fault.
/// Each call that reads throws Fault.
class JsonScanner {
 public:
  /// Where a record began, for messages.
  struct Origin {
    std::uint64_t line = 0;
    bool indented = false;  ///< Its opening bracket stands alone on that line.
  };

  JsonScanner(Text& text, const ReaderOptions& options) : text_(&text), options_(options) {}

  /// The first byte of the next token. It is a fault if the input ends.
  int peek();

  /// Copies one value of any type.
  void value();

  /// Copies the '{' or '[' that peek() has shown. False if its closing bracket follows at once.
  bool open();
  /// Copies a member's name and colon. The name keeps its quotes, and is valid until the next copy.
  std::string_view member_name();
  /// Takes the comma after a member or an element and returns true, or else copies `closer`.
  /// The commas of an array are not copied if `keep_comma` is false.
  bool more(char closer, bool keep_comma = true);

  /// Marks the next token as the start of a record. Returns the enclosing one's origin.
  Origin begin_record();
  void resume_record(Origin outer) noexcept { origin_ = outer; }

  [[nodiscard]] std::string& copy() noexcept { return copy_; }

 private:
  void string();
  void escape();
  void scalar();
  void take(std::string_view bytes);
  void take(char byte);
  int peek_in_token();

  [[noreturn]] void unexpected(std::string_view wanted, int found) const;
  [[noreturn]] void malformed(const std::string& cause) const;
  [[noreturn]] void cut_off() const;
  [[noreturn]] void too_large() const;

  Text* text_;
  ReaderOptions options_;
  std::string copy_;
  std::size_t depth_ = 0;
  Origin origin_;
};

}  // namespace reconq::replay
