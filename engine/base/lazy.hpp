// Owns an object that is made when it is first wanted. Any thread may call it, and it is lock-free
// apart from the allocator.
#pragma once

#include <memory>
#include <new>

#include "base/seam.hpp"

namespace reconq::detail {

template <class T>
class Lazy {
 public:
  explicit Lazy(bool make_now) : object_(make_now ? new T : nullptr) {}
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete get(); }

  /// Null until it is made. Acquire: pairs with make().
  [[nodiscard]] T* get() const noexcept { return object_.load(std::memory_order_acquire); }

  /// Null if there is no memory.
  [[nodiscard]] T* get_or_make() noexcept {
    T* object = get();
    return object != nullptr ? object : make();
  }

 private:
  [[gnu::cold, gnu::noinline]] T* make() noexcept try {
    auto made = std::make_unique<T>();
    T* first = nullptr;
    const bool won = object_.compare_exchange_strong(first, made.get(), std::memory_order_release,
                                                     std::memory_order_acquire);
    return won ? made.release() : first;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  Atomic<T*> object_;
};

}  // namespace reconq::detail
