#include "informer/key_table.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace reconq::detail::cache {

Hash hash_key(const KeyOps* ops, RawKey key, std::uint64_t seed) {
  // No table has more than 2^31 slots, so the top bit is free to say that a slot is in use.
  constexpr Hash kInUse = Hash{1} << 31U;
  if (ops == nullptr) {
    return static_cast<Hash>(XXH3_64bits_withSeed(key.data(), key.size(), seed)) | kInUse;
  }
  const std::size_t theirs = ops->hash(key);
  return static_cast<Hash>(XXH3_64bits_withSeed(&theirs, sizeof theirs, seed)) | kInUse;
}

}  // namespace reconq::detail::cache
