// The keys that a controller has dropped lately because their buckets were another replica's. Any
// thread may call it.
//
// If that replica died or was giving the bucket up, it did not run them either. By the time this
// replica gets the bucket, a deleted object is in no cache, so only this class remembers its key.
//
// A key is kept for at least `keep`. A member calls age() while it sees that the bucket is held. A
// replica that cannot see that keeps its keys through the outage, unless they become too many.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "kube/lease/term.hpp"

namespace reconq::detail::kube {

class DroppedKeys {
 public:
  using Keys = std::unordered_set<std::string>;

  /// add() ages a bucket that has more than its share of these.
  static constexpr std::size_t kManyKeys = 100'000;

  DroppedKeys(std::size_t buckets, LeaseClock::duration keep) : keep_(keep), buckets_(buckets) {}

  void add(std::size_t bucket, std::string_view key, Moment now) {
    std::unique_lock lock(mutex_);
    Keys& recent = buckets_[bucket].recent;
    recent.emplace(key);
    const bool crowded = recent.size() > kManyKeys / buckets_.size();
    lock.unlock();
    if (crowded) age(bucket, now);
  }

  /// Starts a new generation of keys, and forgets those that were last added before the previous
  /// one began. Does nothing until `keep` has passed since then.
  void age(std::size_t bucket, Moment now) {
    Keys forgotten;  // Freed after the lock is released.
    const std::lock_guard lock(mutex_);
    Bucket& keys = buckets_[bucket];
    if (now < keys.next_ageing) return;
    keys.next_ageing = now + keep_;
    forgotten = std::exchange(keys.older, std::exchange(keys.recent, {}));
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
    Moment next_ageing;
  };

  const LeaseClock::duration keep_;
  std::mutex mutex_;
  std::vector<Bucket> buckets_;
};

}  // namespace reconq::detail::kube
