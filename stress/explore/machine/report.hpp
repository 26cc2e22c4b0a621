// Failures, and the trace of a replay.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "machine/vector_clock.hpp"

namespace reconq::explore {

/// A return address. The program is not position-independent, so it fits.
using Site = std::uint32_t;
#define RECONQ_CALLER \
  static_cast<Site>(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)))

/// Says which execution is in progress, and how to replay it.
inline std::function<std::string()> describe_execution;
inline bool tracing = false;

/// Prints the trace, if there is one, and exits.
[[noreturn]] void fail(const std::string& what);
/// Turns a crash into a failure.
void catch_crashes();

void trace(ThreadId thread, const std::string& what, Site site = 0);
void print_trace();

/// The files and lines, innermost first.
std::string source_of(Site site);

}  // namespace reconq::explore
