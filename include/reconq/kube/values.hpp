// Converts Objects to and from the values of nlohmann/json, and so to and from any type that has
// to_json and from_json.
#pragma once

#include <concepts>
#include <memory>
#include <stdexcept>
#include <string>

#include <nlohmann/json.hpp>

#include <reconq/kube/object.hpp>
#include <reconq/kube/source.hpp>

namespace reconq::kube {

/// Converts a value to an Object. It takes braces, as in `to_object({{"data", {{"mode",
/// "fast"}}}})`, or anything with a to_json. Throws std::invalid_argument unless the value is an
/// object whose text is all UTF-8.
[[nodiscard]] inline Object to_object(const nlohmann::json& value) try {
  if (!value.is_object()) {
    throw std::invalid_argument(std::string("reconq: to_object: the value is not an object, but ") +
                                (value.is_array() ? "an " : "a ") + value.type_name());
  }
  return Object::parse(value.dump());
} catch (const nlohmann::json::type_error&) {
  throw std::invalid_argument("reconq: to_object: the value has text that is not UTF-8");
}

// With these, a Json or an Object may be part of an nlohmann::json or of a struct that converts to
// one. A Json that is missing becomes null.
inline void to_json(nlohmann::json& to, Json from) { to = nlohmann::json::parse(from.dump()); }
inline void to_json(nlohmann::json& to, const Object& from) { to_json(to, from.json()); }
inline void from_json(const nlohmann::json& from, Object& to) { to = to_object(from); }

/// Reads an Object, or a part such as `object["spec"]`, with T's from_json. Throws what that
/// throws.
template <class T = nlohmann::json>
[[nodiscard]] T from_object(Json part) {
  nlohmann::json value;
  to_json(value, part);
  if constexpr (std::same_as<T, nlohmann::json>) {
    return value;
  } else {
    return value.get<T>();
  }
}
template <class T = nlohmann::json>
[[nodiscard]] T from_object(const Object& object) {
  return from_object<T>(object.json());
}

/// A source of `T`, read with its from_json. An object that does not convert is reported by key, as
/// when any transform throws.
template <class T>
[[nodiscard]] std::shared_ptr<Source<std::string, T>> make_typed_source(
    const Client& client, const Resource& resource, const Selection& selection = {},
    const SourceOptions& options = {}) {
  return make_source(
      client, resource, selection, [](const Object& object) { return from_object<T>(object); },
      options);
}

}  // namespace reconq::kube
