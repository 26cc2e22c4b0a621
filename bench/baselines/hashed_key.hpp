// The sharded queue's keys. A string is hashed once and copied once, however its map moves it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <absl/hash/hash.h>

#include "keys.hpp"

namespace reconq::bench {

/// copy() gives a key with bytes of its own, and release() frees them. No destructor does, because
/// Abseil's maps take no move-only key.
template <class Key>
struct HashedKey {
  static HashedKey of(const Key& key) noexcept { return {key}; }
  /// Cheaper to redo than to store.
  [[nodiscard]] std::size_t hash() const noexcept { return absl::Hash<Key>{}(view); }
  [[nodiscard]] HashedKey copy() const noexcept { return *this; }
  void release() const noexcept {}

  Key view;
};

template <>
struct HashedKey<std::string> {
  static HashedKey of(std::string_view key) noexcept {
    return {key, absl::Hash<std::string_view>{}(key)};
  }
  [[nodiscard]] std::size_t hash() const noexcept { return stored_hash; }
  [[nodiscard]] HashedKey copy() const {
    char* bytes = new char[view.size()];
    return {{bytes, view.copy(bytes, view.size())}, stored_hash};
  }
  void release() const noexcept { delete[] view.data(); }

  std::string_view view;
  std::size_t stored_hash;
};

}  // namespace reconq::bench
