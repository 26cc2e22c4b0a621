// Checks each call's attempts, outcome and content, as the user's code sees them in one round. Any
// thread may call it.
//
// Its atomics are relaxed, so that they order nothing on the dispatcher's behalf. The plain fields
// rely on the dispatcher's own ordering, which ThreadSanitizer then checks.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <reconq/call_outcome.hpp>

#include "common.hpp"
#include "run_limit.hpp"

namespace reconq::stress::dispatch {

/// A call's number. It also names the piece of content that the call brings.
using CallId = std::uint32_t;
using Content = std::vector<CallId>;

/// How far each accepted call's content must have got when the round ends.
enum class Demand : std::uint8_t { nothing, sent, applied };

class CallAudit {
 public:
  CallAudit(std::size_t calls, std::size_t keys, std::size_t max_in_flight)
      : calls_(calls), objects_(keys), in_flight_{.limit = max_in_flight} {}

  /// Nothing once the round has had all its calls.
  std::optional<CallId> next_call();
  /// `matters` is whether its content must not be lost.
  void added(CallId call, Admission admission, bool matters);
  void concluded(CallId call, const CallOutcome& outcome);
  /// The dispatcher's destructor has returned, so no outcome may follow.
  void destroyed() { destroyed_ = true; }

  /// Returns which attempt of the call this is.
  std::uint32_t begin_attempt(std::uint32_t key, CallId call, const Content& content);
  void end_attempt(std::uint32_t key, CallId call, bool succeeded);
  void enter_rules(std::uint32_t key);
  void leave_rules(std::uint32_t key);

  void apply(const Content& content);
  [[nodiscard]] bool applied(CallId piece) const { return calls_[piece].applied.get(); }

  /// Call once every other thread has stopped. `closed_first` is whether a close had
  /// succeeded before the destructor. Returns the number of calls.
  [[nodiscard]] std::uint64_t finish(Demand demand, std::uint32_t max_retries,
                                     bool closed_first) const;

 private:
  struct Call {
    std::optional<Admission> admission;  // The adder's.
    bool matters = false;
    std::uint32_t executions = 0;  // Its attempts', and then its callback's.
    bool succeeded = false;        // Likewise, unless the destructor closes it in flight.
    CallStatus status = CallStatus::closed;
    std::uint32_t attempts = 0;
    std::atomic<int> outcomes{0};
    Unordered<bool> sent;
    Unordered<bool> applied;
  };

  struct Object {
    std::atomic<bool> executing{false};
    std::atomic<bool> in_rules{false};
    std::uint64_t attempts = 0;
    std::uint64_t holds = 0;
  };

  std::vector<Call> calls_;
  std::vector<Object> objects_;
  RunLimit in_flight_;
  bool destroyed_ = false;
  std::atomic<CallId> next_{0};
};

}  // namespace reconq::stress::dispatch
