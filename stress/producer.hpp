#pragma once

#include <cstddef>
#include <cstdint>

#include "ledger.hpp"
#include "plan.hpp"
#include "subject.hpp"

namespace reconq::stress {

/// What the producers of one wave have in common.
struct Wave {
  std::uint32_t calls = 0;
  std::uint32_t fresh_percent = 0;
  Id hot_keys = 0;
  AddFeatures adds;
  bool inspects = false;
  bool real_time = false;
};

/// Makes the calls of producer `index` during one wave, and enters them in `ledger`.
void produce(std::size_t index, std::uint64_t seed, const Wave& wave, Subject& subject,
             Ledger& ledger);

}  // namespace reconq::stress
