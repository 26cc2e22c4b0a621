#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>

namespace reconq {

/// How a dispatcher's call ended. Once a call has finished an attempt, it ends as succeeded or
/// failed, even if it is overwritten, skipped or cancelled while it waits for a retry. The
/// exception is a call whose dispatcher is destroyed during an attempt: that one is closed.
enum class CallStatus : std::uint8_t {
  succeeded,
  failed,       ///< Its last attempt failed. If it had no attempts, the add failed.
  skipped,      ///< It was a no-op, or less relevant than another call for its object.
  overwritten,  ///< A newer call replaced it, after merging it if possible.
  /// The dispatcher was closed before it could execute, or was destroyed during an attempt.
  closed,
};

/// The final result of a call. Each call gets exactly one.
struct CallOutcome {
  CallStatus status = CallStatus::closed;
  /// Set only for a failure, and only if that came with an exception.
  std::exception_ptr error{};
  std::uint32_t attempts = 0;
};

/// The result of Dispatcher::add. Unless it is `accepted`, the call already has its outcome.
enum class Admission : std::uint8_t {
  accepted,
  skipped,
  /// Its merge or is_no_op threw, or the call to merge is of another C++ type with the same name.
  failed,
  full,  ///< max_objects other objects have calls. The call fails with DispatcherFull.
  closed,
};

/// The error in the outcome of a call that was refused with Admission::full.
class DispatcherFull : public std::runtime_error {
 public:
  DispatcherFull() : runtime_error("reconq: Dispatcher: max_objects objects have calls") {}
};

}  // namespace reconq
