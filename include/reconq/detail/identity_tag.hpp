// The identity of an object whose type has no room for it, kept in its shared_ptr's deleter. An
// informer takes two objects of one key with different tags for a delete and an add.
#pragma once

#include <cstddef>
#include <memory>

namespace reconq::detail::cache {

struct IdentityTag {
  template <class T>
  void operator()(const T* object) const noexcept {
    delete object;
  }

  /// Null if the object has none.
  static const IdentityTag* of(const std::shared_ptr<const void>& object) noexcept {
    return std::get_deleter<IdentityTag>(object);
  }

  static bool differ(const std::shared_ptr<const void>& stored,
                     const std::shared_ptr<const void>& arrived) noexcept {
    // Most objects have no tag, and a look at the stored one is a cache miss.
    const IdentityTag* const newer = of(arrived);
    const IdentityTag* const older = newer != nullptr ? of(stored) : nullptr;
    return older != nullptr && older->hash != newer->hash;
  }

  std::size_t hash = 0;
  /// For the source: a hash of what it made the object from.
  std::size_t content = 0;
};

}  // namespace reconq::detail::cache
