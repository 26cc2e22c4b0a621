// A map of bounded size, which forgets the entry that was used longest ago. Plain sequential code.
#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace reconq::detail::kube {

template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// Null if it is not there. This does not count as a use.
  Value* find(std::string_view key) {
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? &found->second->second : nullptr;
  }

  /// Adds `make()` if the key is not there, and passes the value that this crowds out to `evicted`.
  Value& use(const std::string& key, const auto& make, const auto& evicted) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return entries_.front().second;
    }
    Entries fresh;
    fresh.emplace_back(key, make());
    by_key_.emplace(fresh.front().first, fresh.begin());
    entries_.splice(entries_.begin(), fresh);
    if (entries_.size() > capacity_) {
      evicted(entries_.back().first, entries_.back().second);
      by_key_.erase(entries_.back().first);
      entries_.pop_back();
    }
    return entries_.front().second;
  }
  Value& use(const std::string& key, const auto& make) {
    return use(key, make, [](const std::string&, const Value&) {});
  }

 private:
  using Entries = std::list<std::pair<const std::string, Value>>;

  std::size_t capacity_;
  Entries entries_;  // The latest is first.
  std::unordered_map<std::string_view, typename Entries::iterator> by_key_;
};

}  // namespace reconq::detail::kube
