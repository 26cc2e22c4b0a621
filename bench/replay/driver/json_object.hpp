#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reconq::replay {

/// Writes one JSON object on one line. Names need no escaping.
class JsonObject {
 public:
  /// `value` is JSON already.
  void member(std::string_view name, std::string_view value);
  void whole(std::string_view name, std::uint64_t value);
  void flag(std::string_view name, bool value);
  /// `value` is UTF-8, as every key is.
  void string(std::string_view name, std::string_view value);

  [[nodiscard]] std::string text() const;

 private:
  std::string members_;
};

}  // namespace reconq::replay
