// Finds the ready keys for which there was no memory to make an entry, by a walk over the index.
#pragma once

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// If Wakeup::missing_entries is raised, pushes the missing lane entries while memory lasts. If
/// `started` is not null, it also starts one key that still has no entry, out of turn. Returns
/// whether it started one.
[[gnu::cold]] bool repair_entries(QueueState& state, ThreadContext& thread,
                                  Change* started) noexcept;

}  // namespace reconq::detail
