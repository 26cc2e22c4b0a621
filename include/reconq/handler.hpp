// The events that an informer delivers, and the handlers that receive them.
//
// A handler's calls never overlap, and each happens-before the next. For each key it sees an add,
// any number of updates, then a delete. The old object in each event is the new object of the
// previous one. The store is updated first, so it may hold a newer version than the event.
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
  /// The version that this handler last saw.
  std::shared_ptr<const Object> old_object;
  std::shared_ptr<const Object> object;
  /// Nothing has changed: a periodic resync, or the source sent the same version again.
  bool resync = false;
};

template <class Key, class Object>
struct DeleteEvent {
  detail::KeyView<Key> key;
  /// The version that this handler last saw. Never null.
  std::shared_ptr<const Object> object;
  /// The object as it was deleted. Null for a tombstone, and if it only left the handler's filter.
  std::shared_ptr<const Object> final_state;
  /// True for a tombstone, client-go's DeletedFinalStateUnknown: the informer missed the delete
  /// itself, so the object may have changed after the version in `object`.
  bool possibly_stale = false;
};

/// Where a handler runs.
enum class Delivery : std::uint8_t {
  /// On the handler's own worker thread, so it may block. If it falls behind, the waiting events of
  /// each key are merged.
  queued,
  /// Inside the call that changed the store. No events are merged, and the source waits for the
  /// handler.
  direct,
};

/// The callbacks for an informer's events. Any of them may be empty. An exception from one is
/// reported, and the event counts as delivered.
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
  /// The handler sees only the objects that pass. An object that starts to pass arrives as an add,
  /// and one that stops passing as a delete. The result must depend on the object alone. If the
  /// filter throws, the error is reported and the object does not pass.
  std::function<bool(const Object&)> filter{};
  /// Periodically delivers every stored object again, as an update with `resync` set. The period
  /// counts from the first snapshot, and then from the end of each resync. An object may come twice
  /// if others are deleted meanwhile. Zero means never.
  Duration resync_period{};
};

/// Identifies a handler that was added. Destroying it does not remove the handler, and it may
/// outlive its informer.
class Registration {
 public:
  // There are no move operations, so a Registration is never empty.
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
