// Whether an object matches a source's selectors, as far as the object alone can tell.
#pragma once

#include <cstdint>

#include "kube/access.hpp"

namespace reconq::detail::kube {

enum class Match : std::uint8_t { no, unknown, yes };

/// The server derives some selectable fields, and gives absent ones a default. So the answer is
/// unknown if a field that the selection names is not in the object, or a selector is not
/// understood.
Match match(const Selection& selection, const Object& object);

}  // namespace reconq::detail::kube
