#pragma once

#include <stdexcept>
#include <string>

namespace reconq::detail {

/// Rejects a bad option or argument. `rule` names it, and says what it must be.
inline void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(std::string("reconq: ") + rule);
}

}  // namespace reconq::detail
