#include "kube/packer.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <new>
#include <stdexcept>

namespace reconq::detail::kube {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

/// A parser keeps about 14 times the longest text that it has seen.
constexpr std::size_t kKeptText = std::size_t{1} << 20U;

[[noreturn]] void throw_too_deep() {
  throw std::invalid_argument("it is nested over " + std::to_string(kMaxDepth) + " levels deep");
}

template <class Integer>
bool reads_as(std::string_view digits) {
  Integer value = 0;
  return std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
}

// Go writes a float such as 1e20 as an integer, which simdjson refuses if it has over 64 bits. One
// such field in a custom resource must not stop its informer.
std::string with_huge_integers_as_reals(std::string_view text) {
  std::string out;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t number_end =
        in_string ? at : std::min(text.find_first_not_of("+-.0123456789Ee", at), text.size());
    const std::size_t other = in_string && text[at] == '\\' ? 2 : 1;
    const std::string_view token = text.substr(at, std::max(number_end - at, other));
    at += token.size();
    out += token;
    if (token == "\"") in_string = !in_string;
    if (token.size() > 2 && token.find_first_of(".Ee") == std::string_view::npos &&
        !reads_as<std::int64_t>(token) && !reads_as<std::uint64_t>(token)) {
      out += ".0";
    }
  }
  return out;
}

// Left to itself, g++ makes a call of each step of simdjson's iterators.
[[gnu::flatten, gnu::noinline]] void pack_other(packed::Writer& out, element value,
                                                std::size_t depth);

// Most values are strings or empty objects, and take no call.
// NOLINTNEXTLINE(misc-no-recursion): to kMaxDepth.
void pack_value(packed::Writer& out, element value, std::size_t depth) {
  if (value.is_string()) return out.string(value.get_string().value_unsafe());
  if (value.is_object() && depth <= kMaxDepth) {
    const simdjson::dom::object members = value.get_object().value_unsafe();
    if (members.begin() == members.end()) return out.tag(packed::kShortObject, std::uint8_t{0});
  }
  pack_other(out, value, depth);
}

// NOLINTNEXTLINE(misc-no-recursion)
void pack_members(packed::Writer& out, simdjson::dom::object object, std::size_t depth) {
  for (const auto& [name, value] : object) {
    out.string(name);
    pack_value(out, value, depth + 1);
  }
}

void pack_scalar(packed::Writer& out, element value) {
  switch (value.type()) {
    case element_type::INT64:
      return out.integer(value.get_int64().value_unsafe());
    case element_type::UINT64:
      return out.tag(packed::kUnsigned, value.get_uint64().value_unsafe());
    case element_type::DOUBLE:
      return out.tag(packed::kReal, value.get_double().value_unsafe());
    case element_type::BOOL:
      return out.tag(value.get_bool().value_unsafe() ? packed::kTrue : packed::kFalse);
    default:
      return out.tag(packed::kNull);
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void pack_other(packed::Writer& out, element value, std::size_t depth) {
  const bool named = value.is_object();
  if (!named && !value.is_array()) return pack_scalar(out, value);
  if (depth > kMaxDepth) throw_too_deep();
  const std::size_t start = out.open(named ? packed::kLongObject : packed::kLongArray);
  if (named) {
    pack_members(out, value.get_object().value_unsafe(), depth);
  } else {
    const simdjson::dom::array items = value.get_array().value_unsafe();
    for (const element item : items) pack_value(out, item, depth + 1);
  }
  out.close(start);
}

}  // namespace

element Packer::parse(std::string_view text, bool padded) {
  if (parser_.capacity() > kKeptText && text.size() <= kKeptText) *this = Packer();
  if (text.empty()) throw std::invalid_argument("it is empty");
  element root;
  simdjson::error_code error = parser_.parse(text.data(), text.size(), !padded).get(root);
  // Its name for that error depends on its version.
  if (error != simdjson::SUCCESS && error != simdjson::MEMALLOC && error != simdjson::DEPTH_ERROR) {
    const std::string mended = with_huge_integers_as_reals(text);
    error = parser_.parse(mended.data(), mended.size()).get(root);
  }
  if (error == simdjson::SUCCESS) return root;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::DEPTH_ERROR) throw_too_deep();
  throw std::invalid_argument(error == simdjson::UTF8_ERROR ? "it is not UTF-8"
                                                            : "it is not valid JSON");
}

Object Packer::pack(element object, const TypeMeta& type) {
  simdjson::dom::object members;
  if (object.get(members) != simdjson::SUCCESS) {
    throw std::invalid_argument("it is not a JSON object");
  }
  packed::Writer& out = out_;
  out.clear();
  const std::size_t start = out.open(packed::kLongObject);
  const auto supply = [&](std::string_view name, std::string_view value) {
    if (value.empty() || members[name].error() == simdjson::SUCCESS) return;
    out.string(name);
    out.string(value);
  };
  supply("kind", type.kind);
  supply("apiVersion", type.api_version);
  pack_members(out, members, 1);
  out.close(start);
  return Access::object_of(out.bytes());
}

}  // namespace reconq::detail::kube
