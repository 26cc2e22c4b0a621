// Sharded mutexes over Abseil's flat maps.
//
// Duplicates merge, a key never runs twice at once, and get blocks. Each shard has a FIFO of its
// own, so a call takes one lock and busy threads write no line in common. Order holds only within a
// shard.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "claim.hpp"
#include "hashed_key.hpp"
#include "keys.hpp"
#include "parking.hpp"
#include "threads.hpp"

namespace reconq::bench {

template <class Key>
class ShardedQueue {
  using View = ViewOf<Key>;
  using Hashed = HashedKey<Key>;

 public:
  using Claim = BaselineClaim<ShardedQueue, Hashed>;

  explicit ShardedQueue(std::size_t /*keys*/)
      : shards_(std::bit_ceil(std::max<std::size_t>(16, 4 * usable_cores()))),
        mask_(shards_.size() - 1) {}
  ShardedQueue(const ShardedQueue&) = delete;
  ShardedQueue& operator=(const ShardedQueue&) = delete;
  ~ShardedQueue() {
    for (const Shard& shard : shards_) {
      for (const auto& entry : shard.live) entry.first.release();
    }
  }

  void add(View view) {
    const Hashed key = Hashed::of(view);
    Shard& shard = shard_of(key);
    std::unique_lock lock(shard.mutex);
    const auto entry =
        shard.live.lazy_emplace(key, [&](const auto& make) { make(key.copy(), KeyState::idle); });
    if (entry->second == KeyState::idle) {
      push(shard, *entry, lock);
    } else {
      entry->second = after_add(entry->second);
    }
  }

  /// Nothing once the queue is closed and empty.
  std::optional<Claim> get() {
    do {
      if (std::optional<Claim> claim = try_get()) return claim;
    } while (parking_.wait([this] { return std::ranges::any_of(shards_, has_ready); }));
    return std::nullopt;
  }

  static View key_of(const Hashed& key) noexcept { return key.view; }

  void done(const Hashed& key) {
    Shard& shard = shard_of(key);
    std::unique_lock lock(shard.mutex);
    const auto entry = shard.live.find(key);
    if (entry->second == KeyState::rerun) {
      push(shard, *entry, lock);
    } else {
      shard.live.erase(entry);
      lock.unlock();
      key.release();
    }
  }

  void close() { parking_.close(); }

  [[nodiscard]] std::size_t size() const { return total(&Shard::ready); }
  [[nodiscard]] BaselineStats stats() const { return {total(&Shard::live)}; }

 private:
  /// A worker takes this many keys from a shard while its lines are warm, and then moves on.
  static constexpr unsigned kQuota = 32;

  struct Hash {
    std::size_t operator()(const Hashed& key) const noexcept { return key.hash(); }
  };
  struct Equal {
    bool operator()(const Hashed& a, const Hashed& b) const noexcept { return a.view == b.view; }
  };
  using Map = absl::flat_hash_map<Hashed, KeyState, Hash, Equal>;

  struct alignas(128) Shard {
    mutable std::mutex mutex;
    Map live;
    std::deque<Hashed> ready;
    // Written under the mutex, and only when it changes. Workers scan it with no lock.
    alignas(64) std::atomic<bool> any_ready = false;
  };

  // seq_cst: as Parking::wait requires.
  static bool has_ready(const Shard& shard) noexcept {
    return shard.any_ready.load(std::memory_order_seq_cst);
  }

  // The map uses the hash's low bits.
  Shard& shard_of(const Hashed& key) noexcept { return shards_[(key.hash() >> 48U) & mask_]; }

  void push(Shard& shard, typename Map::value_type& entry, std::unique_lock<std::mutex>& lock) {
    entry.second = KeyState::ready;
    // seq_cst: as Parking::wait requires.
    if (shard.ready.empty()) shard.any_ready.store(true, std::memory_order_seq_cst);
    shard.ready.push_back(entry.first);
    lock.unlock();
    parking_.wake_one();
  }

  std::optional<Claim> try_get() {
    // Relaxed: it only spreads the workers out.
    thread_local std::size_t cursor = 5 * workers_.fetch_add(1, std::memory_order_relaxed);
    thread_local unsigned taken = 0;
    for (std::size_t tried = 0; tried <= mask_; ++tried, ++cursor, taken = 0) {
      Shard& shard = shards_[cursor & mask_];
      if (!has_ready(shard)) continue;
      const std::scoped_lock lock(shard.mutex);
      if (shard.ready.empty()) continue;
      const Hashed key = shard.ready.front();
      shard.ready.pop_front();
      if (shard.ready.empty()) {
        // Relaxed: a stale true costs only a look under the mutex.
        shard.any_ready.store(false, std::memory_order_relaxed);
      } else {
        shard.live.prefetch(shard.ready.front());
      }
      shard.live.find(key)->second = KeyState::running;
      if (++taken % kQuota == 0) ++cursor;
      return Claim{this, key};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t total(auto container) const {
    std::size_t sum = 0;
    for (const Shard& shard : shards_) {
      const std::scoped_lock lock(shard.mutex);
      sum += (shard.*container).size();
    }
    return sum;
  }

  std::vector<Shard> shards_;
  std::size_t mask_;
  std::atomic<std::size_t> workers_ = 0;
  Parking parking_;
};

}  // namespace reconq::bench
