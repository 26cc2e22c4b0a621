// Translates between a user's key type and the engine's three kinds of key.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/detail/queue_core.hpp>

namespace reconq::detail {

template <class Key>
inline constexpr bool kIsString = std::is_same_v<Key, std::string>;

template <class Key>
using KeyView = std::conditional_t<kIsString<Key>, std::string_view, const Key&>;

/// A KeyView that can be stored and assigned.
template <class Key>
using KeyHandle = std::conditional_t<kIsString<Key>, std::string_view, const Key*>;

template <class Key>
constexpr KeyView<Key> view_of(KeyHandle<Key> handle) noexcept {
  if constexpr (kIsString<Key>) {
    return handle;
  } else {
    return *handle;
  }
}

template <class Hash, class Argument>
concept Hashes =
    requires(const Hash& hash) { static_cast<std::uint64_t>(hash(std::declval<Argument>())); };

template <class Hash, class Key>
concept HashFor = Hashes<Hash, KeyView<Key>> || Hashes<Hash, Key>;

template <class Equal, class Key>
concept EqualFor = std::is_invocable_r_v<bool, const Equal&, const Key&, KeyView<Key>> ||
                   std::is_invocable_r_v<bool, const Equal&, const Key&, Key>;

template <class Key, class Hash>
concept LacksStdHash =
    std::is_same_v<Hash, std::hash<Key>> && !std::is_default_constructible_v<Hash>;

/// `Hash`, or a stand-in for a std::hash that does not exist, so that check_key gives the only
/// error.
template <class Key, class Hash>
using Hasher = std::conditional_t<LacksStdHash<Key, Hash>, std::false_type, Hash>;

/// For constructors. In a class's body it would run too soon for a key that is nested in the class
/// that holds the queue.
template <class Key, class Hash, class Equal>
constexpr void check_key() noexcept {
  // Given a concept itself, g++ follows the message with notes on why it failed.
  constexpr bool kHasHash = HashFor<Hash, Key>;
  constexpr bool kHasEqual = EqualFor<Equal, Key>;
  static_assert(kHasHash,
                "reconq: the key needs a hash: specialize std::hash<Key>, or name a Hash with "
                "size_t operator()(const Key&) const");
  static_assert(kHasEqual,
                "reconq: the key needs operator==, or name an Equal with "
                "bool operator()(const Key&, const Key&) const");
}

template <class Key, class Hash>
std::uint64_t hash_key(const Hash& hash, KeyView<Key> key) {
  if constexpr (!HashFor<Hash, Key>) {
    return 0;  // check_key has refused it.
  } else if constexpr (Hashes<Hash, KeyView<Key>>) {
    return static_cast<std::uint64_t>(hash(key));
  } else {
    return static_cast<std::uint64_t>(hash(Key(key)));
  }
}

template <class Key, class Equal>
bool same_key(const Equal& equal, const Key& stored, KeyView<Key> key) {
  if constexpr (!EqualFor<Equal, Key>) {
    return false;  // check_key has refused it.
  } else if constexpr (std::is_invocable_v<const Equal&, const Key&, KeyView<Key>>) {
    return equal(stored, key);
  } else {
    return equal(stored, Key(key));
  }
}

template <class Key, class Hash, class Equal>
class KeyTraits {
  static_assert(!std::is_same_v<Key, std::string_view>,
                "the queue keeps its keys: use std::string, whose calls take a string_view");
  static_assert(std::is_copy_constructible_v<Key> && std::is_nothrow_destructible_v<Key>,
                "a key must be copyable, and its destructor must not throw");

  using View = KeyView<Key>;
  using Viewed = std::remove_cvref_t<View>;

  // With the standard hash and equality, the engine uses faster, seeded ones of its own.
  static constexpr bool kStandard =
      std::is_same_v<Hash, std::hash<Key>> &&
      (std::is_same_v<Equal, std::equal_to<>> || std::is_same_v<Equal, std::equal_to<Key>>);
  static constexpr bool kInteger =
      kStandard && std::is_integral_v<Key> && sizeof(Key) <= sizeof(std::uint64_t);
  static constexpr bool kBytes = kStandard && kIsString<Key>;

 public:
  static constexpr KeyKind kKind = kInteger ? KeyKind::integer
                                   : kBytes ? KeyKind::bytes
                                            : KeyKind::object;

  KeyTraits(Hasher<Key, Hash> hash, Equal equal)
      : hash_(std::move(hash)), equal_(std::move(equal)) {
    check_key<Key, Hash, Equal>();
  }

  /// Refers to this object, which must outlive every call that takes a key.
  [[nodiscard]] KeyType type() const noexcept {
    if constexpr (kKind != KeyKind::object) {
      return {.kind = kKind};
    } else {
      return {
          .kind = KeyKind::object,
          .size = sizeof(Key),
          .alignment = alignof(Key),
          .construct =
              [](void* place, const void* data) {
                ::new (place) Key(*static_cast<const Viewed*>(data));
              },
          .copy = [](void* place,
                     const void* stored) { ::new (place) Key(*static_cast<const Key*>(stored)); },
          .destroy = [](void* stored) noexcept { static_cast<Key*>(stored)->~Key(); },
          .equal = &equal,
          .context = this};
    }
  }

  /// May point to `key`.
  [[nodiscard]] KeyRef refer(const Viewed& key) const {
    if constexpr (kInteger) {
      std::uint64_t number = 0;
      std::memcpy(&number, &key, sizeof key);
      return {nullptr, number};
    } else if constexpr (kBytes) {
      return {key.data(), key.size()};
    } else {
      return {std::addressof(key), hash_key<Key>(hash_, key)};
    }
  }

  static KeyHandle<Key> open(const RunHandle& run) noexcept { return open(run.key); }
  static KeyHandle<Key> open(KeyRef stored) noexcept {
    if constexpr (kBytes) {
      return {static_cast<const char*>(stored.data), static_cast<std::size_t>(stored.number)};
    } else if constexpr (kIsString<Key>) {
      return *static_cast<const Key*>(stored.data);
    } else {
      return static_cast<const Key*>(stored.data);
    }
  }

 private:
  static bool equal(const void* context, const void* stored, const void* data) {
    return same_key<Key>(static_cast<const KeyTraits*>(context)->equal_,
                         *static_cast<const Key*>(stored), *static_cast<const Viewed*>(data));
  }

  [[no_unique_address]] Hasher<Key, Hash> hash_;
  [[no_unique_address]] Equal equal_;
};

}  // namespace reconq::detail
