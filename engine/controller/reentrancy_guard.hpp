#pragma once

#include <utility>

namespace reconq::detail {

/// Records, while it exists, that this thread may be running the user's code for `owner`, and so
/// must not wait for that code. A thread's guards form one chain for each type of owner.
template <class Owner>
class ReentrancyGuard {
 public:
  explicit ReentrancyGuard(const Owner& owner) noexcept
      : owner_(&owner), outer_(std::exchange(innermost_, this)) {}
  ReentrancyGuard(const ReentrancyGuard&) = delete;
  ReentrancyGuard& operator=(const ReentrancyGuard&) = delete;
  ~ReentrancyGuard() { innermost_ = outer_; }

  /// This thread's chain. Another thread may pass it to of() while this one is blocked.
  static const ReentrancyGuard* innermost() noexcept { return innermost_; }

  static bool of(const Owner& owner, const ReentrancyGuard* chain = innermost_) noexcept {
    for (const ReentrancyGuard* inside = chain; inside != nullptr; inside = inside->outer_) {
      if (inside->owner_ == &owner) return true;
    }
    return false;
  }

 private:
  static inline constinit thread_local const ReentrancyGuard* innermost_ = nullptr;

  const Owner* owner_;
  // The user's code may call another controller, dispatcher or informer.
  const ReentrancyGuard* outer_;
};

class Engine;
using RunGuard = ReentrancyGuard<Engine>;

}  // namespace reconq::detail
