// Names one execution, as the seed that a failure prints: "CASE:VARIANT:SCHEDULE[:THREAD.STEP]".
//
// CASE is a name from cases(), "freeze-N", or "random", whose script comes from VARIANT. SCHEDULE
// is "sSEED.LENGTH" for a RandomChooser, or "d" and "CHOICE.OPTION" for each detour, with commas.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bounded_search.hpp"
#include "play.hpp"

namespace reconq::explore {

struct Trial {
  struct Seed {
    std::uint64_t value;
    std::uint64_t length;
  };

  std::string name;
  std::uint64_t variant = 0;
  std::optional<Seed> seed{};
  std::vector<Detour> detours{};
  std::optional<Freeze> freeze{};

  /// Both throw std::invalid_argument.
  static Trial parse(const std::string& text);
  [[nodiscard]] Script script() const;

  [[nodiscard]] std::string text() const;
  /// As play().
  bool run(const Script& script, Chooser& chooser, Tally& tally) const;
};

}  // namespace reconq::explore
