// Finds the ready keys for which there was no memory to make an entry, by a walk over the index.
#pragma once

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// If Wakeup::missing_entries is raised, gives such keys their entries, for as long as there is
/// memory. With `started`, it then starts one of the others out of turn, and returns whether it
/// did.
[[gnu::cold]] bool repair_entries(QueueState& state, ThreadContext& thread,
                                  Change* started) noexcept;

}  // namespace reconq::detail
