// The keys that a full target refused, oldest first, until it has room for them. Sequential code.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <unordered_map>
#include <utility>

#include <reconq/add_options.hpp>
#include <reconq/detail/enqueue_target.hpp>

namespace reconq::detail::cache {

template <class Key>
class KeptKeys {
 public:
  struct Item {
    Key key;
    AddOptions options;
    std::size_t hash = 0;
  };

  /// With no hash or no ==, a key that is refused twice is kept twice.
  explicit KeptKeys(HashFunction<Key> hash) : hash_(std::move(hash)) {}

  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  [[nodiscard]] const Item& front() const noexcept { return items_.front(); }

  /// A key that is kept already stays in its place. Has no effect if it throws.
  void keep(Key key, const AddOptions& options) {
    const std::size_t hash = hash_ ? hash_(key) : 0;
    if (Item* item = find(key, hash)) return merge(item->options, options);
    std::list<Item> added;
    added.push_back({std::move(key), options, hash});
    if (hash_) index_.emplace(hash, &added.front());
    items_.splice(items_.end(), added);
  }

  void move_front_to_back() noexcept { items_.splice(items_.end(), items_, items_.begin()); }

  void pop_front() noexcept {
    const auto [first, last] = index_.equal_range(front().hash);
    const auto at = std::find_if(first, last, [&](auto& each) { return each.second == &front(); });
    if (at != last) index_.erase(at);
    items_.pop_front();
    if (items_.empty()) index_ = Index();  // Frees the buckets.
  }

 private:
  using Index = std::unordered_multimap<std::size_t, Item*>;

  /// The one add must do the work of both.
  static void merge(AddOptions& kept, const AddOptions& later) noexcept {
    kept.priority = std::max(kept.priority, later.priority);
    kept.reset_backoff = kept.reset_backoff || later.reset_backoff;
    kept.resync = kept.resync && later.resync;
  }

  Item* find([[maybe_unused]] const Key& key, [[maybe_unused]] std::size_t hash) const {
    if constexpr (requires { key == key; }) {
      for (auto [at, last] = index_.equal_range(hash); at != last; ++at) {
        if (at->second->key == key) return at->second;
      }
    }
    return nullptr;
  }

  HashFunction<Key> hash_;
  std::list<Item> items_;
  Index index_;
};

}  // namespace reconq::detail::cache
