// How the baselines pass and hold keys.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "inputs.hpp"

namespace reconq::bench {

/// Abseil's maps need all of a hash's bits mixed, which std::hash does not promise.
template <class State>
State AbslHashValue(State state, const ObjectId& key) {  // NOLINT(readability-identifier-naming)
  return State::combine(std::move(state), std::hash<ObjectId>{}(key));
}

template <class Key>
inline constexpr bool kIsText = std::is_same_v<Key, std::string>;

template <class Key>
using ViewOf = std::conditional_t<kIsText<Key>, std::string_view, Key>;

/// A copy of a key that needs no allocation. It holds only the generator's strings.
template <class Key>
using InlineKey = std::conditional_t<kIsText<Key>, StringKeys::Text, Key>;

inline std::uint64_t inline_copy(std::uint64_t key) noexcept { return key; }

inline ObjectId inline_copy(const ObjectId& key) noexcept { return key; }

inline StringKeys::Text inline_copy(std::string_view key) {
  if (key.size() != StringKeys::kLength) throw std::length_error("a key is not 32 bytes long");
  StringKeys::Text text;
  key.copy(text.bytes.data(), StringKeys::kLength);
  return text;
}

}  // namespace reconq::bench
