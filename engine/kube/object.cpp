#include <array>
#include <map>
#include <stdexcept>

#include <reconq/kube/object.hpp>

#include "kube/access.hpp"
#include "kube/packed_writer.hpp"
#include "kube/packer.hpp"

namespace reconq::kube {
namespace {

std::string_view text_of(Json value) noexcept { return value.string().value_or(""); }

// NOLINTNEXTLINE(misc-no-recursion): as deep as the patch.
void write_merged(detail::kube::packed::Writer& out, Json target, Json patch) {
  using detail::kube::Access;
  if (patch.type() != Json::Type::object) return out.copy(Access::packed(patch));
  const auto changes = patch.members();
  std::map<std::string_view, Json> left(changes.begin(), changes.end());
  const std::size_t start = out.open(detail::kube::packed::kLongObject);
  // NOLINTNEXTLINE(misc-no-recursion)
  const auto write = [&](std::string_view name, Json old_value) {
    const auto change = left.extract(name);
    if (change ? !change.mapped().has_value() : old_value.type() == Json::Type::missing) return;
    out.string(name);
    if (!change) return out.copy(Access::packed(old_value));
    write_merged(out, old_value, change.mapped());
  };
  for (const auto& [name, value] : target.members()) write(name, value);
  for (const auto& change : changes) write(change.first, Json());
  out.close(start);
}

}  // namespace

Object Object::parse(std::string_view json) try {
  detail::kube::Packer packer;
  return packer.pack(packer.parse(json));
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(std::string("reconq: Object::parse: ") + error.what());
}

Json Object::json() const& noexcept {
  static constexpr std::array<char, 2> kEmpty{detail::kube::packed::kShortObject, 0};
  return detail::kube::Access::json_at(bytes_.empty() ? kEmpty.data() : bytes_.data());
}

Object Object::merged(const Object& patch) const {
  detail::kube::packed::Writer out;
  write_merged(out, json(), patch.json());
  return detail::kube::Access::object_of(out.bytes());
}

std::string Object::key() const {
  std::string key(namespace_name());
  if (!key.empty()) key += '/';
  key += name();
  return key;
}

std::string_view Object::api_version() const& noexcept { return text_of(json()["apiVersion"]); }

std::string_view Object::kind() const& noexcept { return text_of(json()["kind"]); }

std::string_view Object::name() const& noexcept { return text_of(json()["metadata"]["name"]); }

std::string_view Object::namespace_name() const& noexcept {
  return text_of(json()["metadata"]["namespace"]);
}

std::string_view Object::uid() const& noexcept { return text_of(json()["metadata"]["uid"]); }

std::string_view Object::resource_version() const& noexcept {
  return text_of(json()["metadata"]["resourceVersion"]);
}

std::int64_t Object::generation() const noexcept {
  return json()["metadata"]["generation"].integer().value_or(0);
}

std::optional<std::string_view> Object::label(std::string_view name) const& noexcept {
  return json()["metadata"]["labels"][name].string();
}

std::optional<std::string_view> Object::annotation(std::string_view name) const& noexcept {
  return json()["metadata"]["annotations"][name].string();
}

std::vector<OwnerReference> Object::owners() const& {
  std::vector<OwnerReference> owners;
  for (const Json owner : json()["metadata"]["ownerReferences"].items()) {
    owners.push_back({text_of(owner["apiVersion"]), text_of(owner["kind"]), text_of(owner["name"]),
                      text_of(owner["uid"]), owner["controller"].boolean().value_or(false)});
  }
  return owners;
}

std::vector<std::string_view> Object::finalizers() const& {
  std::vector<std::string_view> names;
  for (const Json name : json()["metadata"]["finalizers"].items()) names.push_back(text_of(name));
  return names;
}

bool Object::deleting() const noexcept {
  return json()["metadata"]["deletionTimestamp"].has_value();
}

}  // namespace reconq::kube
