#pragma once

#include <stdexcept>
#include <string>

namespace reconq::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void reject(const char* rule) {
  throw std::invalid_argument(std::string("reconq: ") + rule);
}

/// Rejects a bad option or argument. `rule` names it, and says what it must be.
inline void require(bool holds, const char* rule) {
  if (!holds) reject(rule);
}

}  // namespace reconq::detail
