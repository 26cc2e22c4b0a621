// The hash of keys in the queue, the informer and the dispatcher. Each table draws its own seed, so
// that keys cannot be chosen to collide. Its values may change in any release: do not store them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace reconq::detail {

/// A seed expanded in advance, which saves expanding it for each long key.
using HashSecret = std::array<std::byte, XXH3_SECRET_DEFAULT_SIZE>;

inline void spread_seed(std::uint64_t seed, HashSecret& secret) noexcept {
  XXH3_generateSecret_fromSeed(secret.data(), seed);
}

[[gnu::always_inline]] inline std::uint64_t seeded_hash(const void* data, std::size_t size,
                                                        std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(data, size, seed);
}

/// Hashes with a HashSecret. The values differ from those with its seed, so a table must always use
/// the same overload.
[[gnu::always_inline]] inline std::uint64_t seeded_hash(const void* data, std::size_t size,
                                                        const std::byte* secret,
                                                        std::size_t secret_size) noexcept {
  return XXH3_64bits_withSecret(data, size, secret, secret_size);
}

/// For an integer key, or what a user's hash returned. Only the upper 32 bits are well mixed.
[[gnu::always_inline]] constexpr std::uint64_t seeded_hash(std::uint64_t number,
                                                           std::uint64_t seed) noexcept {
  const std::uint64_t mixed = (number ^ seed) * 0x9e3779b97f4a7c15U;
  return (mixed ^ (mixed >> 32U)) * 0xd6e8feb86659fd93U;
}

}  // namespace reconq::detail
