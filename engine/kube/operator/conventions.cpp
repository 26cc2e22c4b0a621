#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include <reconq/kube/conventions.hpp>
#include <reconq/kube/values.hpp>

#include "base/require.hpp"
#include "kube/http/transport.hpp"
#include "kube/path.hpp"
#include "kube/text.hpp"

namespace reconq::kube {
namespace {

using detail::require;
using detail::kube::group_of;

/// A copy in which `changes` is merged into the first item of `object[part][list]` that passes
/// `is_it`, or else into a new one.
Object with_item(const Object& object, const char* part, const char* list, const auto& is_it,
                 const nlohmann::json& changes) {
  nlohmann::json items = nlohmann::json::array();
  std::optional<std::size_t> found;
  for (const Json old : object[part][list].items()) {
    if (!found && is_it(old)) found = items.size();
    items.push_back(from_object(old));
  }
  items[found.value_or(items.size())].merge_patch(changes);
  return object.merged(to_object({{part, {{list, items}}}}));
}

/// Makes Client::edit read the object first. A merge patch replaces a whole list, and a transform
/// may have trimmed that list in the caller's copy.
Object without_version(const Object& object) {
  return object.merged(to_object({{"metadata", {{"resourceVersion", nullptr}}}}));
}

Object with_finalizer(const Object& object, std::string_view finalizer, bool wanted) {
  if (has_finalizer(object, finalizer) == wanted || (wanted && object.deleting())) return object;
  std::vector<std::string_view> all = object.finalizers();
  if (std::erase(all, finalizer) == 0) all.push_back(finalizer);
  return object.merged(to_object({{"metadata", {{"finalizers", all}}}}));
}

Object set_finalizer(const Client& client, const Resource& resource, const Object& object,
                     std::string_view finalizer, bool wanted, const RequestOptions& options) {
  require(!finalizer.empty(), "a finalizer's name must not be empty");
  if (has_finalizer(object, finalizer) == wanted) return object;
  return client.edit(
      resource, without_version(object),
      [&](const Object& current) { return with_finalizer(current, finalizer, wanted); }, options);
}

}  // namespace

Object with_controller(const Object& owned, const Object& owner) {
  require(!owner.api_version().empty() && !owner.kind().empty() && !owner.name().empty() &&
              !owner.uid().empty(),
          "with_controller: the owner needs its apiVersion, kind, name and uid");
  require(owner.namespace_name().empty() || owner.namespace_name() == owned.namespace_name(),
          "with_controller: an owner that has a namespace can own only objects in that namespace");
  const auto is_owner = [&](Json reference) {
    return reference["kind"].string() == owner.kind() &&
           reference["name"].string() == owner.name() &&
           group_of(reference["apiVersion"].string().value_or("")) == group_of(owner.api_version());
  };
  for (const Json reference : owned["metadata"]["ownerReferences"].items()) {
    require(reference["controller"].boolean() != true || is_owner(reference),
            "with_controller: the object has another controller");
  }
  return with_item(owned, "metadata", "ownerReferences", is_owner,
                   {{"apiVersion", owner.api_version()},
                    {"kind", owner.kind()},
                    {"name", owner.name()},
                    {"uid", owner.uid()},
                    {"controller", true},
                    {"blockOwnerDeletion", true}});
}

bool is_controlled_by(const Object& owned, const Object& owner) {
  return std::ranges::any_of(owned.owners(), [&](const OwnerReference& reference) {
    return reference.controller && reference.uid == owner.uid();
  });
}

std::vector<std::string> owner_keys(const Object& owned, const OwnerKind& kind) {
  const std::string_view place = kind.namespaced ? owned.namespace_name() : "";
  std::vector<std::string> keys;
  for (const OwnerReference& owner : owned.owners()) {
    if (owner.kind == kind.kind && group_of(owner.api_version) == group_of(kind.api_version) &&
        (owner.controller || !kind.controller_only)) {
      keys.push_back(detail::kube::concat({place, place.empty() ? "" : "/", owner.name}));
    }
  }
  return keys;
}

bool has_finalizer(const Object& object, std::string_view finalizer) {
  return std::ranges::count(object.finalizers(), finalizer) != 0;
}

Object add_finalizer(const Client& client, const Resource& resource, const Object& object,
                     std::string_view finalizer, const RequestOptions& options) {
  return set_finalizer(client, resource, object, finalizer, true, options);
}

Object remove_finalizer(const Client& client, const Resource& resource, const Object& object,
                        std::string_view finalizer, const RequestOptions& options) try {
  return set_finalizer(client, resource, object, finalizer, false, options);
} catch (const detail::kube::NoSuchObject&) {
  return with_finalizer(object, finalizer, false);
}

std::optional<Condition> find_condition(const Object& object, std::string_view type) {
  for (const Json item : object["status"]["conditions"].items()) {
    const auto text = [&](const char* name) {
      return std::string(item[name].string().value_or(""));
    };
    if (text("type") != type) continue;
    const std::string status = text("status");
    return Condition{.type = text("type"),
                     .status = status == "True" || status == "False"
                                   ? std::optional(status == "True")
                                   : std::nullopt,
                     .reason = text("reason"),
                     .message = text("message"),
                     .observed_generation = item["observedGeneration"].integer().value_or(0),
                     .last_transition_time = text("lastTransitionTime")};
  }
  return std::nullopt;
}

Object with_condition(const Object& object, const Condition& condition) {
  require(!condition.type.empty(), "Condition::type must not be empty");
  const std::optional<Condition> old = find_condition(object, condition.type);
  Condition next = condition;
  next.message = detail::kube::valid_utf8(next.message);  // It often quotes an error.
  if (old && old->status == next.status) next.last_transition_time = old->last_transition_time;
  if (next == old) return object;
  if (next.last_transition_time.empty()) {
    next.last_transition_time = detail::kube::timestamp(std::chrono::system_clock::now());
  }
  nlohmann::json item{{"type", next.type},
                      {"status", !next.status   ? "Unknown"
                                 : *next.status ? "True"
                                                : "False"},
                      {"reason", next.reason},
                      {"message", next.message},
                      {"lastTransitionTime", next.last_transition_time}};
  item["observedGeneration"] =
      next.observed_generation != 0 ? nlohmann::json(next.observed_generation) : nullptr;
  const auto is_it = [&](Json other) { return other["type"].string() == next.type; };
  return with_item(object, "status", "conditions", is_it, item);
}

Object set_condition(const Client& client, const Resource& resource, const Object& object,
                     const Condition& condition, RequestOptions options) {
  options.subresource = "status";
  if (with_condition(object, condition) == object) return object;
  return client.edit(
      resource, without_version(object),
      [&](const Object& current) { return with_condition(current, condition); }, options);
}

bool contains(const Object& object, const Object& wanted) {
  std::vector<std::pair<Json, Json>> left{{object.json(), wanted.json()}};
  while (!left.empty()) {
    const auto [whole, part] = left.back();
    left.pop_back();
    if (part.type() == Json::Type::object) {
      // The server leaves an empty object out.
      if (whole.has_value() && whole.type() != Json::Type::object) return false;
      const auto members = whole.members();
      const std::map<std::string_view, Json> by_name(members.begin(), members.end());
      for (const auto& [name, value] : part.members()) {
        const auto member = by_name.find(name);
        left.emplace_back(member != by_name.end() ? member->second : Json(), value);
      }
    } else if (part.type() == Json::Type::array) {
      const auto later = [&](Json item, Json wanted_item) {
        left.emplace_back(item, wanted_item);
        return true;
      };
      if (whole.has_value() && whole.type() != Json::Type::array) return false;
      if (!std::ranges::equal(whole.items(), part.items(), later)) return false;
    } else if (part.has_value() ? whole != part : whole.has_value()) {
      return false;
    }
  }
  return true;
}

}  // namespace reconq::kube
