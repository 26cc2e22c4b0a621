#include "kube/watch/watch_reader.hpp"

#include <optional>
#include <utility>

#include "kube/json/json_framer.hpp"
#include "kube/resource_version.hpp"

namespace reconq::detail::kube {
namespace {

constexpr ReplyParser::Value kAnEvent = ReplyParser::Value::event;

std::optional<EventType> event_type_named(std::string_view name) noexcept {
  if (name == "MODIFIED") return EventType::modified;
  if (name == "ADDED") return EventType::added;
  if (name == "DELETED") return EventType::deleted;
  if (name == "BOOKMARK") return EventType::bookmark;
  if (name == "ERROR") return EventType::error;
  return std::nullopt;
}

}  // namespace

WatchReader::WatchReader(std::string during, std::size_t max_object_bytes, OnEvent on_event)
    : parser_(std::move(during), max_object_bytes), on_event_(std::move(on_event)) {}

void WatchReader::read(std::string_view bytes) {
  while (!bytes.empty()) {
    try {
      const std::string_view rest = read_one(bytes);
      batch_bytes_ += bytes.size() - rest.size();
      bytes = rest;
    } catch (...) {
      flush();
      throw;
    }
    if (batch_bytes_ >= kBatchBytes) flush();
  }
}

void WatchReader::flush() {
  for (WatchEvent& event : batch_) on_event_(std::move(event));
  batch_.clear();
  batch_bytes_ = 0;
}

std::string_view WatchReader::read_one(std::string_view bytes) {
  if (!parser_.holds_part()) {
    if (is_json_space(bytes.front())) return bytes.substr(1);
    // Without this, a page of text with no newline would pass for an event that was cut short.
    if (bytes.front() != '{') parser_.fail("an event is not a JSON object");
  }
  const std::size_t length = bytes.find('\n');
  if (length == std::string_view::npos) {
    parser_.hold(bytes, kAnEvent);
    return {};
  }
  keep(parser_.parse(bytes, length, kAnEvent));
  return bytes.substr(length + 1);
}

void WatchReader::keep(simdjson::dom::element event) {
  std::string_view name;
  if (event["type"].get(name) != simdjson::SUCCESS) parser_.fail("an event has no type");
  const std::optional<EventType> type = event_type_named(name);
  if (!type) parser_.fail("an event has an unknown type");

  simdjson::dom::element body;
  if (event["object"].get(body) != simdjson::SUCCESS || !body.is_object()) {
    parser_.fail("an event has no object");
  }
  Object object = parser_.pack(body, kAnEvent);
  std::exception_ptr unreadable = parser_.unreadable(object, kAnEvent);
  if (type != EventType::error) {
    if (type != EventType::bookmark && object.name().empty()) {
      parser_.fail("an event's object has no name");
    }
    if (!names_a_version(object.resource_version())) {
      parser_.fail("an event's object has no resourceVersion");
    }
  }
  batch_.push_back({*type, std::move(object), std::move(unreadable)});
}

}  // namespace reconq::detail::kube
