// The keys that a controller has dropped lately because their buckets were another replica's. Any
// thread may call it.
//
// If that replica died or was giving the bucket up, it did not run them either. A deleted object is
// in no cache by the time that the bucket comes here, so only this recalls its key.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace reconq::detail::kube {

class DroppedKeys {
 public:
  using Keys = std::unordered_set<std::string>;

  explicit DroppedKeys(std::size_t buckets) : buckets_(buckets) {}

  void add(std::size_t bucket, std::string_view key) {
    const std::lock_guard lock(mutex_);
    buckets_[bucket].recent.emplace(key);
  }

  /// Forgets the keys that were last added before the previous call.
  void age(std::size_t bucket) {
    Keys forgotten;  // Freed after the lock is released.
    const std::lock_guard lock(mutex_);
    forgotten = std::exchange(buckets_[bucket].older, std::exchange(buckets_[bucket].recent, {}));
  }

  Keys take(std::size_t bucket) {
    std::unique_lock lock(mutex_);
    Bucket taken = std::exchange(buckets_[bucket], {});
    lock.unlock();
    taken.recent.merge(taken.older);
    return std::move(taken.recent);
  }

 private:
  struct Bucket {
    Keys recent;
    Keys older;
  };

  std::mutex mutex_;
  std::vector<Bucket> buckets_;
};

}  // namespace reconq::detail::kube
