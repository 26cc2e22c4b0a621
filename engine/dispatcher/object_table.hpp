// The objects that have calls, in shards with a mutex each.
//
// A shard is an intrusive chained hash table, so linking and unlinking one cannot fail, and runs no
// code of the user's. Only a search by key does: the key's equality. The bucket array shrinks as
// entries are removed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <reconq/detail/object_entry.hpp>

#include "base/linked_list.hpp"
#include "base/seam.hpp"

namespace reconq::detail::dispatch {

constexpr std::uint32_t hash_in(std::uint64_t id) noexcept {
  return static_cast<std::uint32_t>(id >> 32U);
}

/// Every call but lock() needs the mutex. It must be empty when it is destroyed.
class alignas(kCacheLine) Shard {
 public:
  [[nodiscard]] Entry* find(std::uint32_t hash, const KeyProbe& key) const;
  [[nodiscard]] Entry* find(RunId id) const noexcept;
  /// Returns an id that no entry has now or has had recently.
  [[nodiscard]] RunId fresh_id(std::uint32_t hash) noexcept;

  void insert(Entry& entry) noexcept;
  void erase(Entry& entry) noexcept;

  /// How far a walk over the entries has got.
  struct Cursor {
    std::size_t bucket = 0;
    std::size_t buckets = 0;
  };

  /// The next entry for which `visit` returns true, or null. The mutex may be unlocked between
  /// calls. An entry may then be visited again, but none that was there from the start is missed.
  template <class Visit>
  Entry* find_next(Cursor& cursor, Visit visit) noexcept {
    if (cursor.buckets != buckets_.size()) cursor = {.buckets = buckets_.size()};
    for (; cursor.bucket < buckets_.size(); ++cursor.bucket) {
      for (Entry* entry = buckets_[cursor.bucket]; entry != nullptr; entry = entry->next) {
        if (visit(*entry)) return entry;
      }
    }
    return nullptr;
  }

  /// Returns once no other thread holds `entry`. Threads that wait go in order of arrival. A newly
  /// arrived thread may overtake the first waiter, until that waiter has once woken to find the
  /// entry held. This saves a busy object a context switch for each add.
  void wait_turn(Entry& entry, std::unique_lock<std::mutex>& lock) noexcept;
  /// Each add or sync calls it as it leaves an entry.
  void pass_turn(Entry& entry) noexcept;

  /// Spins for a few microseconds before it sleeps: the mutex is held briefly, and a sleep costs as
  /// much as a hundred calls.
  [[nodiscard]] std::unique_lock<std::mutex> lock() noexcept;

 private:
  struct Waiter;

  static constexpr std::size_t kFewestBuckets = 8;

  [[nodiscard]] std::size_t bucket_of(std::uint32_t hash) const noexcept {
    return hash & (buckets_.size() - 1);
  }
  /// Null stands for the end of the chain.
  [[nodiscard]] Entry*& link_to(const Entry* entry, std::uint32_t hash) noexcept;
  void link(Entry& entry) noexcept;
  void fit() noexcept;
  [[nodiscard]] Waiter* first_waiter(const Entry& entry) const noexcept;

  std::mutex mutex_;
  std::size_t size_ = 0;
  std::uint32_t serial_ = 0;
  // The size is a power of two. The vector seldom changes, so it stays out of the mutex's cache
  // line.
  alignas(kCacheLine) std::vector<Entry*> buckets_ = std::vector<Entry*>(kFewestBuckets);
  LinkedList<Waiter> waiters_;
};

class ObjectTable {
 public:
  ObjectTable();

  [[nodiscard]] std::uint32_t hash(const KeyProbe& key) const { return hash_in(key.hash(seed_)); }
  [[nodiscard]] Shard& shard_of(std::uint32_t hash) noexcept {
    return shards_[hash >> (32U - kShardBits)];
  }
  [[nodiscard]] auto& shards() noexcept { return shards_; }

 private:
  static constexpr unsigned kShardBits = 6;

  std::array<Shard, std::size_t{1} << kShardBits> shards_;
  const std::uint64_t seed_;
};

}  // namespace reconq::detail::dispatch
