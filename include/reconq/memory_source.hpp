// A source whose objects the program sets itself: for tests, and for state that is already local.
//
// Any thread may call any function, and any number of informers may share it. Calls take turns.
// When a change returns, each connected informer that has synced has it in its store, and has told
// its direct handlers. So a change from one of those handlers throws std::logic_error, as does one
// from a handler that they wait for, or from the destructor of an object that reconnect() drops.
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
  /// Takes what a KeyView takes. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;
  using Pointer = std::shared_ptr<const Object>;

  /// Null throws std::invalid_argument.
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

  /// The final state is the object as it stands. False if there is none.
  bool erase(KeyView key) { return core_->erase(detail::cache::raw_key<Key>(key)); }

  /// Begins a gap: no informer hears anything, not even its first snapshot, until reconnect().
  void disconnect() { core_->disconnect(); }

  /// Ends any gap, and sends a snapshot. What was erased in the gap arrives as a tombstone, even if
  /// its key has been used again.
  void reconnect() { core_->reconnect(); }

  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    core_->run(detail::cache::Access::core(sink), stop);
  }

 private:
  const std::unique_ptr<detail::cache::MemorySourceCore> core_ =
      detail::cache::MemorySourceCore::make(detail::cache::key_ops<Key>());
};

}  // namespace reconq
