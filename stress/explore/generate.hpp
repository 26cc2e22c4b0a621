#pragma once

#include <cstdint>
#include <string>

namespace reconq::explore {

/// A script of two to four threads that fight over three keys, amid others that come and go.
std::string generate_script(std::uint64_t seed);

}  // namespace reconq::explore
