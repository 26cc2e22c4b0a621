#include "reader/meaning.hpp"

#include <array>
#include <utility>

#include "reader/text.hpp"

namespace reconq::replay {
namespace {

using Type = Field::Type;

Meaning invalid(std::string cause) { return {Meaning::Kind::invalid, std::move(cause)}; }

Meaning wrong_type(std::string_view path, const Field& field, Type wanted) {
  return invalid(std::string(path) + " must be " + std::string(type_name(wanted)) + ", but is " +
                 std::string(type_name(field.type)));
}

std::string server_message(const ObjectFields& status) {
  return status.message.text.empty() ? "" : ": " + excerpt(status.message.text, 300);
}

bool is_list(const ObjectFields& object, bool has_named_items) {
  const std::string_view kind = object.kind.text;
  if (kind == "List") return true;
  // A custom resource may be called AllowList. It has a name, which a list has not.
  if (!object.name.text.empty()) return kind.ends_with("List") && has_named_items;
  return kind.ends_with("List") || (kind.empty() && object.items.type != Type::absent);
}

std::string why_unnamed(const ObjectFields& object) {
  if (object.kind.text == "Status") {
    return "the server sent a Status instead of an object" + server_message(object);
  }
  if (object.kind.text == "Table") {
    return "the record is a Table, which the server sends for display: use 'kubectl get -o json'";
  }
  if (is_set(object.audit_id)) {
    return "the record is from an audit log, which holds requests and not objects; to replay their "
           "keys, pipe it through: jq -r '(.items // [.])[].objectRef | select(.name) | "
           R"([.namespace // empty, .name] | join("/")')";
  }
  return "the object has no metadata.name";
}

Meaning of_object(const ObjectFields& object, bool has_named_items) {
  struct Rule {
    std::string_view path;
    Field field;
    Type type;
  };
  const auto rules = std::to_array<Rule>({{"kind", object.kind, Type::string},
                                          {"metadata", object.metadata, Type::object},
                                          {"metadata.name", object.name, Type::string},
                                          {"metadata.namespace", object.name_space, Type::string}});
  for (const Rule& rule : rules) {
    if (is_set(rule.field) && rule.field.type != rule.type) {
      return wrong_type(rule.path, rule.field, rule.type);
    }
  }
  if (is_list(object, has_named_items)) {
    // An empty list's items may be null, or left out.
    if (object.items.type == Type::array || !is_set(object.items)) return {Meaning::Kind::list};
    return wrong_type("a list's items", object.items, Type::array);
  }
  if (object.name.text.empty()) return invalid(why_unnamed(object));
  std::string key(object.name_space.text);
  if (!key.empty()) key += '/';
  key += object.name.text;
  return {Meaning::Kind::event, std::move(key)};
}

// A type alone does not make a watch event: a Secret has one too.
bool is_watch_event(const RecordFields& record) {
  const ObjectFields& own = record.own;
  if (is_set(own.name) || is_set(own.items) || !may_be_watch_event(own.kind.text)) return false;
  return record.object.type != Type::absent || (is_set(record.type) && !is_set(own.metadata));
}

}  // namespace

bool may_be_list(std::string_view kind) noexcept { return kind.empty() || kind.ends_with("List"); }

bool may_be_watch_event(std::string_view kind) noexcept {
  return kind.empty() || kind == "WatchEvent";
}

Meaning meaning_of(const RecordFields& record, bool has_named_items) {
  if (!is_watch_event(record)) return of_object(record.own, has_named_items);
  if (record.type.type != Type::string) {
    return wrong_type("a watch event's type", record.type, Type::string);
  }
  const std::string_view type = record.type.text;
  if (type == "BOOKMARK") return {Meaning::Kind::bookmark};
  if (type == "ERROR") {
    return invalid("the watch failed with an ERROR event" + server_message(record.wrapped));
  }
  if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    return invalid("unknown event type " + excerpt(type) +
                   "; expected ADDED, MODIFIED, DELETED or BOOKMARK");
  }
  if (record.object.type != Type::object) {
    return wrong_type("a watch event's object", record.object, Type::object);
  }
  Meaning meaning = of_object(record.wrapped, has_named_items);
  meaning.wrapped = true;
  return meaning;
}

}  // namespace reconq::replay
