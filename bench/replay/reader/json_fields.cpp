#include "reader/json_fields.hpp"

#include <simdjson.h>

#include <new>
#include <utility>

#include "reader/byte_source.hpp"

namespace reconq::replay {
namespace {

// On-demand parsing converts only what is asked for, so a number too large for 64 bits in some
// other field is no error.
namespace json = simdjson::ondemand;

void check(simdjson::error_code error) {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error != simdjson::SUCCESS) {
    throw SourceError(std::string("malformed JSON: ") + simdjson::error_message(error));
  }
}

Field field_of(json::value& value) {
  json::json_type type = json::json_type::null;
  check(value.type().get(type));
  if (type == json::json_type::string) {
    std::string_view text;
    if (value.get_string().get(text) != simdjson::SUCCESS) return {Field::Type::broken_string};
    return {Field::Type::string, text};
  }
  if (type == json::json_type::object) return {Field::Type::object};
  if (type == json::json_type::array) return {Field::Type::array};
  if (type == json::json_type::number) return {Field::Type::number};
  return {type == json::json_type::boolean ? Field::Type::boolean : Field::Type::null};
}

template <class Value, class Visit>
void for_each_member(Value& value, Visit visit) {
  json::object object;
  check(value.get_object().get(object));
  for (auto result : object) {
    json::field member;
    check(std::move(result).get(member));
    std::string_view name;
    // A name that cannot be unescaped is none of ours.
    if (member.unescaped_key().get(name) == simdjson::SUCCESS) visit(name, member.value());
  }
}

void read_member(ObjectFields& fields, std::string_view name, json::value& value) {
  if (name == "kind") {
    fields.kind = field_of(value);
  } else if (name == "items") {
    fields.items = field_of(value);
  } else if (name == "message") {
    fields.message = field_of(value);
  } else if (name == "auditID") {
    fields.audit_id = field_of(value);
  } else if (name == "metadata") {
    fields.metadata = field_of(value);
    if (fields.metadata.type != Field::Type::object) return;
    for_each_member(value, [&](std::string_view inner_name, json::value& inner) {
      if (inner_name == "name") fields.name = field_of(inner);
      if (inner_name == "namespace") fields.name_space = field_of(inner);
    });
  }
}

// simdjson reads a little past the end of its input.
simdjson::padded_string_view padded(std::string& buffer, std::size_t start) {
  const std::size_t length = buffer.size() - start;
  buffer.reserve(buffer.size() + simdjson::SIMDJSON_PADDING);
  return simdjson::padded_string_view(buffer.data() + start, length,
                                      length + simdjson::SIMDJSON_PADDING);
}

}  // namespace

std::string_view type_name(Field::Type type) noexcept {
  switch (type) {
    case Field::Type::absent:
      return "missing";
    case Field::Type::null:
      return "null";
    case Field::Type::boolean:
      return "a boolean";
    case Field::Type::number:
      return "a number";
    case Field::Type::string:
      return "a string";
    case Field::Type::broken_string:
      return "text with half of a surrogate pair";
    case Field::Type::array:
      return "an array";
    case Field::Type::object:
      break;
  }
  return "an object";
}

struct FieldParser::Simdjson {
  json::parser parser;
  std::string token;
};

FieldParser::FieldParser() : simdjson_(std::make_unique<Simdjson>()) {}

FieldParser::~FieldParser() = default;

RecordFields FieldParser::parse(std::string& buffer, std::size_t start) {
  json::document document;
  check(simdjson_->parser.iterate(padded(buffer, start)).get(document));
  RecordFields fields;
  for_each_member(document, [&](std::string_view name, json::value& value) {
    if (name == "type") {
      fields.type = field_of(value);
    } else if (name == "object") {
      fields.object = field_of(value);
      if (fields.object.type != Field::Type::object) return;
      for_each_member(value, [&](std::string_view inner_name, json::value& inner) {
        read_member(fields.wrapped, inner_name, inner);
      });
    } else {
      read_member(fields.own, name, value);
    }
  });
  return fields;
}

std::string_view FieldParser::unquote(std::string_view token) {
  if (!token.starts_with('"')) return {};
  if (token.find('\\') == std::string_view::npos) return token.substr(1, token.size() - 2);
  simdjson_->token = token;
  json::document document;
  check(simdjson_->parser.iterate(padded(simdjson_->token, 0)).get(document));
  std::string_view text;
  return document.get_string().get(text) == simdjson::SUCCESS ? text : std::string_view();
}

}  // namespace reconq::replay
