// The main function of each stress program: `NAME [--seconds N] [--seed S]` plays rounds until the
// time is up. The seed fixes each round's options and dice, but not how its threads interleave.
#pragma once

#include <cstdint>
#include <string_view>

namespace reconq::stress {

struct Program {
  std::string_view name;
  /// Enough rounds to meet each kind once.
  std::uint64_t fewest_rounds;
  /// Returns how many of `unit` it checked.
  std::uint64_t (*play_round)(std::uint64_t index, std::uint64_t seed);
  std::string_view unit;
};

/// Returns the exit status.
int drive(const Program& program, int argc, char** argv);

}  // namespace reconq::stress
