// What can be told from a resource version.
#pragma once

#include <string_view>

namespace reconq::detail::kube {

/// To a server, a resource version of "0" means any version at all.
constexpr bool names_a_version(std::string_view version) noexcept {
  return !version.empty() && version != "0";
}

/// False unless both are decimal numbers, as those that come from etcd are.
constexpr bool is_older_version(std::string_view version, std::string_view than) noexcept {
  const auto decimal = [](std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
  };
  return (version.size() != than.size() ? version.size() < than.size() : version < than) &&
         decimal(version) && decimal(than);
}

}  // namespace reconq::detail::kube
