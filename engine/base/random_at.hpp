#pragma once

#include <cstdint>

namespace reconq::detail {

/// The `n`th number of the SplitMix64 sequence that starts at `seed`.
constexpr std::uint64_t random_at(std::uint64_t seed, std::uint64_t n) noexcept {
  std::uint64_t x = seed + (n + 1) * 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

}  // namespace reconq::detail
