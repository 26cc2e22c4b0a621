// What the list reader and the watch reader share.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "kube/packer.hpp"

namespace reconq::detail::kube {

/// To a server, a resource version of "0" means any version at all.
constexpr bool names_a_version(std::string_view version) noexcept {
  return !version.empty() && version != "0";
}

/// `during` is such as "GET /api/v1/pods".
[[noreturn]] void throw_bad_reply(std::string_view during, std::string_view cause);

/// Parses the values in a reply. One that came in a single piece is read where it lies. Every
/// failure is an Error of kind bad_reply, and `what` names the value in it.
class ReplyParser {
 public:
  /// A value may have `allowance` more bytes than an object may.
  ReplyParser(std::string during, std::size_t max_object_bytes, std::size_t allowance = 0)
      : during_(std::move(during)), max_object_bytes_(max_object_bytes), allowance_(allowance) {}

  [[nodiscard]] bool holds_part() const noexcept { return !held_.empty(); }
  /// Keeps part of a value whose end is yet to come.
  void hold(std::string_view part, std::string_view what);
  /// Parses what is held, followed by the first `length` of `bytes`. The result is valid until the
  /// next call.
  simdjson::dom::element parse(std::string_view bytes, std::size_t length, std::string_view what);

  Object pack(simdjson::dom::element object, std::string_view what, const TypeMeta& type = {});
  /// A copy that has the fields of `type`.
  Object with_type(const Object& object, const TypeMeta& type);

  [[noreturn]] void fail(std::string_view cause) const { throw_bad_reply(during_, cause); }

 private:
  void check_size(std::size_t more, std::string_view what) const;

  std::string during_;
  std::size_t max_object_bytes_;
  std::size_t allowance_;
  std::string held_;
  Packer packer_;
};

}  // namespace reconq::detail::kube
