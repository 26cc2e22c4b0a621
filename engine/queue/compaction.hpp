// When the stale entries that cancel leaves in the lanes are compacted. Lock-free.
//
// Cancel pays for them itself, a few steps at a time. If housekeeping did, a key in its hand could
// be overtaken, or missed by try_get, in a program with only one thread of its own. Housekeeping
// only makes up for the steps that concurrent cancels had to skip.
#pragma once

#include <cstdint>

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// `cancels` counts this thread's.
void compact_after_cancel(QueueState& state, Call& call, std::uint64_t cancels) noexcept;

/// A few steps, if stale entries far outnumber ready keys. Returns whether their pass goes on.
bool compact_backlog(QueueState& state) noexcept;

}  // namespace reconq::detail
