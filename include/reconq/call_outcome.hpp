#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>

namespace reconq {

/// A call that has finished an attempt, and is in no other, ends as succeeded or failed.
enum class CallStatus : std::uint8_t {
  succeeded,
  failed,       ///< Its last attempt failed. With no attempts, its add did.
  skipped,      ///< It was a no-op, or less relevant than a call that its object had.
  overwritten,  ///< A newer call took its place, having merged it if it could.
  closed,       ///< The dispatcher was closed before it could execute, or destroyed in an attempt.
};

struct CallOutcome {
  CallStatus status = CallStatus::closed;
  /// Set only for a failure, and only if that came with an exception.
  std::exception_ptr error{};
  std::uint32_t attempts = 0;
};

/// The answer to an add. With any but `accepted`, the call has had its outcome.
enum class Admission : std::uint8_t {
  accepted,
  skipped,
  failed,  ///< Its merge or is_no_op threw, or another C++ type that merges has its name.
  full,    ///< Its object had no call, and max_objects others had. It fails with DispatcherFull.
  closed,
};

class DispatcherFull : public std::runtime_error {
 public:
  DispatcherFull() : runtime_error("reconq: Dispatcher: max_objects objects have calls") {}
};

}  // namespace reconq
