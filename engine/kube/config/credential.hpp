// What one request presents to the server.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace reconq::detail::kube {

struct Credential {
  std::string token{};
  std::string basic{};  ///< A user name and password, encoded for their header.
  std::string certificate{};
  std::string key{};
  /// In seconds since 1970.
  std::int64_t expiry = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool same_as(const Credential& other) const noexcept {
    return token == other.token && certificate == other.certificate && key == other.key;
  }
};

}  // namespace reconq::detail::kube
