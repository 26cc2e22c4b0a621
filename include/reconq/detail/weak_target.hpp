// Lets a user of a queue or a controller, such as a metrics exporter or an informer's handler,
// outlive it. Any thread may call it. No use waits for another, and cut() waits only for those that
// began before it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

namespace reconq::detail {

class WeakTarget {
 public:
  /// Calls `action` unless cut() has been called, and returns whether it did.
  template <class Action>
  bool use(const Action& action) const {
    // The lock prefers readers, so cut() would starve if new ones kept taking it.
    if (is_cut()) return false;
    const std::shared_lock lock(mutex_);
    if (is_cut()) return false;
    action();
    return true;
  }

  /// Waits for the uses in progress.
  void cut() noexcept {
    cut_.store(true, std::memory_order_relaxed);  // See is_cut.
    const std::lock_guard lock(mutex_);
  }

 private:
  // Relaxed: a use that takes the lock after cut() has had it sees the flag, and cut() waits for
  // one that took it before.
  [[nodiscard]] bool is_cut() const noexcept { return cut_.load(std::memory_order_relaxed); }

  mutable std::shared_mutex mutex_;
  std::atomic<bool> cut_{false};
};

using SharedWeakTarget = std::shared_ptr<const WeakTarget>;

}  // namespace reconq::detail
