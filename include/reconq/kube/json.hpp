#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/detail/json_children.hpp>

namespace reconq::detail::kube {
struct Access;
}

namespace reconq::kube {

/// A value inside an Object. It, and each string that it returns, is valid as long as that is.
///
/// No lookup throws: what is missing, or of another type, reads as nothing. So
/// `pod["spec"]["containers"][0]["image"].string().value_or("")` is safe on any object.
class Json {
 public:
  enum class Type : std::uint8_t { missing, null, boolean, number, string, array, object };

  Json() noexcept = default;

  [[nodiscard]] Type type() const noexcept;
  /// Whether it is neither missing nor null.
  [[nodiscard]] bool has_value() const noexcept { return type() > Type::null; }

  /// Both take time in proportion to the members or items that come before.
  [[nodiscard]] Json operator[](std::string_view name) const noexcept;
  [[nodiscard]] Json operator[](std::size_t index) const noexcept;

  [[nodiscard]] std::optional<std::string_view> string() const noexcept;
  [[nodiscard]] std::optional<bool> boolean() const noexcept;
  /// Only for a number that was written as an integer, and fits.
  [[nodiscard]] std::optional<std::int64_t> integer() const noexcept;
  [[nodiscard]] std::optional<double> number() const noexcept;

  /// Forward ranges, of Json and of pairs of a name and a Json. They allocate nothing.
  [[nodiscard]] detail::kube::Children<Json> items() const noexcept;
  [[nodiscard]] detail::kube::Children<std::pair<std::string_view, Json>> members() const noexcept;

  /// Compact JSON text. What is missing gives `null`.
  [[nodiscard]] std::string dump() const;

  /// By value, whatever the order of members. What is missing equals only what is missing.
  friend bool operator==(Json a, Json b) { return a.equals(b); }

 private:
  friend struct detail::kube::Access;

  explicit Json(const char* at) noexcept : at_(at) {}
  [[nodiscard]] bool equals(Json other) const;

  const char* at_ = nullptr;
};

/// UTF-8 text as a JSON string, with its quotes, for building the body of a write.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace reconq::kube
