// The four ways to choose executions, and the replay of one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reconq::explore {

struct Arguments {
  bool long_run = false;
  std::uint64_t seed = 1;
  std::string only_case;

  [[nodiscard]] bool wants(std::string_view name) const {
    return only_case.empty() || only_case == name;
  }
};

/// Both print what they checked, and throw std::invalid_argument for a name that is unknown.
void run_part(const std::string& part, const Arguments& arguments);
void replay(const std::string& seed);

}  // namespace reconq::explore
