#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/kube/json.hpp>

namespace reconq::kube {

/// An item of metadata.ownerReferences. Its strings are views into the Object.
struct OwnerReference {
  std::string_view api_version;
  std::string_view kind;
  std::string_view name;
  std::string_view uid;
  bool controller = false;
};

/// An immutable JSON object, held in a form that is smaller than its text. Any thread may read it.
/// The views that it returns are valid until it is destroyed, assigned to or moved from.
class Object {
 public:
  /// Makes the empty object, `{}`.
  Object() noexcept = default;

  /// Throws std::invalid_argument unless `json` is one JSON object, at most 20,000 levels deep.
  [[nodiscard]] static Object parse(std::string_view json);

  [[nodiscard]] Json json() const& noexcept;
  [[nodiscard]] Json operator[](std::string_view name) const& noexcept { return json()[name]; }
  void operator[](std::size_t) const& = delete;  // Or 0 would be taken for a null name.
  [[nodiscard]] std::string dump() const { return json().dump(); }

  /// A copy with a JSON merge patch (RFC 7386) applied, in which null removes a member.
  [[nodiscard]] Object merged(const Object& patch) const;

  /// `namespace/name`, or the name alone if it has no namespace.
  [[nodiscard]] std::string key() const;

  /// Each of these returns an empty string, or 0, if the object lacks the field.
  [[nodiscard]] std::string_view api_version() const& noexcept;
  [[nodiscard]] std::string_view kind() const& noexcept;
  [[nodiscard]] std::string_view name() const& noexcept;
  [[nodiscard]] std::string_view namespace_name() const& noexcept;
  [[nodiscard]] std::string_view uid() const& noexcept;
  [[nodiscard]] std::string_view resource_version() const& noexcept;
  [[nodiscard]] std::int64_t generation() const noexcept;

  [[nodiscard]] std::optional<std::string_view> label(std::string_view name) const& noexcept;
  [[nodiscard]] std::optional<std::string_view> annotation(std::string_view name) const& noexcept;
  [[nodiscard]] std::vector<OwnerReference> owners() const&;
  [[nodiscard]] std::vector<std::string_view> finalizers() const&;
  /// Whether it has a deletion timestamp.
  [[nodiscard]] bool deleting() const noexcept;

  // A view of a temporary would dangle, as in `for (auto x : client.get(...)["x"].items())`.
  // Give the object a name first.
  void json() const&& = delete;
  void operator[](std::string_view) const&& = delete;
  void api_version() const&& = delete;
  void kind() const&& = delete;
  void name() const&& = delete;
  void namespace_name() const&& = delete;
  void uid() const&& = delete;
  void resource_version() const&& = delete;
  void label(std::string_view) const&& = delete;
  void annotation(std::string_view) const&& = delete;
  void owners() const&& = delete;
  void finalizers() const&& = delete;

  friend bool operator==(const Object& a, const Object& b) { return a.json() == b.json(); }

 private:
  friend struct detail::kube::Access;

  std::vector<char> bytes_;  // Empty for `{}`.
};

}  // namespace reconq::kube
