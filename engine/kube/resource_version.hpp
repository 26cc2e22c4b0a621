// What can be told from a resource version.
#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>

namespace reconq::detail::kube {

/// To a server, a resource version of "0" means any version at all.
constexpr bool names_a_version(std::string_view version) noexcept {
  return !version.empty() && version != "0";
}

/// 0 unless it is a decimal number, as those that come from etcd are.
inline std::uint64_t number_of_version(std::string_view version) noexcept {
  std::uint64_t number = 0;
  return std::from_chars(version.begin(), version.end(), number).ptr == version.end() ? number : 0;
}

/// False unless both are such numbers.
inline bool is_older_version(std::string_view version, std::string_view than) noexcept {
  const std::uint64_t number = number_of_version(version);
  return number != 0 && number < number_of_version(than);
}

}  // namespace reconq::detail::kube
