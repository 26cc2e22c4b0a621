// Lets a user of a queue or a controller, such as a metrics exporter or an informer's handler,
// outlive it. Any thread may call it. Users share the lock, and so wait only for the destructor.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>

namespace reconq::detail {

class Lifeline {
 public:
  /// Calls `action` unless the line is cut, and returns whether it did.
  template <class Action>
  bool use(const Action& action) const {
    const std::shared_lock lock(mutex_);
    if (!cut_) action();
    return !cut_;
  }

  /// Waits for the uses in progress.
  void cut() noexcept {
    const std::lock_guard lock(mutex_);
    cut_ = true;
  }

 private:
  mutable std::shared_mutex mutex_;
  bool cut_ = false;
};

using SharedLifeline = std::shared_ptr<const Lifeline>;

}  // namespace reconq::detail
