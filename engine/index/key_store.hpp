// Keeps the queue's copies of keys, and maps keys to ids.
//
// An integer key needs no copy: its id is an invertible mix of it. Any other key's id is its hash
// and the handle of its copy, which never moves or changes. All calls are lock-free, apart from the
// allocator and the user's code. The index decides when a copy is released.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <reconq/detail/queue_core.hpp>

#include "index/key_state.hpp"
#include "memory/heap.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

constexpr std::uint32_t hash_of(KeyId id) noexcept { return static_cast<std::uint32_t>(id >> 32U); }

/// The multiplicative inverse of an odd number, by Newton's method.
constexpr std::uint64_t inverse_of(std::uint64_t odd) noexcept {
  std::uint64_t inverse = odd;
  for (int round = 0; round < 5; ++round) inverse *= 2 - odd * inverse;
  return inverse;
}

/// memcmp without the call, which would cost the caller its registers.
inline bool same_bytes(const std::byte* left, const std::byte* right, std::size_t size) noexcept {
  constexpr std::size_t kStep = 16;
  if (size < kStep) [[unlikely]] {
    if (size >= sizeof(std::uint64_t)) {
      const auto word_at = [](const std::byte* bytes) {
        std::uint64_t word = 0;
        std::memcpy(&word, bytes, sizeof word);
        return word;
      };
      const std::size_t last = size - sizeof(std::uint64_t);
      return word_at(left) == word_at(right) && word_at(left + last) == word_at(right + last);
    }
    std::byte difference{};
    for (std::size_t at = 0; at < size; ++at) difference |= left[at] ^ right[at];
    return difference == std::byte{};
  }
  using Vector [[gnu::vector_size(kStep)]] = std::uint64_t;
  const auto difference_at = [&](std::size_t at) {
    Vector first;
    Vector second;
    std::memcpy(&first, left + at, kStep);
    std::memcpy(&second, right + at, kStep);
    return first ^ second;
  };
  Vector difference = difference_at(0) | difference_at(size - kStep);
  for (std::size_t at = kStep; at + kStep < size; at += kStep) difference |= difference_at(at);
  return (difference[0] | difference[1]) == 0;
}

/// memcpy without the call.
inline void copy_few_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t kStep = 16;
  // The asm keeps the compiler from turning a loop back into the call.
  if (size < kStep) [[unlikely]] {
    for (std::size_t at = 0; at < size; ++at) {
      to[at] = from[at];
      asm volatile("");
    }
    return;
  }
  std::memcpy(to, from, kStep);
  std::memcpy(to + size - kStep, from + size - kStep, kStep);
  for (std::size_t at = kStep; at + kStep < size; at += kStep) {
    std::memcpy(to + at, from + at, kStep);
    asm volatile("");
  }
}

class KeyStore {
 public:
  /// Larger keys go to operator new, and the block points to them.
  static constexpr std::size_t kMaxInline = 1020;
  /// Up to here, hashing bytes takes no call.
  static constexpr std::size_t kMaxQuick = 128;

  KeyStore(Heap& heap, const KeyType& type, std::uint64_t seed) noexcept;

  [[nodiscard]] KeyKind kind() const noexcept { return type_.kind; }
  [[nodiscard]] bool integers() const noexcept { return kind() == KeyKind::integer; }

  /// Also mixes the user's hash of an object.
  [[nodiscard]] KeyId id_of_integer(std::uint64_t value) const noexcept {
    value = (value ^ seed_) * kFirstFactor;
    return (value ^ (value >> 32U)) * kSecondFactor;
  }

  [[nodiscard]] std::uint32_t hash_bytes(KeyRef key) const noexcept {
    return hash_of(XXH3_64bits_withSecret(key.data, key.number, secret_.data(), secret_.size()));
  }

  [[nodiscard]] std::uint32_t hash(KeyRef key) const noexcept {
    return kind() == KeyKind::bytes ? hash_bytes(key) : hash_of(id_of_integer(key.number));
  }

  /// For keys that are not integers, as are the calls below.
  [[nodiscard]] bool equal(Handle handle, KeyRef key) const {
    if (kind() == KeyKind::bytes && key.number <= kMaxInline) return equal_inline(handle, key);
    return equal_otherwise(heap_.address_of(handle), key);
  }

  /// For up to kMaxInline bytes. No address here depends on the block's contents, so all its lines
  /// are fetched at once.
  [[nodiscard]] bool equal_inline(Handle handle, KeyRef key) const noexcept {
    const std::byte* block = heap_.address_of(handle);
    std::uint32_t size = 0;
    std::memcpy(&size, block, sizeof size);
    return size == key.number &&
           same_bytes(block + sizeof size, static_cast<const std::byte*>(key.data), key.number);
  }

  /// Throws std::bad_alloc, or what the user's copy throws.
  Handle copy(Guard& guard, KeyRef key) const;
  /// As copy, for up to kMaxQuick bytes. Returns 0 if the cache has no block at hand.
  static Handle try_copy(HeapCache* cache, KeyRef key) noexcept {
    const auto size = static_cast<std::uint32_t>(key.number);
    void* block = cache == nullptr ? nullptr : cache->try_allocate(sizeof size + size);
    if (block == nullptr) [[unlikely]] {
      return 0;
    }
    std::memcpy(block, &size, sizeof size);
    copy_few_bytes(static_cast<std::byte*>(block) + sizeof size,
                   static_cast<const std::byte*>(key.data), size);
    return Heap::handle_of(block);
  }
  void release(Handle handle) const noexcept;
  void prefetch(Handle handle) const noexcept { heap_.prefetch(handle); }

