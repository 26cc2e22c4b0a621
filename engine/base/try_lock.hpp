// A lock that can only be tried, never waited for.
#pragma once

#include "base/seam.hpp"

namespace reconq::detail {

/// For std::unique_lock with std::try_to_lock.
class TryLock {
 public:
  bool try_lock() noexcept {
    // Relaxed read: it only spares a write. Acquire: pairs with the release in unlock().
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  Atomic<bool> held_{false};
};

}  // namespace reconq::detail
