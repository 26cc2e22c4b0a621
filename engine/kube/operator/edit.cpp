// Client::edit: read, change and write, again after a conflict.
#include <string>
#include <vector>

#include <reconq/kube/client.hpp>
#include <reconq/kube/values.hpp>

#include "base/require.hpp"
#include "base/sleep.hpp"
#include "kube/http/transport.hpp"
#include "kube/text.hpp"

namespace reconq::kube {
namespace {

// As client-go's retry.DefaultRetry.
constexpr int kEditTries = 5;
constexpr detail::Nanos kEditPause = 10'000'000;

/// The JSON merge patch that turns `from` into `to`.
nlohmann::json merge_patch(const nlohmann::json& from, const nlohmann::json& to) {
  struct Step {
    const nlohmann::json* from;
    const nlohmann::json* to;
    nlohmann::json* patch;
  };
  nlohmann::json whole = nlohmann::json::object();
  for (std::vector<Step> left{{&from, &to, &whole}}; !left.empty();) {
    const Step step = left.back();
    left.pop_back();
    for (const auto& old : step.from->items()) {
      if (!step.to->contains(old.key())) (*step.patch)[old.key()] = nullptr;
    }
    for (const auto& member : step.to->items()) {
      const auto old = step.from->find(member.key());
      const bool existed = old != step.from->end();
      if (existed ? *old == member.value() : member.value().is_null()) continue;
      nlohmann::json& change = (*step.patch)[member.key()];
      if (existed && old->is_object() && member.value().is_object()) {
        change = nlohmann::json::object();
        left.push_back({&*old, &member.value(), &change});
      } else {
        change = member.value();
      }
    }
  }
  return whole;
}

}  // namespace

// A patch and not an update, so that the fields that a transform has trimmed away stay.
Object Client::edit(const Resource& resource, const Object& object,
                    const std::function<Object(const Object&)>& change,
                    const RequestOptions& options) const {
  const std::string key = object.key();
  RequestOptions reading = options;
  if (reading.subresource == "status") reading.subresource.clear();  // That needs no further right.
  const auto read = [&] {
    Object fresh = get(resource, key, reading);
    if (!object.uid().empty() && fresh.uid() != object.uid()) {
      throw detail::kube::NoSuchObject(
          "reconq: edit: " + detail::kube::printable(key) + " was deleted and made again", 404,
          "NotFound");
    }
    return fresh;
  };

  Object current = object.resource_version().empty() ? read() : object;
  for (int tries = 1;; ++tries) {
    const Object changed = change(current);
    detail::require(changed.key() == key,
                    "edit: the function must return the whole object, under the same name");
    nlohmann::json changes = merge_patch(from_object(current), from_object(changed));
    if (changes.empty()) return current;
    changes["metadata"]["resourceVersion"] = current.resource_version();
    try {
      return patch(resource, key, to_object(changes), options);
    } catch (const Conflict&) {
      if (tries == kEditTries) throw;
    }
    detail::sleep_unless_stopped(kEditPause, options.stop);
    current = read();
  }
}

}  // namespace reconq::kube
