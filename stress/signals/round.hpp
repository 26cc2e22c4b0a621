#pragma once

#include <cstdint>

namespace reconq::stress::signals {

struct Tally {
  std::uint64_t signals = 0;
  std::uint64_t in_allocator = 0;
  std::uint64_t freezes = 0;
  /// Freezes of the control that were seen to block a get.
  std::uint64_t blocked = 0;
};

/// Plays the next of kScenarios, with each kind of key and of label. Returns its freezes.
std::uint64_t play_round(std::uint64_t index, std::uint64_t seed);

}  // namespace reconq::stress::signals
