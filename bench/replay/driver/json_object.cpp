#include "driver/json_object.hpp"

#include <cstddef>

namespace reconq::replay {

void JsonObject::member(std::string_view name, std::string_view value) {
  members_.append(members_.empty() ? "\"" : ",\"").append(name).append("\":").append(value);
}

void JsonObject::whole(std::string_view name, std::uint64_t value) {
  member(name, std::to_string(value));
}

void JsonObject::flag(std::string_view name, bool value) { member(name, value ? "true" : "false"); }

void JsonObject::string(std::string_view name, std::string_view value) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : value) {
    const std::size_t byte = static_cast<unsigned char>(c);
    if (byte < ' ') {
      quoted += {'\\', 'u', '0', '0', kHex[byte / 16], kHex[byte % 16]};
    } else if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else {
      quoted += c;
    }
  }
  member(name, quoted + '"');
}

std::string JsonObject::text() const { return std::string("{").append(members_).append("}"); }

}  // namespace reconq::replay
