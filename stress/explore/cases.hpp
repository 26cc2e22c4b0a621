// The scripts that are written for one race each.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reconq::explore {

struct Case {
  std::string_view name;
  /// The deviations of its exhaustive search, in a quick run and in a long one. 0 is no search.
  unsigned quick_bound;
  unsigned long_bound;
  std::string_view script;
};

std::span<const Case> cases();

/// Scripts whose first line is to be frozen, or whose housekeeper is. The other lines then grow and
/// rebuild the index, and add, delay, cancel and run keys of their own.
struct FreezeCase {
  std::string script;
  bool housekeeper = false;
};

std::vector<FreezeCase> freeze_cases();

}  // namespace reconq::explore
