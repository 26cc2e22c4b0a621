#include "kube/json/packer.hpp"

#include <algorithm>
#include <cstdint>
#include <new>
#include <stdexcept>
#include <vector>

namespace reconq::detail::kube {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

/// A parser keeps about 14 times as much memory as the longest text that it has parsed.
constexpr std::size_t kKeptText = std::size_t{1} << 20U;

/// Recursion is faster, and a loop takes over below this depth.
constexpr std::size_t kRecursionDepth = 32;

// Without `flatten`, g++ does not inline the steps of simdjson's iterators.
[[gnu::flatten, gnu::noinline]] void pack_other(packed::Writer& out, element value,
                                                std::size_t depth);

// Most values are strings or empty objects, and take no call.
// NOLINTNEXTLINE(misc-no-recursion): to kRecursionDepth.
void pack_value(packed::Writer& out, element value, std::size_t depth) {
  if (value.is_string()) return out.string(value.get_string().value_unsafe());
  if (value.is_object()) {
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

[[gnu::cold, gnu::noinline]] void pack_without_recursion(packed::Writer& out, element value) {
  // An open object or array. Only the matching one of its two ranges is used.
  struct Container {
    std::size_t start;
    simdjson::dom::object::iterator member{}, members_end{};
    simdjson::dom::array::iterator item{}, items_end{};
    bool named = false;
  };
  std::vector<Container> open;
  for (;;) {
    if (value.is_object()) {
      const simdjson::dom::object members = value.get_object().value_unsafe();
      open.push_back({out.open(packed::kLongObject), members.begin(), members.end(), {}, {}, true});
    } else if (value.is_array()) {
      const simdjson::dom::array items = value.get_array().value_unsafe();
      open.push_back({out.open(packed::kLongArray), {}, {}, items.begin(), items.end()});
    } else if (value.is_string()) {
      out.string(value.get_string().value_unsafe());
    } else {
      pack_scalar(out, value);
    }
    while (open.back().member == open.back().members_end &&
           open.back().item == open.back().items_end) {
      out.close(open.back().start);
      open.pop_back();
      if (open.empty()) return;
    }
    if (Container& last = open.back(); last.named) {
      out.string(last.member.key());
      value = (last.member++).value();
    } else {
      value = *last.item++;
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void pack_other(packed::Writer& out, element value, std::size_t depth) {
  const bool named = value.is_object();
  if (!named && !value.is_array()) return pack_scalar(out, value);
  if (depth > kRecursionDepth) return pack_without_recursion(out, value);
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

element Packer::parse(std::string_view text, const ParseOptions& options) {
  if (std::max(parser_.capacity(), repaired_parser_.capacity()) > kKeptText &&
      text.size() <= kKeptText)
    *this = Packer();
  if (text.empty()) throw std::invalid_argument("it is empty");
  element root;
  const simdjson::error_code error =
      parser_.parse(text.data(), text.size(), !options.padded).get(root);
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  // Try a repair after any error, since simdjson's error codes vary between versions.
  return error == simdjson::SUCCESS ? root : parse_repaired(text, options);
}

element Packer::parse_repaired(std::string_view text, const ParseOptions& options) {
  const RepairedJson repaired = repair_json(text, options.repair);
  if (repaired.depth > kMaxDepth + options.envelope_depth) throw TooDeep();
  repaired_parser_ = simdjson::dom::parser();
  element root;
  simdjson::error_code error = repaired_parser_.allocate(repaired.text.size(), repaired.depth + 2);
  if (error == simdjson::SUCCESS) {
    error = repaired_parser_.parse(repaired.text.data(), repaired.text.size()).get(root);
  }
  if (error == simdjson::SUCCESS) return root;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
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
