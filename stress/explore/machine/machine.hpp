// A deterministic machine for concurrent code: one execution is a function of its Setting alone.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "machine/chooser.hpp"
#include "machine/threads.hpp"

namespace reconq::explore {

struct Setting {
  Chooser& chooser;
  std::uint64_t entropy = 0;
  std::optional<Freeze> freeze{};
};

/// Runs `main`, as the host, until all threads have ended. Returns the steps explored. A race, a
/// use of freed memory, a leak, a deadlock or a livelock ends the program.
std::uint64_t execute(const Setting& setting, const std::function<void()>& main);

/// For the main thread, at rest. All so far happens-before all that follows, and threads that
/// wait for Wait::start go on.
void begin_exploring();

}  // namespace reconq::explore
