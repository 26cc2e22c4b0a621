// What the calls of one execution did to each key, and when.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "machine/vector_clock.hpp"
#include "script.hpp"

namespace reconq::explore {

struct Stamp {
  std::uint64_t order = 0;
  /// Goes up on either side of each rest. An earlier round precedes a later one in any model.
  std::uint32_t round = 0;
  Millis time = 0;
  VectorClock clock{};
  bool explored = false;  ///< Otherwise the machine does not follow happens-before.
};

/// One call's part in one key. Shutdown, retry_all and the waits name no key, and so concern all.
/// So does a get that gave up with no timeout or stop, which is recorded as `serve`, and a try_get
/// that found nothing, which is recorded as `sweep`.
struct Event {
  Op op;
  ThreadId thread = 0;
  Stamp begin{};
  Stamp end{};

  Added added = Added::queued;
  bool was_live = false;
  std::uint32_t failures = 0;
  std::uint16_t reasons = 0;  ///< Of the run that a get began.
  std::optional<ReferenceQueue::Info> info{};
};

/// A deque, so that an event stays put while its call goes on.
using History = std::deque<Event>;

/// Fails unless each key's events can be put in one order in which
///  - an event that ended before another began comes first;
///  - the sequential model gives the same answers, with no timer early;
///  - each add happens-before every later run;
///  - no try_get passes over a key that has its entry in a lane.
/// With stale loads, "ended before" means by happens-before, since threads share no time.
void check_linearizable(const Script& script, const History& history, bool stale_loads);

}  // namespace reconq::explore
