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

  static bool differ(const std::shared_ptr<const void>& a,
                     const std::shared_ptr<const void>& b) noexcept {
    const IdentityTag* const first = of(a);
    const IdentityTag* const second = first != nullptr ? of(b) : nullptr;
    return second != nullptr && first->hash != second->hash;
  }

  std::size_t hash = 0;
  /// For the source: a hash of what it made the object from.
  std::size_t content = 0;
};

}  // namespace reconq::detail::cache
