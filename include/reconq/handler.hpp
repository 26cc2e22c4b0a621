// What an informer tells its handlers, and how.
//
// A handler's calls never overlap, and each happens-before the next. For each key it sees an add,
// any number of updates, then a delete, and each event starts from the object that the last one
// left. The store changes first, so it may be ahead of the event.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <reconq/detail/key_traits.hpp>
#include <reconq/duration.hpp>

namespace reconq {

template <class Key, class Object>
class Informer;

namespace detail::cache {
struct Access;
}

/// In each event, `key` is valid until the handler returns. The pointers may be kept.
template <class Key, class Object>
struct AddEvent {
  detail::KeyView<Key> key;
  std::shared_ptr<const Object> object;
  /// The object was in the first snapshot, or in the store when this handler was added.
  bool initial = false;
  /// The object is not new: an update made it pass the handler's filter.
  bool entered_filter = false;
};

template <class Key, class Object>
struct UpdateEvent {
  detail::KeyView<Key> key;
  /// What this handler was last told.
  std::shared_ptr<const Object> old_object;
  std::shared_ptr<const Object> object;
  /// Nothing has changed: a periodic resync, or the source sent the same version again.
  bool resync = false;
};

template <class Key, class Object>
struct DeleteEvent {
  detail::KeyView<Key> key;
  /// What this handler was last told. Never null.
  std::shared_ptr<const Object> object;
  /// The object as it was deleted. Null for a tombstone, and if it only left the handler's filter.
  std::shared_ptr<const Object> final_state;
  /// A tombstone: the object may have changed again, unseen, before it was deleted.
  bool possibly_stale = false;
};

enum class Delivery : std::uint8_t {
  /// On a worker of the handler's own, so it may block. While it is behind, the changes of one key
  /// merge.
  queued,
  /// Inside the call that made the change, with nothing merged. The source waits for it.
  direct,
};

/// Any of the functions may be empty. An exception from one is reported, and the event counts as
/// delivered.
template <class Key, class Object>
struct Handler {
  std::function<void(const AddEvent<Key, Object>&)> on_add{};
  std::function<void(const UpdateEvent<Key, Object>&)> on_update{};
  std::function<void(const DeleteEvent<Key, Object>&)> on_delete{};
  Delivery delivery = Delivery::queued;
};

template <class Key, class Object>
struct HandlerOptions {
  /// Names the handler in errors, and its worker thread.
  std::string name{};
  /// The handler sees only the objects that pass: one that starts to is an add, and one that ceases
  /// to is a delete. It must depend on the object alone. An exception is reported, and means no.
  std::function<bool(const Object&)> filter{};
  /// Replays the store as updates, this long after the last replay ended. Zero means never.
  Duration resync_period{};
};

/// Names a handler that was added. Dropping it removes nothing, and it may outlive its informer.
class Registration {
 public:
  // With no move, no registration is ever empty.
  Registration(const Registration&) = default;
  Registration& operator=(const Registration&) = default;
  ~Registration() = default;

  /// Whether the handler has returned from all its initial adds. It never turns false again.
  [[nodiscard]] bool has_synced() const noexcept {
    // Acquire: pairs with the release in Subscriber::finish_initial.
    return synced_->load(std::memory_order_acquire);
  }

 private:
  template <class, class>
  friend class Informer;
  friend struct detail::cache::Access;

  explicit Registration(std::shared_ptr<const std::atomic<bool>> synced) noexcept
      : synced_(std::move(synced)) {}

  std::shared_ptr<const std::atomic<bool>> synced_;
};

}  // namespace reconq
