#pragma once

#include <cstdint>

namespace reconq::stress {

/// The life of one queue or controller: waves of producers, then a calm end or a shutdown.
/// `number` cycles through the subjects and kinds of key, and `seed` picks the rest.
/// Returns the number of runs, or exits on a violation.
std::uint64_t play_round(std::uint64_t number, std::uint64_t seed);

}  // namespace reconq::stress
