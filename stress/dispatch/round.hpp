#pragma once

#include <cstdint>

namespace reconq::stress::dispatch {

/// Consecutive rounds take turns at this many ways to end.
inline constexpr std::uint64_t kEndings = 6;

/// Plays and checks one round on a dispatcher of its own. Returns the number of calls.
std::uint64_t play_round(std::uint64_t number, std::uint64_t seed);

}  // namespace reconq::stress::dispatch
