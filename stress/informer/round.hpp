#pragma once

#include <cstdint>

namespace reconq::stress::informer {

/// Plays one informer from start to stop, and returns how many events its handlers checked.
std::uint64_t play_round(std::uint64_t number, std::uint64_t seed);

}  // namespace reconq::stress::informer
