// Where an informer's objects come from: like client-go's ListWatch, a source sends a snapshot (a
// list), then changes, and a new snapshot whenever it may have missed changes.
//
// A source may call its sink from any thread, until its run() returns. The calls are serialized.
// When one returns, the store has changed and the direct handlers have been told. A call has no
// effect if it throws, or if the informer has stopped.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/key_argument.hpp>
#include <reconq/detail/key_traits.hpp>

namespace reconq {

template <class Key, class Object>
class Sink;

namespace detail {
/// Taken by reference, so that in `upsert(pod->name, std::move(pod))` the move comes second.
template <class Pointer, class Object>
concept PointerTo = std::convertible_to<Pointer, std::shared_ptr<const Object>>;
}  // namespace detail

/// All the objects that exist at one moment. One thread fills it, page by page if need be, and no
/// reader sees it until Sink::replace, which takes it over without copying. A snapshot that is
/// destroyed without that call has no effect.
template <class Key, class Object>
class Snapshot {
 public:
  using KeyView = detail::KeyView<Key>;
  /// Accepts the same arguments as KeyView. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;

  Snapshot() = default;
  Snapshot(Snapshot&&) noexcept = default;
  Snapshot& operator=(Snapshot&&) noexcept = default;
  ~Snapshot() = default;

  /// Adds an object, or replaces the one with the same key. A null pointer throws
  /// std::invalid_argument.
  template <detail::PointerTo<Object> Pointer>
  void upsert(KeyArgument key, Pointer&& object) {
    detail::cache::table_upsert(table(), detail::cache::checked_raw_key<Key>(key),
                                std::shared_ptr<const Object>(std::forward<Pointer>(object)));
  }

  /// `key` may be part of the object.
  void upsert(KeyArgument key, Object&& object) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Key copy(detail::cache::checked_key<Key>(key));
    upsert(copy, std::make_shared<const Object>(std::move(object)));
  }

  /// For an object that exists but could not be read: the store keeps the version that it has, if
  /// it has one.
  void keep(KeyArgument key) {
    detail::cache::table_keep(table(), detail::cache::checked_raw_key<Key>(key));
  }

  void erase(KeyView key) {
    if (table_) detail::cache::table_erase(*table_, detail::cache::raw_key<Key>(key));
  }

 private:
  friend class Sink<Key, Object>;
  friend struct detail::cache::Access;

  detail::cache::Table& table() {
    if (!table_) table_ = detail::cache::make_table(detail::cache::key_ops<Key>());
    return *table_;
  }

  std::shared_ptr<detail::cache::Table> table_;  // Null while empty.
};

/// The interface through which a source updates its informer. A change throws std::logic_error if
/// it comes before the first snapshot, from the informer's direct handlers or index functions, or
/// from a thread that they are waiting for.
template <class Key, class Object>
class Sink {
 public:
  using KeyView = detail::KeyView<Key>;
  /// Accepts the same arguments as KeyView. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;

  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  ~Sink() = default;

  /// Makes the store equal to `snapshot`, in one step. Each stored object that is missing from it
  /// is deleted with a tombstone (see DeleteEvent).
  void replace(Snapshot<Key, Object> snapshot) { core_->replace(std::move(snapshot.table_), {}); }

  /// Adds an object, or updates it if the key is stored. A null pointer throws
  /// std::invalid_argument.
  template <detail::PointerTo<Object> Pointer>
  void upsert(KeyArgument key, Pointer&& object) {
    core_->upsert(detail::cache::checked_raw_key<Key>(key),
                  std::shared_ptr<const Object>(std::forward<Pointer>(object)));
  }

  /// `key` may be part of the object.
  void upsert(KeyArgument key, Object&& object) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Key copy(detail::cache::checked_key<Key>(key));
    upsert(copy, std::make_shared<const Object>(std::move(object)));
  }

  /// Deletes an object. With no final state, the delete is a tombstone. A key that is not stored is
  /// ignored.
  template <detail::PointerTo<Object> Pointer = std::nullptr_t>
  void erase(KeyArgument key, Pointer&& final_state = nullptr) {
    core_->erase(detail::cache::checked_raw_key<Key>(key),
                 std::shared_ptr<const Object>(std::forward<Pointer>(final_state)));
  }

  /// Reports an error that the source recovers from by itself.
  void report(std::exception_ptr exception) noexcept {
    core_->report({ErrorOrigin::source, {}, std::nullopt, std::move(exception)});
  }

  /// The same, for an error that concerns one object.
  void report(KeyView key, std::exception_ptr exception) noexcept {
    core_->report(
        {ErrorOrigin::source, {}, detail::cache::raw_key<Key>(key), std::move(exception)});
  }

 private:
  friend class Informer<Key, Object>;
  friend struct detail::cache::Access;

  explicit Sink(detail::cache::Core& core) noexcept : core_(&core) {}

  detail::cache::Core* core_;
};

/// Implement this to feed an informer. MemorySource and kube::make_source are ready-made sources.
template <class Key, class Object>
class Source {
 public:
  /// Feeds `sink` until `stop` fires, and then returns or throws promptly.
  ///
  /// If it throws or returns before then, that is reported, and it is run again after a backoff.
  /// The store stays as it is, so the next run may go on with changes, or start with a snapshot.
  virtual void run(Sink<Key, Object>& sink, std::stop_token stop) = 0;

  /// Whether two objects with the same key are the same version. If so, the update is delivered as
  /// a resync. Override it if objects carry a version. It runs inside the sink's calls, unless
  /// InformerOptions::same_version is set.
  [[nodiscard]] virtual bool same_version(const Object& /*stored*/,
                                          const Object& /*arrived*/) const {
    return false;
  }

  /// Returns false if the object was deleted and recreated under the same key. Override it if
  /// objects carry a UID. Handlers then get a tombstone and an add. It runs inside the sink's
  /// calls, unless InformerOptions::same_identity is set.
  [[nodiscard]] virtual bool same_identity(const Object& /*stored*/,
                                           const Object& /*arrived*/) const {
    return true;
  }

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;
};

}  // namespace reconq
