// Lets a reader, such as a metrics exporter, outlive the object that it reads. Any thread may call
// it. Only readers and the object's destructor take the lock.
#pragma once

#include <memory>
#include <mutex>

namespace reconq::detail {

class Lifeline {
 public:
  /// Calls `read` unless the line is cut, and returns whether it did.
  template <class Read>
  bool read(const Read& read) const {
    const std::lock_guard lock(mutex_);
    if (!cut_) read();
    return !cut_;
  }

  /// Waits for a read in progress.
  void cut() noexcept {
    const std::lock_guard lock(mutex_);
    cut_ = true;
  }

 private:
  mutable std::mutex mutex_;
  bool cut_ = false;
};

using SharedLifeline = std::shared_ptr<const Lifeline>;

}  // namespace reconq::detail
