// The objects that have calls, in shards with a mutex each.
//
// A shard chains its entries through themselves, so linking and unlinking one cannot fail, and runs
// no code of the user's. Only a search by key does: the key's equality. Its buckets shrink with it.
#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <reconq/detail/object_entry.hpp>

namespace reconq::detail::dispatch {

constexpr std::uint32_t hash_in(std::uint64_t id) noexcept {
  return static_cast<std::uint32_t>(id >> 32U);
}

/// Every call needs the mutex. It must be empty when it is destroyed.
class alignas(64) Shard {
 public:
  [[nodiscard]] Entry* find(std::uint32_t hash, const KeyProbe& key) const;
  [[nodiscard]] Entry* find(RunId id) const noexcept;
  /// One that no entry has, nor has had lately.
  [[nodiscard]] RunId fresh_id(std::uint32_t hash) noexcept;

  void insert(Entry& entry) noexcept;
  void erase(Entry& entry) noexcept;

  /// Unlinks each entry for which `visit` returns true, and returns them as a chain.
  template <class Visit>
  Entry* extract_if(Visit visit) noexcept {
    Entry* extracted = nullptr;
    for (Entry*& bucket : buckets_) {
      for (Entry** link = &bucket; *link != nullptr;) {
        Entry& entry = **link;
        if (!visit(entry)) {
          link = &entry.next;
          continue;
        }
        *link = entry.next;
        entry.next = extracted;
        extracted = &entry;
        --size_;
      }
    }
    fit();
    return extracted;
  }

  std::mutex mutex;
  std::condition_variable released;  // A hold that somebody waits for has ended.

 private:
  static constexpr std::size_t kFewestBuckets = 8;

  [[nodiscard]] std::size_t bucket_of(std::uint32_t hash) const noexcept {
    return hash & (buckets_.size() - 1);
  }
  void link(Entry& entry) noexcept;
  void fit() noexcept;

  std::vector<Entry*> buckets_ = std::vector<Entry*>(kFewestBuckets);  // A power of two.
  std::size_t size_ = 0;
  std::uint32_t serial_ = 0;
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
