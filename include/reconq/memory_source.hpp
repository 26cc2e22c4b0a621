// A source whose objects the program sets itself: for tests, and for state that is already local.
//
// Any thread may call any function, and any number of informers may share it. Calls are serialized.
// When a change returns, each connected informer that has synced has it in its store, and has told
// its direct handlers. A change that would deadlock throws std::logic_error instead: one made from
// those handlers, from a handler that they are waiting for, or from the destructor of an object
// that reconnect() drops.
#pragma once

#include <memory>
#include <stop_token>
#include <utility>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/key_argument.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/memory_source_core.hpp>
#include <reconq/source.hpp>

namespace reconq {

template <class Key, class Object>
class MemorySource final : public Source<Key, Object> {
 public:
  using KeyView = detail::KeyView<Key>;
  /// Accepts the same arguments as KeyView. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;
  using Pointer = std::shared_ptr<const Object>;

  /// Adds or replaces an object. A null pointer throws std::invalid_argument.
  template <detail::PointerTo<Object> Given>
  void upsert(KeyArgument key, Given&& object) {
    core_->upsert(detail::cache::checked_raw_key<Key>(key), Pointer(std::forward<Given>(object)));
  }

  void upsert(KeyArgument key, const Object& object) { upsert(key, Object(object)); }

  /// `key` may be part of the object.
  void upsert(KeyArgument key, Object&& object) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Key copy(detail::cache::checked_key<Key>(key));
    upsert(copy, std::make_shared<const Object>(std::move(object)));
  }

  /// Deletes an object, and reports its current version as the final state. Returns false if there
  /// is no such object.
  bool erase(KeyView key) { return core_->erase(detail::cache::raw_key<Key>(key)); }

  /// Simulates a broken watch: informers receive nothing, not even their first snapshot, until
  /// reconnect().
  void disconnect() { core_->disconnect(); }

  /// Reconnects and sends a snapshot, like a relist. An object that was erased while disconnected
  /// arrives as a tombstone, even if its key has been used again.
  void reconnect() { core_->reconnect(); }

  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    core_->run(detail::cache::Access::core(sink), stop);
  }

 private:
  const std::unique_ptr<detail::cache::MemorySourceCore> core_ =
      detail::cache::MemorySourceCore::make(detail::cache::key_ops<Key>());
};

}  // namespace reconq
