// Helpers for owner references, finalizers and status conditions. Each behaves as its counterpart
// in controller-runtime or apimachinery does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/enqueue.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>

namespace reconq::kube {

/// A copy of `owned` that has `owner` as its controller, so that the garbage collector deletes it
/// when the owner is deleted. Its other owners stay. Throws std::invalid_argument if it has another
/// controller, if the owner is in another namespace, or if the owner lacks its apiVersion, kind,
/// name or uid.
[[nodiscard]] Object with_controller(const Object& owned, const Object& owner);

/// Whether `owner` is the controller of `owned`. It compares UIDs, so an earlier owner of the same
/// name does not count.
[[nodiscard]] bool is_controlled_by(const Object& owned, const Object& owner);

/// Selects which owner references to follow.
struct OwnerKind {
  /// Only its group is compared.
  std::string api_version;
  std::string kind;
  /// False if the owner is cluster-scoped.
  bool namespaced = true;
  /// False to count owners that are not the controller too.
  bool controller_only = true;
};

/// Returns the keys of the owners of `owned` that match `kind`.
[[nodiscard]] std::vector<std::string> owner_keys(const Object& owned, const OwnerKind& kind);

/// When an object changes, adds the keys of its owners that match `kind`, like controller-runtime's
/// EnqueueRequestForOwner. See enqueue_mapped.
template <class Target>
Registration enqueue_owner_kind(Informer<std::string, Object>& informer, Target& target,
                                OwnerKind kind, EnqueueOptions<std::string, Object> options = {}) {
  const auto keys_of = [kind = std::move(kind)](const Object& owned) {
    return owner_keys(owned, kind);
  };
  return enqueue_mapped(informer, target, keys_of, std::move(options));
}

[[nodiscard]] bool has_finalizer(const Object& object, std::string_view finalizer);

// These two return the object after the change. They send nothing if `object` needs no change.
// Otherwise they read it and use Client::edit, so no other finalizer is lost.
// NOLINTBEGIN(modernize-use-nodiscard)
/// An object that is being deleted takes no new finalizer: check `deleting()` on the result.
Object add_finalizer(const Client& client, const Resource& resource, const Object& object,
                     std::string_view finalizer, const RequestOptions& options = {});
/// It is no error if the object has gone.
Object remove_finalizer(const Client& client, const Resource& resource, const Object& object,
                        std::string_view finalizer, const RequestOptions& options = {});
// NOLINTEND(modernize-use-nodiscard)

/// An item of status.conditions.
struct Condition {
  std::string type{};
  /// True, false, or nullopt for "Unknown".
  std::optional<bool> status{};
  /// One word in CamelCase.
  std::string reason{};
  std::string message{};
  /// The generation of the object that this was worked out from, or 0.
  std::int64_t observed_generation = 0;
  /// A time in RFC 3339 format. If left empty, it is set to the time at which the status changes.
  std::string last_transition_time{};

  friend bool operator==(const Condition&, const Condition&) = default;
};

[[nodiscard]] std::optional<Condition> find_condition(const Object& object, std::string_view type);

/// A copy with the condition of that type set. Its lastTransitionTime moves only if its status
/// changes, so the copy equals the object if nothing is new. Throws std::invalid_argument if the
/// type is empty.
[[nodiscard]] Object with_condition(const Object& object, const Condition& condition);

/// Sets a condition on the server. Sends nothing if `object` has that condition already. Otherwise
/// it reads the object, and writes with_condition to its status subresource by Client::edit.
// NOLINTNEXTLINE(modernize-use-nodiscard)
Object set_condition(const Client& client, const Resource& resource, const Object& object,
                     const Condition& condition, RequestOptions options = {});

/// Whether `object` has every field of `wanted`, with the same value. It may have more members at
/// any level, such as the server's defaults, but an array must have just as many items. An apply of
/// `wanted` is then needed only to remove a field that an earlier one set.
[[nodiscard]] bool contains(const Object& object, const Object& wanted);

}  // namespace reconq::kube
