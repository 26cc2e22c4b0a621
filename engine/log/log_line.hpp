#pragma once

#include <string>

#include <reconq/log.hpp>

namespace reconq::detail {

/// The record as one line of printable ASCII, with its newline. Long fields are cut, so that the
/// write to a pipe is atomic.
std::string log_line(const LogRecord& record);

}  // namespace reconq::detail
