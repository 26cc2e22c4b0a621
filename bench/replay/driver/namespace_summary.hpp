// The part of the summary that gives waits by namespace.
#pragma once

#include <string>

#include "driver/json_object.hpp"
#include "driver/namespaces.hpp"

namespace reconq::replay {

/// A table under a heading, in printable ASCII. `as_tenants` is whether the queue knew of them.
[[nodiscard]] std::string namespace_table(const NamespaceReport& report, bool as_tenants);

void add_namespaces(JsonObject& summary, const NamespaceReport& report);

}  // namespace reconq::replay
