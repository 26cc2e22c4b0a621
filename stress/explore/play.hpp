// One execution of a script, with all of its checks.
#pragma once

#include <cstdint>
#include <optional>

#include "machine/chooser.hpp"
#include "machine/threads.hpp"
#include "rest.hpp"
#include "script.hpp"

namespace reconq::explore {

struct Tally {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::uint64_t weak_schedules = 0;  ///< Those with a stale load.
  HarmByCall harm;
};

/// `variant` chooses the kind of key, and the queue's seeds. A failure ends the program. Returns
/// whether a thread froze.
bool play(const Script& script, std::uint64_t variant, Chooser& chooser,
          std::optional<Freeze> freeze, Tally& tally);

/// The first thread that plays this line of the script.
ThreadId thread_of(const Script& script, std::size_t line);

}  // namespace reconq::explore
