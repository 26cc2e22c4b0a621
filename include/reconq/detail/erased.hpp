// Translates between a user's key and object types and the informer's compiled, untyped code.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/detail/key_traits.hpp>

namespace reconq::detail::cache {

using Erased = std::shared_ptr<const void>;

/// A string's characters, or the bytes that any other key occupies. It borrows them.
using RawKey = std::string_view;

template <class Key>
RawKey raw_key(KeyView<Key> key) noexcept {
  if constexpr (kIsString<Key>) {
    return key;
  } else {
    return {reinterpret_cast<const char*>(std::addressof(key)), sizeof(Key)};
  }
}

template <class Key>
KeyView<Key> typed_key(RawKey key) noexcept {
  if constexpr (kIsString<Key>) {
    return key;
  } else {
    return *reinterpret_cast<const Key*>(key.data());
  }
}

/// For keys that are more than their bytes.
struct KeyOps {
  std::size_t (*hash)(RawKey key);
  bool (*equal)(RawKey left, RawKey right);
  void (*copy)(void* place, RawKey key);
  void (*destroy)(RawKey key) noexcept;
};

template <class Key>
inline constexpr KeyOps kKeyOps{
    .hash = [](RawKey key) -> std::size_t { return std::hash<Key>()(typed_key<Key>(key)); },
    .equal = [](RawKey a, RawKey b) -> bool { return typed_key<Key>(a) == typed_key<Key>(b); },
    .copy = [](void* place, RawKey key) { ::new (place) Key(typed_key<Key>(key)); },
    .destroy = [](RawKey key) noexcept { typed_key<Key>(key).~Key(); }};

template <class Key>
concept InformerKey =
    !LacksStdHash<Key, std::hash<Key>> && requires(const Key& key) { key == key; };

/// Null for strings and integers, which are hashed, compared and copied as bytes.
template <class Key>
constexpr const KeyOps* key_ops() noexcept {
  static_assert(!std::is_same_v<Key, std::string_view>,
                "the store keeps its keys: use std::string, whose calls take a string_view");
  constexpr bool kUsable = InformerKey<Key>;
  static_assert(kUsable, "reconq: an informer's key needs std::hash<Key> and operator==");
  static_assert(alignof(Key) <= alignof(std::max_align_t), "a key must not be over-aligned");
  if constexpr (kIsString<Key> || std::is_integral_v<Key> || !kUsable) {
    return nullptr;
  } else {
    return &kKeyOps<Key>;
  }
}

template <class Object>
std::shared_ptr<const Object> typed_object(Erased object) noexcept {
  return std::static_pointer_cast<const Object>(std::move(object));
}

}  // namespace reconq::detail::cache
