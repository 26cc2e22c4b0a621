// The name, labels and meaning of each series.
#pragma once

#include <reconq/prometheus.hpp>

#include "metrics/families.hpp"

namespace reconq::detail {

/// Call through the subject's lifeline.
void add_series(Families& out, const Subject& subject);

}  // namespace reconq::detail
