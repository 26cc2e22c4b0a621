#include <array>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/kube/object.hpp>

#include "kube/access.hpp"
#include "kube/json/packed_writer.hpp"
#include "kube/json/packer.hpp"

namespace reconq::kube {
namespace {

std::string_view text_of(Json value) noexcept { return value.string().value_or(""); }

/// One object of a merge: the target's members in their order, and then those that the patch adds.
class MergedMembers {
 public:
  struct Member {
    std::string_view name;
    Json target;
    Json patch;  ///< Missing if the target's value is kept.
  };

  MergedMembers(Json target, Json patch)
      : ranges_{target.members(), patch.members()},
        at_(ranges_[0].begin()),
        changes_(ranges_[1].begin(), ranges_[1].end()) {}

  std::optional<Member> next() {
    for (;;) {
      if (!in_patch_ && at_ == ranges_[0].end()) {
        in_patch_ = true;
        at_ = ranges_[1].begin();
      }
      if (in_patch_ && at_ == ranges_[1].end()) return std::nullopt;
      const auto [name, value] = *at_++;
      const auto change = changes_.extract(name);
      if (change ? !change.mapped().has_value() : in_patch_) continue;
      return Member{name, in_patch_ ? Json() : value, change ? change.mapped() : Json()};
    }
  }

 private:
  using Members = decltype(Json().members());

  std::array<Members, 2> ranges_;
  Members::Iterator at_;
  bool in_patch_ = false;
  std::map<std::string_view, Json> changes_;  // The patch's members not yet returned.
};

void write_merged(detail::kube::packed::Writer& out, Json target, Json patch) {
  using detail::kube::packed::kLongObject;
  std::vector<std::pair<std::size_t, MergedMembers>> open;
  open.emplace_back(out.open(kLongObject), MergedMembers(target, patch));
  while (!open.empty()) {
    const auto member = open.back().second.next();
    if (!member) {
      out.close(open.back().first);
      open.pop_back();
      continue;
    }
    out.string(member->name);
    if (member->patch.type() == Json::Type::object) {
      open.emplace_back(out.open(kLongObject), MergedMembers(member->target, member->patch));
    } else {
      out.copy(
          detail::kube::Access::packed(member->patch.has_value() ? member->patch : member->target));
    }
  }
}

}  // namespace

Object Object::parse(std::string_view json) try {
  detail::kube::Packer packer;
  return packer.pack(packer.parse(json, {.repair = detail::kube::Repair::integers}));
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
