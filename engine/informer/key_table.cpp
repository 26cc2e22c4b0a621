#include "informer/key_table.hpp"

#include "base/seeded_hash.hpp"

namespace reconq::detail::cache {

Hash hash_key(const KeyOps* ops, RawKey key, std::uint64_t seed) {
  // No table has more than 2^31 slots, so the top bit is free to say that a slot is in use.
  constexpr Hash kInUse = Hash{1} << 31U;
  const std::uint64_t mixed = ops == nullptr ? seeded_hash(key.data(), key.size(), seed)
                                             : seeded_hash(ops->hash(key), seed);
  return static_cast<Hash>(mixed >> 32U) | kInUse;
}

}  // namespace reconq::detail::cache
