// What Hooks::on_dropped must have been given, in a script that neither cancels nor supersedes.
#pragma once

#include <vector>

#include "history.hpp"

namespace reconq::explore {

struct DroppedKey {
  int key;
  ReferenceQueue::Info info;
};

/// Fails unless each key with work undone was handed over, just once, and no other key was. Each
/// reason of an accepted add must have gone to a run that succeeded, or to the hook.
void check_hand_over(const Script& script, const History& history,
                     const std::vector<DroppedKey>& dropped);

}  // namespace reconq::explore
