// Plays a controller on a manual clock.
#pragma once

#include <chrono>
#include <vector>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"

namespace reconq::test {

/// Moments on a manual clock.
using Seconds = std::vector<double>;

inline double seconds_on(const ManualClock& clock) {
  return std::chrono::duration<double>(clock.now().time_since_epoch()).count();
}

/// Runs all that comes due up to `end`, the last moment included. It stops at each whole second and
/// one tick before, so a run that is early or late shows in its time.
template <class Key>
void play(Controller<Key>& controller, ManualClock& clock, std::chrono::seconds end) {
  for (;;) {
    while (controller.run_ready() != 0) {
    }
    const auto now = clock.now().time_since_epoch();
    if (now >= end) return;
    clock.advance(now % 1s == 0s ? 999ms : 1ms);
  }
}

}  // namespace reconq::test
