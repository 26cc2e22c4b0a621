// The end of a run, and what a controller does to a key while it runs. All of it is lock-free,
// unless a barrier is pending.
#pragma once

#include <cstdint>
#include <optional>

#include "queue/engine.hpp"
#include "queue/stop_signal.hpp"

namespace reconq::detail {

/// Ends a run on its worker. The worker must call Quiescence::recheck() before it sleeps.
void finish_on_worker(Engine& engine, RunId run, const Outcome& outcome) noexcept;
/// Ends a worker's run from any thread. May delete the engine.
void finish_elsewhere(Engine& engine, RunId run, const Outcome& outcome) noexcept;

/// Enforces the retry limit. If failing this run would take the key's failure count past `limit`,
/// clears the count and returns what it would have been. A cancelled run never counts as a failure.
/// A run that fails before the last counted backoff has ended is not counted either, so it gives up
/// only if `limit` is 0 or the count is already past it.
std::optional<std::uint32_t> give_up_past(Engine& engine, RunId run, std::uint32_t limit) noexcept;

/// Attaches `signal` to the run, so that a superseding add can trip it. Returns whether the run is
/// already superseded. Unless this throws, the caller must unwatch() before the run ends.
bool watch(Engine& engine, RunId run, const StopSignal::Shared& signal);
void unwatch(Engine& engine, RunId run) noexcept;

}  // namespace reconq::detail
