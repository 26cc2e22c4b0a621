#pragma once

#include <reconq/key_info.hpp>

#include "queue/queue_state.hpp"

namespace reconq::detail {

/// Describes a key that is live in `state`, and whose record the caller has protected. Throws
/// std::bad_alloc.
KeyInfo info_of(QueueState& queue, ThreadContext& thread, Record record, KeyState state);

}  // namespace reconq::detail
