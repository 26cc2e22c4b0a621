#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include <reconq/kube/json.hpp>

#include "kube/access.hpp"
#include "kube/json/packed.hpp"

namespace reconq::kube {
namespace {

namespace packed = detail::kube::packed;
using Member = std::pair<std::string_view, Json>;

void append_quoted(std::string& out, std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  out += '"';
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      (out += '\\') += letter;
    } else if (letter == '\n') {
      out += "\\n";
    } else if (code < ' ') {
      ((out += "\\u00") += kHex[code / 16U]) += kHex[code % 16U];
    } else {
      out += letter;
    }
  }
  out += '"';
}

void append_number(std::string& out, Json value) {
  const char* const at = detail::kube::Access::packed(value);
  if (const auto integer = value.integer()) {
    out += std::to_string(*integer);
  } else if (packed::byte_at(at) == packed::kUnsigned) {
    out += std::to_string(packed::field_of<std::uint64_t>(at));
  } else {
    std::array<char, 32> buffer{};
    const std::string_view text(
        buffer.data(),
        std::to_chars(buffer.begin(), buffer.end(), packed::field_of<double>(at)).ptr);
    out += text;
    if (text.find_first_of(".e") == std::string_view::npos) out += ".0";
  }
}

void append_scalar(std::string& out, Json value) {
  if (const auto text = value.string()) return append_quoted(out, *text);
  if (value.type() == Json::Type::number) return append_number(out, value);
  out += !value.has_value() ? "null" : value.boolean() == true ? "true" : "false";
}

// The packed form has values in the order of their text, so one pass writes it.
void append_json(std::string& out, const char* at) {
  struct Container {
    const char* end;
    bool named;
    std::size_t count = 0;
  };
  std::vector<Container> open;
  for (;;) {
    if (const Json value = detail::kube::Access::json_at(at); value.type() < Json::Type::array) {
      append_scalar(out, value);
      at = packed::end_of(at);
    } else {
      open.push_back({packed::end_of(at), value.type() == Json::Type::object});
      out += open.back().named ? '{' : '[';
      at = packed::payload_of(at).data();
    }
    for (; !open.empty() && open.back().end == at; open.pop_back()) {
      out += open.back().named ? '}' : ']';
    }
    if (open.empty()) return;
    Container& last = open.back();
    if (last.count != 0) out += last.named && last.count % 2 == 1 ? ':' : ',';
    ++last.count;
  }
}

std::vector<Member> sorted_members(Json object) {
  const auto members = object.members();
  std::vector<Member> all(members.begin(), members.end());
  std::ranges::sort(all, {}, [](const Member& member) {
    // Members with the same name keep their order.
    return std::pair(member.first, detail::kube::Access::packed(member.second));
  });
  return all;
}

struct Comparison {
  Json a;
  Json b;
  std::size_t depth = 0;
};

/// Compares two values, apart from their children. The children are added to `left`, to be compared
/// later.
bool compare_shallow(const Comparison& pair, std::vector<Comparison>& left) {
  // Comparing bytes at every level would take time in proportion to depth times size.
  constexpr std::size_t kBytewiseDepth = 16;
  const Json::Type type = pair.a.type();
  if (type != pair.b.type()) return false;
  if (type == Json::Type::missing) return true;
  const char* const a = detail::kube::Access::packed(pair.a);
  const char* const b = detail::kube::Access::packed(pair.b);
  if ((type < Json::Type::array || pair.depth < kBytewiseDepth) &&
      packed::bytes_of(a) == packed::bytes_of(b))
    return true;
  const auto later = [&](Json x, Json y) {
    left.push_back({x, y, pair.depth + 1});
    return true;
  };
  if (type == Json::Type::array) return std::ranges::equal(pair.a.items(), pair.b.items(), later);
  if (type == Json::Type::object) {
    return std::ranges::equal(sorted_members(pair.a), sorted_members(pair.b),
                              [&](const Member& x, const Member& y) {
                                return x.first == y.first && later(x.second, y.second);
                              });
  }
  // The server writes 2.0 as 2.
  const auto is_real = [](const char* at) { return packed::byte_at(at) == packed::kReal; };
  return (is_real(a) || is_real(b)) && pair.a.number() == pair.b.number();
}

