// When the stale entries that cancels and promotions leave in the lanes are compacted. Lock-free.
//
// Those calls pay for them, a few steps at a time. If housekeeping did, a key in its hand could be
// overtaken, or missed by try_get, in a program with only one thread of its own. Housekeeping only
// makes up for the steps that concurrent calls had to skip.
#pragma once

#include <cstdint>

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// `count` is how many such calls this thread has made.
void pay_for_stale_entry(QueueState& state, Call& call, std::uint64_t count) noexcept;

/// A few steps, if stale entries far outnumber ready keys. Returns whether their passes go on.
bool compact_backlog(QueueState& state, bool begin) noexcept;

}  // namespace reconq::detail
