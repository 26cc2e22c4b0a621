// What the list reader and the watch reader share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "kube/json/metadata_scanner.hpp"
#include "kube/json/packer.hpp"

namespace reconq::detail::kube {

/// `during` is such as "GET /api/v1/pods".
[[noreturn]] void throw_bad_reply(std::string_view during, std::string_view cause);

/// Parses the values in a reply. A value that arrived in a single piece is parsed in place. Every
/// failure is an Error of kind bad_reply.
///
/// An item or an event that is too large or too deep does not fail the reply: MetadataScanner's
/// summary takes its place, and unreadable() says why.
class ReplyParser {
 public:
  enum class Value : std::uint8_t { list_member, item, event };

  /// A value that goes on for this long past the limit may have no end, and fails the reply.
  static constexpr std::size_t kMaxExcessBytes = std::size_t{64} << 20U;

  ReplyParser(std::string during, std::size_t max_object_bytes)
      : during_(std::move(during)), max_object_bytes_(max_object_bytes) {}

  [[nodiscard]] bool holds_part() const noexcept { return size_ != 0; }
  /// Keeps part of a value whose end is yet to come.
  void hold(std::string_view part, Value what);
  /// Parses what is held, followed by the first `length` of `bytes`. The result is valid until the
  /// next call.
  simdjson::dom::element parse(std::string_view bytes, std::size_t length, Value what);

  Object pack(simdjson::dom::element object, Value what, const TypeMeta& type = {});
  /// A copy that has the fields of `type`.
  Object with_type(const Object& object, const TypeMeta& type);

  /// Null unless `object`, from the last parse(), is a summary. Fails if that names no object.
  [[nodiscard]] std::exception_ptr unreadable(const Object& object, Value what) const {
    return excess_.empty() ? nullptr : excess_error(object, what);
  }

  [[noreturn]] void fail(std::string_view cause) const { throw_bad_reply(during_, cause); }

 private:
  /// Counts `part`, and returns whether the value is too large and so went to the scanner.
  bool scan_if_too_large(std::string_view part, Value what);
  simdjson::dom::element parse_summary(Value what, std::string excess);
  [[nodiscard]] std::string too_large() const;
  [[nodiscard]] std::exception_ptr excess_error(const Object& object, Value what) const;

  std::string during_;
  std::size_t max_object_bytes_;
  std::size_t size_ = 0;  // The size of the value so far.
  std::string held_;
  std::optional<MetadataScanner> scanner_;
  std::string excess_;  // Which limit the last value exceeded, or empty.
  Packer packer_;
};

}  // namespace reconq::detail::kube
