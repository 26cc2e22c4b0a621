// The process_* series that every Go program's /metrics has.
#pragma once

#include "metrics/families.hpp"

namespace reconq::detail {

/// If /proc cannot be read, it logs that and leaves out the series that it could not fill.
void add_process_series(Families& out);

}  // namespace reconq::detail
