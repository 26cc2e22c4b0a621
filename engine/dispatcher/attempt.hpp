// One execution of a call, which is one run of its object in the controller.
//
// An attempt takes its shard's mutex as it begins and as it ends, and never waits for a thread that
// holds the object (see intake.hpp). Its Result is all that schedules the object's next call, so no
// add can cut a backoff short.
#pragma once

#include <memory>

#include <reconq/async_run.hpp>

#include "dispatcher/state.hpp"

namespace reconq::detail::dispatch {

/// The controller's reconciler.
void attempt_call(const std::shared_ptr<State>& state, AsyncRun<RunId> run) noexcept;

}  // namespace reconq::detail::dispatch
