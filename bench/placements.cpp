#include "placements.hpp"

#include <numeric>

namespace reconq::bench {

Placements::Placements(std::size_t keys) {
  for (std::size_t tenant = 0; tenant < kTenants; ++tenant) {
    const std::string digits = std::to_string(tenant);
    names_.append(kZeros.substr(0, kNameLength - digits.size())).append(digits);
  }
  // So the two remainders of consecutive numbers pass through every pair.
  static_assert(std::gcd(kPriorities, kTenants) == 1);
  places_.reserve(keys);
  for (const std::size_t number : shuffled(keys)) {
    places_.push_back({.tenant = static_cast<std::uint16_t>(number % kTenants),
                       .priority = static_cast<Priority>(number % kPriorities)});
  }
}

void Placements::add_to(Digest& digest) const noexcept {
  for (const Place place : places_) {
    digest.add((place.tenant * kPriorities) + static_cast<std::size_t>(place.priority));
  }
}

}  // namespace reconq::bench
