#pragma once

#include <cstddef>

#include "controller/runs.hpp"

namespace reconq::detail {

/// Gives Hooks::on_dropped each key of a closed queue that has work undone, and then drops that
/// work. Returns how many runs were ready or owed.
std::size_t hand_over_undone_keys(Runs& runs) noexcept;

}  // namespace reconq::detail