std::string_view inside_of(const char* value, bool wanted) noexcept {
  return value != nullptr && wanted ? packed::payload_of(value) : std::string_view();
}

}  // namespace

Json::Type Json::type() const noexcept {
  if (at_ == nullptr) return Type::missing;
  const std::uint8_t tag = packed::byte_at(at_);
  if (tag >= packed::kLongString) return Type::string;
  if (tag == packed::kShortObject || tag == packed::kLongObject) return Type::object;
  if (tag >= packed::kShortArray) return Type::array;
  if (tag >= packed::kByte) return Type::number;
  return tag == packed::kNull ? Type::null : Type::boolean;
}

Json Json::operator[](std::string_view name) const noexcept {
  const std::string_view inside = inside_of(at_, type() == Type::object);
  // An interned word is always stored as its number, so comparing numbers is enough.
  const unsigned word = detail::kube::InternedStrings::get().number_of(name);
  for (const char* at = inside.begin(); at != inside.end();) {
    const char* const value = packed::end_of(at);
    if (packed::word_of(at) == word &&
        (word != detail::kube::InternedStrings::kNone || packed::payload_of(at) == name))
      return Json(value);
    at = packed::end_of(value);
  }
  return {};
}

Json Json::operator[](std::size_t index) const noexcept {
  const std::string_view inside = inside_of(at_, type() == Type::array);
  for (const char* at = inside.begin(); at != inside.end(); at = packed::end_of(at)) {
    if (index-- == 0) return Json(at);
  }
  return {};
}

std::optional<std::string_view> Json::string() const noexcept {
  if (at_ == nullptr || type() != Type::string) return std::nullopt;
  return packed::string_of(at_);
}

std::optional<bool> Json::boolean() const noexcept {
  if (at_ == nullptr || type() != Type::boolean) return std::nullopt;
  return packed::byte_at(at_) == packed::kTrue;
}

std::optional<std::int64_t> Json::integer() const noexcept {
  if (at_ == nullptr) return std::nullopt;
  if (packed::byte_at(at_) == packed::kByte) return packed::field_of<std::uint8_t>(at_);
  if (packed::byte_at(at_) == packed::kSigned) return packed::field_of<std::int64_t>(at_);
  return std::nullopt;
}

std::optional<double> Json::number() const noexcept {
  if (at_ == nullptr || type() != Type::number) return std::nullopt;
  if (const auto whole = integer()) return static_cast<double>(*whole);
  if (packed::byte_at(at_) == packed::kReal) return packed::field_of<double>(at_);
  return static_cast<double>(packed::field_of<std::uint64_t>(at_));
}

detail::kube::Children<Json> Json::items() const noexcept {
  return detail::kube::Children<Json>(inside_of(at_, type() == Type::array));
}

detail::kube::Children<Member> Json::members() const noexcept {
  return detail::kube::Children<Member>(inside_of(at_, type() == Type::object));
}

std::string Json::dump() const {
  if (at_ == nullptr) return "null";
  std::string out;
  append_json(out, at_);
  return out;
}

bool Json::equals(Json other) const {
  std::vector<Comparison> left;
  for (Comparison next{*this, other}; compare_shallow(next, left); left.pop_back()) {
    if (left.empty()) return true;
    next = left.back();
  }
  return false;
}

std::string quote(std::string_view text) {
  std::string out;
  append_quoted(out, text);
  return out;
}

}  // namespace reconq::kube

namespace reconq::detail::kube {

const char* read_child(const char* at, Json& item) noexcept {
  item = Access::json_at(at);
  return packed::end_of(at);
}

const char* read_child(const char* at, std::pair<std::string_view, Json>& member) noexcept {
  member.first = packed::string_of(at);
  return read_child(packed::end_of(at), member.second);
}

}  // namespace reconq::detail::kube
