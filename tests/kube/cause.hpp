#pragma once

#include <array>
#include <cstddef>
#include <string>

#include <reconq/kube/error.hpp>

namespace reconq::test {

/// The server's reason, or else a name for the error's kind.
inline std::string cause_of(const kube::Error& error) {
  constexpr std::array kNames{"",         "Connection", "Timeout", "Cancelled", "Credentials",
                              "BadReply", "BadConfig"};
  return kNames.at(static_cast<std::size_t>(error.kind())) + error.reason();
}

}  // namespace reconq::test
