// An informer's objects, by key and by index.
//
// Any thread may call any function, handlers and index functions included, also after the informer
// has stopped. Each call returns the store as it was at one moment of that call: it sees all of a
// snapshot or none of it, and an index never disagrees with the objects that it returns.
//
// Readers share a lock, and a waiting writer has priority. A long list releases the lock every few
// hundred objects.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/key_traits.hpp>

namespace reconq {

template <class Key, class Object>
class Store {
 public:
  using KeyView = detail::KeyView<Key>;
  using Pointer = std::shared_ptr<const Object>;

  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() = default;

  /// Null if the key is not stored.
  [[nodiscard]] Pointer get(KeyView key) const {
    return detail::cache::typed_object<Object>(core_.get(detail::cache::raw_key<Key>(key)));
  }

  [[nodiscard]] std::size_t size() const { return core_.size(); }

  /// Return all objects, or all keys, in no particular order.
  [[nodiscard]] std::vector<Pointer> list() const { return collect<Objects>(); }
  [[nodiscard]] std::vector<Key> keys() const { return collect<Keys>(); }

  /// Return the objects, or keys, that have `value` in `index`, like client-go's ByIndex. An
  /// unknown index throws std::invalid_argument.
  [[nodiscard]] std::vector<Pointer> list(std::string_view index, std::string_view value) const {
    return collect<Objects>(index, value);
  }
  [[nodiscard]] std::vector<Key> keys(std::string_view index, std::string_view value) const {
    return collect<Keys>(index, value);
  }

 private:
  friend class Informer<Key, Object>;

  struct Keys final : detail::cache::Collector {
    void reserve(std::size_t count) override { items.reserve(count); }
    void take(detail::cache::RawKey key, const detail::cache::Erased&) override {
      items.emplace_back(detail::cache::typed_key<Key>(key));
    }

    std::vector<Key> items;
  };

  struct Objects final : detail::cache::Collector {
    void reserve(std::size_t count) override { items.reserve(count); }
    void take(detail::cache::RawKey, const detail::cache::Erased& object) override {
      items.emplace_back(object, static_cast<const Object*>(object.get()));
    }

    std::vector<Pointer> items;
  };

  explicit Store(const detail::cache::Core& core) noexcept : core_(core) {}

  template <class Collector, class... Where>
  [[nodiscard]] decltype(Collector::items) collect(Where... where) const {
    Collector collector;
    core_.list(where..., collector);
    return std::move(collector.items);
  }

  const detail::cache::Core& core_;
};

}  // namespace reconq
