#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace reconq {

/// The counts for one type of call.
struct CallTypeStats {
  std::string type{};
  std::size_t pending = 0;      ///< Calls that wait: for a worker, another call or a backoff.
  std::size_t executing = 0;    ///< Calls in flight.
  std::uint64_t successes = 0;  ///< Attempts that ended with Result::done().
  std::uint64_t errors = 0;     ///< Attempts that ended in any other way.
  /// Calls whose outcome was CallStatus::overwritten, and CallStatus::skipped.
  std::uint64_t overwritten = 0;
  std::uint64_t skipped = 0;
};

/// A dispatcher's counts. They are exact whenever no call is being added, started or finished.
struct DispatcherStats {
  /// Each type that has been added or is in the relevance table, in order of name.
  std::vector<CallTypeStats> types{};
  /// Objects that have a call.
  std::size_t objects = 0;
  /// Exceptions that could not be reported in a CallOutcome, and were logged instead. They come
  /// from a callback, or from an async execute whose AsyncCall finished with a success or with
  /// another error.
  std::uint64_t exceptions = 0;
};

}  // namespace reconq
