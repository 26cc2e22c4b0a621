#pragma once

#include <utility>

namespace reconq::detail {

/// While it lives, this thread may be running the user's code for `owner`, and so must not wait for
/// that code. Each type of owner has a chain of its own.
template <class Owner>
class Inside {
 public:
  explicit Inside(const Owner& owner) noexcept
      : owner_(&owner), outer_(std::exchange(innermost_, this)) {}
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { innermost_ = outer_; }

  /// This thread's chain. Another thread may pass it to of() while this one is blocked.
  static const Inside* innermost() noexcept { return innermost_; }

  static bool of(const Owner& owner, const Inside* chain = innermost_) noexcept {
    for (const Inside* inside = chain; inside != nullptr; inside = inside->outer_) {
      if (inside->owner_ == &owner) return true;
    }
    return false;
  }

 private:
  static inline constinit thread_local const Inside* innermost_ = nullptr;

  const Owner* owner_;
  const Inside* outer_;  // The user's code may call another controller, dispatcher or informer.
};

class Engine;
using InsideRun = Inside<Engine>;

}  // namespace reconq::detail
