// Looks for blocks that have leaked inside a queue's slabs, where no count of operator new or mmap
// can see them.
#pragma once

#include <reconq/detail/queue_core.hpp>

namespace reconq::stress::faults {

/// For a queue with no keys that housekeeping has been through, and that no other thread uses. Only
/// the directory's nodes and the last block of each shared lane may be left.
void expect_empty_slabs(const detail::QueueCore& queue);

}  // namespace reconq::stress::faults
