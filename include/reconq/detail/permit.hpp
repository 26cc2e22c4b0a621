// Lets another component, such as a lease's holder, follow a run and tell it to stop.
#pragma once

#include <memory>
#include <stop_token>

#include <reconq/context.hpp>

namespace reconq::detail {

/// Keeps `permit` until the run has ended and its hooks have returned. Call it before the
/// reconciler.
void keep_permit(Context& context, std::shared_ptr<void> permit) noexcept;

/// For a run whose permit is still alive. Returns the source that fires its token, for
/// StopCause::lease_ending, or an empty one. Request the stop with no lock held.
std::stop_source interrupt(Context& context) noexcept;

}  // namespace reconq::detail
