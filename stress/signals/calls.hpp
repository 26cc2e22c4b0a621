// The calls that a victim is frozen in, and what each may delay by "Progress" in
// docs/guarantees.md.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "freezer.hpp"

namespace reconq::stress::signals {

enum class Call : std::uint8_t {
  add,
  raise,
  add_after,
  add_rate_limited,
  add_many,
  forget,
  cancel,
  failures,
  inspect,
  done,
  finish,
  drop,
  try_get,
  try_get_many,
  size,
  stats,
  get,
  get_for,
  get_many,
  sleep,
  housekeeping,
};

/// The keys of one add_many, and the most of one get_many.
inline constexpr std::int64_t kBatch = 16;

struct Scenario {
  std::string_view name;
  Call call;
  /// Its own keys, which it may delay: those that it is adding or ending, or has started.
  std::int64_t holds = 0;
  /// With tenants, it may hold the lock of the gets.
  bool locks = false;
  /// Runs with tenants only, and must be seen to block another get.
  bool control = false;

  [[nodiscard]] Place place() const { return call == Call::sleep ? Place::asleep : Place::inside; }
};

inline constexpr std::array kScenarios{
    Scenario{"add", Call::add, 1},
    Scenario{"add that raises a priority", Call::raise, 1},
    Scenario{"add_after", Call::add_after, 1},
    Scenario{"add_rate_limited", Call::add_rate_limited, 1},
    Scenario{"add_many", Call::add_many, kBatch},
    Scenario{"forget", Call::forget},
    Scenario{"cancel", Call::cancel, 1},
    Scenario{"failures", Call::failures},
    Scenario{"inspect", Call::inspect},
    Scenario{"Claim::done", Call::done, 1},
    Scenario{"Claim::finish", Call::finish, 1},
    Scenario{"~Claim", Call::drop, 1},
    Scenario{"try_get", Call::try_get, 1, true},
    Scenario{"try_get_many", Call::try_get_many, kBatch, true},
    Scenario{"size", Call::size},
    Scenario{"stats", Call::stats},
    Scenario{"get", Call::get, 1, true},
    Scenario{"get_for", Call::get_for, 1, true},
    Scenario{"get_many", Call::get_many, kBatch, true},
    Scenario{"get, asleep or just woken", Call::sleep},
    Scenario{"the housekeeper", Call::housekeeping},
    Scenario{"control: try_get with tenants", Call::try_get, 1, true, true},
};

}  // namespace reconq::stress::signals
