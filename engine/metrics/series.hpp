// The name, labels and meaning of each series.
#pragma once

#include <reconq/prometheus.hpp>

#include "metrics/families.hpp"
#include "metrics/request_totals.hpp"

namespace reconq::detail {

/// Call through the subject's WeakTarget.
void add_series(Families& out, const Subject& subject);

void add_series(Families& out, const RequestTotals::Counts& requests);

}  // namespace reconq::detail
