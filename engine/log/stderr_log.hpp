// The default log handler. Any thread may call it.
//
// A line is written by the thread that logs it, so a crash that follows does not lose it. A line
// that stderr cannot take at once is counted, like those that the throttle holds back. While there
// are counts, one thread writes them each second. The rest are written when the process exits.
// A forked child starts afresh.
#pragma once

#include <reconq/log.hpp>

namespace reconq::detail {

void log_to_stderr(const LogRecord& record);

}  // namespace reconq::detail
