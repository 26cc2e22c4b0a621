// The part of the text summary that gives waits by namespace.
#pragma once

#include <string>

#include "driver/namespaces.hpp"

namespace reconq::replay {

/// A table under a heading, in printable ASCII. `as_tenants` is whether the queue knew of them.
[[nodiscard]] std::string namespace_table(const NamespaceReport& report, bool as_tenants);

}  // namespace reconq::replay