  /// For any kind of key, which must not be idle. An integer's handle has no storage yet.
  [[nodiscard]] RunHandle lease(KeyId id, std::uint32_t failures) const noexcept {
    if (integers()) {
      std::uint64_t value = id * kSecondInverse;
      value = ((value ^ (value >> 32U)) * kFirstInverse) ^ seed_;
      return {id, nullptr, value, failures};
    }
    std::byte* block = heap_.address_of(static_cast<Handle>(id));
    if (type_.kind == KeyKind::object) return {id, object_in(block), 0, failures};
    const Bytes stored = bytes_in(block);
    return {id, stored.data, stored.size, failures};
  }

 private:
  static constexpr std::uint64_t kFirstFactor = 0x9e3779b97f4a7c15U;
  static constexpr std::uint64_t kSecondFactor = 0xd6e8feb86659fd93U;
  static constexpr std::uint64_t kFirstInverse = inverse_of(kFirstFactor);
  static constexpr std::uint64_t kSecondInverse = inverse_of(kSecondFactor);

  struct Bytes {
    std::byte* data;
    std::size_t size;
  };
  // A block of bytes begins with their count. If that is kBoxed, the block is one of these.
  struct BoxedBytes {
    std::uint32_t marker;
    Bytes bytes;
  };
  static constexpr std::uint32_t kBoxed = UINT32_MAX;

  static Bytes bytes_in(std::byte* block) noexcept {
    std::uint32_t size = 0;
    std::memcpy(&size, block, sizeof size);
    if (size == kBoxed) return reinterpret_cast<BoxedBytes*>(block)->bytes;
    return {block + sizeof size, size};
  }

  [[nodiscard]] void* object_in(std::byte* block) const noexcept {
    return boxed_objects_ ? *reinterpret_cast<void**>(block) : block;
  }

  bool equal_otherwise(std::byte* block, KeyRef key) const;
  static void* copy_bytes(Guard& guard, KeyRef key);
  void* copy_object(Guard& guard, KeyRef key) const;

  Heap& heap_;
  std::uint64_t seed_;
  KeyType type_;
  bool boxed_objects_;
  std::array<std::byte, XXH3_SECRET_DEFAULT_SIZE> secret_{};  // The seed, spread out for xxHash.
};

/// Finds a key by its id. As an argument to Index::upsert, only for integer keys.
class IdProbe {
 public:
  explicit IdProbe(KeyId id) noexcept : id_(id) {}

  [[nodiscard]] std::uint32_t hash() const noexcept { return hash_of(id_); }
  /// The index keeps ids with the top bit set.
  [[nodiscard]] bool matches(KeyId marked) const noexcept { return marked == (id_ | kMark); }
  [[nodiscard]] KeyId id_from(KeyId /*marked*/) const noexcept { return id_; }
  [[nodiscard]] KeyId make_id(Guard& /*guard*/) const noexcept { return id_; }
  void inserted() const noexcept {}

  /// Tells an id from an empty slot. No information is lost: the root of the index implies this
  /// bit.
  static constexpr KeyId kMark = KeyId{1} << 63U;

 private:
  KeyId id_;
};

/// Finds a byte string of up to KeyStore::kMaxQuick, with no call and nothing to clean up.
struct BytesProbe {
  const KeyStore& keys;
  KeyRef key;
  std::uint32_t key_hash;

  [[nodiscard]] std::uint32_t hash() const noexcept { return key_hash; }
  /// For an id that has this hash.
  [[nodiscard]] bool matches(KeyId marked) const noexcept {
    return keys.equal_inline(static_cast<Handle>(marked), key);
  }
  [[nodiscard]] KeyId id_from(KeyId marked) const noexcept {
    return KeyId{key_hash} << 32U | static_cast<Handle>(marked);
  }
};

/// Finds a key by its contents, and copies it only if it has to be inserted.
class KeyProbe {
 public:
  KeyProbe(const KeyStore& keys, KeyRef key, std::uint32_t hash) noexcept
      : keys_(keys), key_(key), hash_(hash) {}
  KeyProbe(const KeyProbe&) = delete;
  KeyProbe& operator=(const KeyProbe&) = delete;
  ~KeyProbe() {
    if (copy_ != 0) keys_.release(copy_);
  }

  [[nodiscard]] std::uint32_t hash() const noexcept { return hash_; }
  [[nodiscard]] bool matches(KeyId marked) const {
    return hash_of(marked) == (hash_ | hash_of(IdProbe::kMark)) &&
           keys_.equal(static_cast<Handle>(marked), key_);
  }
  [[nodiscard]] KeyId id_from(KeyId marked) const noexcept {
    return KeyId{hash_} << 32U | static_cast<Handle>(marked);
  }
  [[nodiscard]] KeyId make_id(Guard& guard) {
    if (copy_ == 0) copy_ = keys_.copy(guard, key_);
    return id_from(copy_);
  }
  /// The index owns the copy now.
  void inserted() noexcept { copy_ = 0; }

 private:
  const KeyStore& keys_;
  KeyRef key_;
  std::uint32_t hash_;
  Handle copy_ = 0;
};

}  // namespace reconq::detail
