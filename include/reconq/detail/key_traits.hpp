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

  KeyTraits(Hash hash, Equal equal) : hash_(std::move(hash)), equal_(std::move(equal)) {}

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
    } else if constexpr (std::is_invocable_v<const Hash&, const Viewed&>) {
      return {std::addressof(key), static_cast<std::uint64_t>(hash_(key))};
    } else {
      return {std::addressof(key), static_cast<std::uint64_t>(hash_(Key(key)))};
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
    const Equal& same = static_cast<const KeyTraits*>(context)->equal_;
    const Key& left = *static_cast<const Key*>(stored);
    const Viewed& right = *static_cast<const Viewed*>(data);
    if constexpr (std::is_invocable_v<const Equal&, const Key&, const Viewed&>) {
      return same(left, right);
    } else {
      return same(left, Key(right));
    }
  }

  [[no_unique_address]] Hash hash_;
  [[no_unique_address]] Equal equal_;
};

}  // namespace reconq::detail
