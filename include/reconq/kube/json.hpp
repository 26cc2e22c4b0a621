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

/// A value inside an Object. It is a view: it and the strings that it returns are valid only as
/// long as the Object is.
///
/// No lookup throws: a value that is missing or has another type gives a missing Json, nullopt or
/// an empty range. So `pod["spec"]["containers"][0]["image"].string().value_or("")` is safe on any
/// object.
class Json {
 public:
  enum class Type : std::uint8_t { missing, null, boolean, number, string, array, object };

  Json() noexcept = default;

  [[nodiscard]] Type type() const noexcept;
  /// Whether it is neither missing nor null.
  [[nodiscard]] bool has_value() const noexcept { return type() > Type::null; }

  /// Look up an object's member or an array's item. Both search linearly.
  [[nodiscard]] Json operator[](std::string_view name) const noexcept;
  [[nodiscard]] Json operator[](std::size_t index) const noexcept;

  [[nodiscard]] std::optional<std::string_view> string() const noexcept;
  [[nodiscard]] std::optional<bool> boolean() const noexcept;
  /// Returns nullopt unless the number was written as an integer and fits in 64 bits.
  [[nodiscard]] std::optional<std::int64_t> integer() const noexcept;
  [[nodiscard]] std::optional<double> number() const noexcept;

  /// Forward ranges over an array's items, and over an object's (name, value) pairs. They allocate
  /// nothing.
  [[nodiscard]] detail::kube::Children<Json> items() const noexcept;
  [[nodiscard]] detail::kube::Children<std::pair<std::string_view, Json>> members() const noexcept;

  /// Compact JSON text. A missing value gives `null`.
  [[nodiscard]] std::string dump() const;

  /// Compares by value, ignoring the order of members. A missing value equals only another missing
  /// value.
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
