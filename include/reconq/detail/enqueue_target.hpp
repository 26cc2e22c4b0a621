// What an enqueue handler knows of its target: a Queue, a Controller, or anything else with add().
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>

#include <reconq/add_options.hpp>
#include <reconq/detail/access.hpp>
#include <reconq/detail/each_value.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/queue.hpp>

namespace reconq::detail::cache {

template <class Key, class Hash, class Equal>
SharedWeakTarget weak_target_of(const Queue<Key, Hash, Equal>* target) noexcept {
  return detail::Access::core(*target).weak_target();
}

template <class Key, class Hash, class Equal>
SharedWeakTarget weak_target_of(const Controller<Key, Hash, Equal>* target) noexcept {
  return detail::Access::core(*target).weak_target();
}

/// Nobody cuts that of any other target.
inline SharedWeakTarget weak_target_of(const void* /*target*/) {
  return std::make_shared<WeakTarget>();
}

template <class Key, class Hash, class Equal>
const Queue<Key, Hash, Equal>& queue_of(const Queue<Key, Hash, Equal>* target) noexcept {
  return *target;
}

template <class Key, class Hash, class Equal>
const Queue<Key, Hash, Equal>& queue_of(const Controller<Key, Hash, Equal>* target) noexcept {
  return target->queue();
}

template <class Target>
concept HasQueue = requires(Target* target) { cache::queue_of(target); };

template <class Target, class Key>
concept CanAdd = requires(Target& target, const Key& key) { target.add(key, AddOptions()); };

/// Only for its type: the key in an AddRefused.
template <class Value, std::constructible_from<const Value&> Key, class Hash, class Equal>
Key refused_key(const Queue<Key, Hash, Equal>* target);
template <class Value, std::constructible_from<const Value&> Key, class Hash, class Equal>
Key refused_key(const Controller<Key, Hash, Equal>* target);
template <class Value>
Owning<Value> refused_key(const void* target);

template <class T>
concept Copyable = std::copy_constructible<std::remove_cvref_t<T>>;

template <class Value>
using HashFunction = std::function<std::size_t(const Value&)>;

/// std::hash, or else a copy of the target's own hash, or else an empty function.
template <class Value, class Target>
HashFunction<Value> hash_for([[maybe_unused]] Target* target) {
  if constexpr (std::is_default_constructible_v<std::hash<Value>>) {
    return std::hash<Value>();
  } else if constexpr (requires(const Value& value) {
                         detail::Access::key_traits(cache::queue_of(target)).refer(value);
                         { detail::Access::key_traits(cache::queue_of(target)) } -> Copyable;
                       }) {
    return [traits = detail::Access::key_traits(cache::queue_of(target))](const Value& value) {
      return static_cast<std::size_t>(traits.refer(value).number);
    };
  } else {
    return {};
  }
}

}  // namespace reconq::detail::cache
