// What a C++ user writes today: one mutex, an unordered_set and a deque.
//
// Duplicates merge, a key never runs twice at once, and get blocks. A key is stored once: the deque
// points into the set, whose nodes stay put.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "claim.hpp"
#include "keys.hpp"

namespace reconq::bench {

template <class Key>
class MutexQueue {
  using View = ViewOf<Key>;

  struct Entry {
    explicit Entry(View view) : key(view) {}
    operator View() const noexcept { return key; }

    Key key;
    mutable KeyState state = KeyState::ready;
  };

 public:
  using Claim = BaselineClaim<MutexQueue, const Entry*>;

  explicit MutexQueue(std::size_t /*keys*/) {}

  void add(View key) {
    std::unique_lock lock(mutex_);
    if (const auto found = live_.find(key); found != live_.end()) {
      found->state = after_add(found->state);
    } else {
      push(*live_.emplace(key).first, lock);
    }
  }

  /// Nothing once the queue is closed and empty.
  std::optional<Claim> get() {
    std::unique_lock lock(mutex_);
    wakeup_.wait(lock, [this] { return !ready_.empty() || closed_; });
    if (ready_.empty()) return std::nullopt;
    const Entry* entry = ready_.front();
    ready_.pop_front();
    entry->state = KeyState::running;
    return Claim{this, entry};
  }

  static View key_of(const Entry* entry) noexcept { return entry->key; }

  void done(const Entry* entry) {
    typename Set::node_type ended;  // Freed after the lock is released.
    std::unique_lock lock(mutex_);
    if (entry->state == KeyState::rerun) {
      push(*entry, lock);
    } else {
      ended = live_.extract(*entry);
    }
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    wakeup_.notify_all();
  }

  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return ready_.size();
  }

  [[nodiscard]] BaselineStats stats() const {
    const std::scoped_lock lock(mutex_);
    return {live_.size()};
  }

 private:
  struct Hash {
    using is_transparent = void;
    // libstdc++ keeps a hash in its node if the hasher may throw, as strings need.
    std::size_t operator()(View key) const noexcept(!kIsText<Key>) {
      return std::hash<View>{}(key);
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(View a, View b) const noexcept { return a == b; }
  };
  using Set = std::unordered_set<Entry, Hash, Equal>;

  // Unlocks first, so that the woken worker does not run into the lock.
  void push(const Entry& entry, std::unique_lock<std::mutex>& lock) {
    entry.state = KeyState::ready;
    ready_.push_back(&entry);
    lock.unlock();
    wakeup_.notify_one();
  }

  mutable std::mutex mutex_;
  std::condition_variable wakeup_;
  Set live_;
  std::deque<const Entry*> ready_;
  bool closed_ = false;
};

}  // namespace reconq::bench
