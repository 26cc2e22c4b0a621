// The end of a run, and what a controller does to a key while it runs. All of it is lock-free,
// unless a barrier is pending.
#pragma once

#include <cstdint>
#include <optional>

#include "queue/engine.hpp"
#include "queue/stop_signal.hpp"

namespace reconq::detail {

/// For a worker, which then owes Quiescence a recheck.
void finish_on_worker(Engine& engine, RunId run, const Outcome& outcome) noexcept;
/// For a worker's run, on any thread. May delete the engine.
void finish_elsewhere(Engine& engine, RunId run, const Outcome& outcome) noexcept;

/// If the failure of this run would take its key's count past `limit`, clears the count and returns
/// what it would have been. A cancelled run has no failure. One that fails before the last counted
/// backoff has ended passes only a limit of 0, or one that the count is already past.
std::optional<std::uint32_t> give_up_past(Engine& engine, RunId run, std::uint32_t limit) noexcept;

/// Lets a superseding add trip `signal`, and returns whether one has come already. Unless this
/// throws, the caller must unwatch() before the run ends.
bool watch(Engine& engine, RunId run, const StopSignal::Shared& signal);
void unwatch(Engine& engine, RunId run) noexcept;

}  // namespace reconq::detail
