// The priority and tenant of each key, for the workloads that measure the cost of scheduling.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/add_options.hpp>

#include "inputs.hpp"

namespace reconq::bench {

/// Deals every pair of a priority and a tenant equally often, to within one, in a fixed random
/// order. Tenants have names like "namespace-0042".
class Placements {
 public:
  static constexpr std::size_t kPriorities = 3;
  static constexpr std::size_t kTenants = 1'000;

  explicit Placements(std::size_t keys);

  [[nodiscard]] Priority priority(std::size_t position) const noexcept {
    return places_[position].priority;
  }

  AddOptions operator[](std::size_t position) const noexcept {
    const Place place = places_[position];
    return {.priority = place.priority,
            .tenant = {names_.data() + (place.tenant * kNameLength), kNameLength}};
  }

  void add_to(Digest& digest) const noexcept;

 private:
  static constexpr std::string_view kZeros = "namespace-0000";
  static constexpr std::size_t kNameLength = kZeros.size();

  struct Place {
    std::uint16_t tenant;
    Priority priority;
  };

  std::string names_;  // End to end.
  std::vector<Place> places_;
};

}  // namespace reconq::bench
