#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <reconq/detail/tenant_function.hpp>
#include <reconq/duration.hpp>
#include <reconq/handler.hpp>
#include <reconq/stats.hpp>

namespace reconq {

/// Chooses which events enqueue a key. An event passes if its function returns true or is empty. If
/// the function throws, the error is reported and the event passes.
template <class Key, class Object>
struct Predicate {
  std::function<bool(const AddEvent<Key, Object>&)> on_add{};
  std::function<bool(const UpdateEvent<Key, Object>&)> on_update{};
  std::function<bool(const DeleteEvent<Key, Object>&)> on_delete{};
};

namespace detail::cache {
template <class Field>
struct FieldChanged {
  template <class Key, class Object>
  // NOLINTNEXTLINE(google-explicit-constructor): converting is this type's purpose.
  operator Predicate<Key, Object>() const {
    return {.on_update = [read = field](const UpdateEvent<Key, Object>& event) {
      return std::invoke(read, *event.old_object) != std::invoke(read, *event.object);
    }};
  }

  Field field;
};
}  // namespace detail::cache

/// A Predicate that passes adds and deletes, and the updates in which `field` has changed. Resyncs
/// therefore do not pass. `field` is a pointer to a member, or a function of the object.
template <class Field>
[[nodiscard]] detail::cache::FieldChanged<Field> field_changed(Field field) {
  return {std::move(field)};
}

/// Options for enqueue_key, enqueue_owner and enqueue_mapped. `TargetKey` is the type of the keys
/// that are added, and matters only for `tenant`. It is deduced if you write the options in braces
/// in the call. If you name the wrong type and set `tenant`, the call throws std::invalid_argument.
template <class Key, class Object, class TargetKey = Key>
struct EnqueueOptions {
  /// See HandlerOptions for `name`, `filter` and `resync_period`.
  std::string name{};
  std::function<bool(const Object&)> filter{};
  Duration resync_period{};
  /// An event that the filter lets through must pass all of these.
  std::vector<Predicate<Key, Object>> predicates{};
  /// A function from the key that is added to its tenant. A std::string key comes as a string_view.
  /// It returns a string or a view, which is copied at once. If it throws, or the tenant is longer
  /// than max_tenant_size, that is reported and the key is added with no tenant.
  detail::cache::TenantFunction<TargetKey> tenant{};
  /// The AddOptions::reasons of every add, including initial adds and resyncs. Give each handler
  /// its own bit, and a run can tell which handlers asked for it.
  std::uint16_t reasons = 0;
};

/// What InformerOptions::on_error gets when a target refuses a key. `TargetKey` is the key type of
/// the Queue or Controller. For another target it is the type that the mapping function returned,
/// or std::string for any kind of string.
template <class TargetKey>
class AddRefused : public std::runtime_error {
 public:
  AddRefused(TargetKey key, Added reason)
      : std::runtime_error(reason == Added::full ? "reconq: add refused: the queue is full"
                                                 : "reconq: add refused: the queue is closed"),
        key_(std::move(key)),
        reason_(reason) {}

  [[nodiscard]] const TargetKey& key() const noexcept { return key_; }
  /// Added::full or Added::closed.
  [[nodiscard]] Added reason() const noexcept { return reason_; }

 private:
  TargetKey key_;
  Added reason_;
};

}  // namespace reconq
