#include "kube/watch/list_reader.hpp"

#include <utility>

#include "kube/resource_version.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::string_view kListSuffix = "List";

}  // namespace

ListReader::ListReader(std::string during, std::size_t max_object_bytes, OnItem on_item,
                       OnUnreadable on_unreadable)
    : parser_(std::move(during), max_object_bytes),
      on_item_(std::move(on_item)),
      on_unreadable_(std::move(on_unreadable)) {}

void ListReader::read(std::string_view bytes) {
  while (!bytes.empty()) {
    if (next_ < Next::name) {
      if (is_json_space(bytes.front()) || step(bytes.front())) bytes.remove_prefix(1);
      continue;
    }
    const auto what =
        next_ == Next::item ? ReplyParser::Value::item : ReplyParser::Value::list_member;
    const std::size_t length = framer_.cut(bytes);
    if (length == std::string_view::npos) return parser_.hold(bytes, what);
    const simdjson::dom::element value = parser_.parse(bytes, length, what);
    bytes.remove_prefix(length);
    if (next_ == Next::item) {
      take_item(value);
    } else if (next_ == Next::name) {
      take_name(value);
    } else {
      take_member(value);
    }
  }
}

PageEnd ListReader::finish(bool needs_version) {
  if (next_ != Next::nothing) parser_.fail("the list is cut short");
  if (needs_version && (!end_ || !names_a_version(end_->resource_version))) {
    parser_.fail("the list has no resourceVersion");
  }
  // Or else any one object would pass for an empty list, and empty the store.
  if (!has_items_ && !kind_.value_or("").ends_with(kListSuffix)) parser_.fail("it is not a list");
  for (Object& item : untyped_) on_item_(parser_.with_type(std::exchange(item, {}), item_type_));
  return std::move(end_).value_or(PageEnd());
}

bool ListReader::step(char c) {
  const auto go = [&](Next next) {
    next_ = next;
    return next < Next::name;
  };
  switch (next_) {
    case Next::list:
      if (c == '{') return go(Next::first_name);
      parser_.fail("the list is not a JSON object");
    case Next::first_name:
      if (c == '}') return go(Next::nothing);
      [[fallthrough]];
    case Next::later_name:
      if (c == '"') return go(Next::name);
      break;
    case Next::colon:
      if (c == ':') return go(Next::member_start);
      break;
    case Next::member_start:
      return go(c == '[' && member_ == "items" ? Next::first_item : Next::member);
    case Next::member_end:
      if (c == ',') return go(Next::later_name);
      if (c == '}') return go(Next::nothing);
      break;
    case Next::first_item:
      if (c == ']') return go(Next::member_end);
      [[fallthrough]];
    case Next::later_item:
      if (c == '{') return go(Next::item);
      parser_.fail("an item is not a JSON object");
    case Next::item_end:
      if (c == ',') return go(Next::later_item);
      if (c == ']') return go(Next::member_end);
      break;
    default:
      parser_.fail("there is more after the list");
  }
  parser_.fail("the list is not valid JSON");
}

void ListReader::take_name(simdjson::dom::element name) {
  member_ = text_of(name, "member name");
  if ((member_ == "items" && std::exchange(has_items_, true)) || (member_ == "kind" && kind_) ||
      (member_ == "apiVersion" && api_version_) || (member_ == "metadata" && end_)) {
    parser_.fail("the list has \"" + member_ + "\" twice");
  }
  next_ = Next::colon;
}

void ListReader::take_member(simdjson::dom::element value) {
  if (member_ == "items") {
    if (!value.is_null()) parser_.fail("the list's items are not an array");
  } else if (member_ == "metadata") {
    const auto field = [&](std::string_view name) {
      simdjson::dom::element found;
      return value[name].get(found) == simdjson::SUCCESS ? text_of(found, name) : std::string();
    };
    end_ = {field("resourceVersion"), field("continue")};
  } else if (member_ == "kind" || member_ == "apiVersion") {
    (member_ == "kind" ? kind_ : api_version_) = text_of(value, member_);
    // A plain "List" may hold anything.
    if (kind_ && kind_->ends_with(kListSuffix) && *kind_ != kListSuffix) {
      item_type_ = {api_version_.value_or(""),
                    kind_->substr(0, kind_->size() - kListSuffix.size())};
    }
  }
  next_ = Next::member_end;
}

void ListReader::take_item(simdjson::dom::element value) {
  Object item = parser_.pack(value, ReplyParser::Value::item, item_type_);
  next_ = Next::item_end;
  if (const auto why = parser_.unreadable(item, ReplyParser::Value::item))
    return on_unreadable_(item, why);
  if (item.name().empty()) parser_.fail("an item has no name");
  const bool typed =
      (kind_ && api_version_) || (!item.kind().empty() && !item.api_version().empty());
  if (typed && untyped_.empty()) return on_item_(std::move(item));
  untyped_.push_back(std::move(item));
}

std::string ListReader::text_of(simdjson::dom::element value, std::string_view name) const {
  std::string_view text;
  if (!value.is_null() && value.get(text) != simdjson::SUCCESS) {
    parser_.fail("the list's " + std::string(name) + " is not a string");
  }
  return std::string(text);
}

}  // namespace reconq::detail::kube
