#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace reconq::replay {

struct Field {
  enum class Type : std::uint8_t {
    absent,
    null,
    boolean,
    number,
    string,
    broken_string,  ///< It escapes half of a surrogate pair.
    array,
    object,
  };

  Type type = Type::absent;
  std::string_view text{};  ///< Empty unless it is a string.
};

/// Kubernetes takes null to mean the same as absent.
[[nodiscard]] inline bool is_set(const Field& field) noexcept {
  return field.type != Field::Type::absent && field.type != Field::Type::null;
}

/// Such as "a number".
[[nodiscard]] std::string_view type_name(Field::Type type) noexcept;

/// The fields that matter of an object or a list.
struct ObjectFields {
  Field kind;
  Field metadata;
  Field name;
  Field name_space;
  Field items;
  Field message;   ///< Of a Status.
  Field audit_id;  ///< Of an audit event.
};

/// A record is an object, a list, or a watch event that wraps one.
struct RecordFields {
  ObjectFields own;
  Field type;
  Field object;
  ObjectFields wrapped;
};

/// Picks fields out of JSON whose grammar has been checked. Results last until the next call.
class FieldParser {
 public:
  FieldParser();
  FieldParser(const FieldParser&) = delete;
  FieldParser& operator=(const FieldParser&) = delete;
  ~FieldParser();

  /// The value that fills `buffer` from `start` on must be an object. The buffer may move.
  RecordFields parse(std::string& buffer, std::size_t start);

  /// What a string token stands for. Empty for any other value.
  std::string_view unquote(std::string_view token);

 private:
  struct Simdjson;  // Keeps a very large header out of the other files.

  std::unique_ptr<Simdjson> simdjson_;
};

}  // namespace reconq::replay
