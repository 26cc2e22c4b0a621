// The descriptors of an event loop: one epoll descriptor over an eventfd and a timerfd.
//
// Each call on them is one step. Like a futex wake, it orders nothing.
#pragma once

#include "machine/threads.hpp"

namespace reconq::explore {

void reset_descriptors();

[[nodiscard]] bool loop_is_readable();
/// When the timerfd will make it readable. kForever if it is off, or has done so.
[[nodiscard]] Nanos loop_deadline();
[[nodiscard]] unsigned open_descriptors();

}  // namespace reconq::explore
