#pragma once

#include "plan.hpp"

namespace reconq::stress::soak {

/// Fills a queue, churns it and drains it. Each prints what it checked, or fails the program.
void soak_integers(const Plan& plan);
void soak_strings(const Plan& plan);

}  // namespace reconq::stress::soak
