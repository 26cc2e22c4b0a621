#include "kube/json/reply_parser.hpp"

#include <stdexcept>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::string_view kEventEnvelope = R"({"type":"MODIFIED","object":})";

std::string_view name_of(ReplyParser::Value what) noexcept {
  if (what == ReplyParser::Value::list_member) return "a member of the list";
  return what == ReplyParser::Value::item ? "an item" : "an event";
}

Error bad_reply_error(std::string_view during, std::string_view cause) {
  return {concat({"reconq: ", during, ": bad reply: ", cause}), Error::Kind::bad_reply};
}

}  // namespace

void throw_bad_reply(std::string_view during, std::string_view cause) {
  throw bad_reply_error(during, cause);
}

void ReplyParser::hold(std::string_view part, Value what) {
  if (!scan_if_too_large(part, what)) held_ += part;
}

simdjson::dom::element ReplyParser::parse(std::string_view bytes, std::size_t length, Value what) {
  std::string_view text = bytes.substr(0, length);
  if (scan_if_too_large(text, what)) return parse_summary(what, too_large());
  if (!held_.empty() || bytes.size() - length < simdjson::SIMDJSON_PADDING) {
    held_.append(text).append(simdjson::SIMDJSON_PADDING, ' ');
    text = {held_.data(), held_.size() - simdjson::SIMDJSON_PADDING};
  }
  try {
    const simdjson::dom::element value =
        packer_.parse(text, {.padded = true, .envelope_depth = what == Value::event ? 1U : 0U});
    held_.clear();
    size_ = 0;
    excess_.clear();
    return value;
  } catch (const TooDeep& error) {
    const std::string excess = concat({" cannot be read: ", error.what()});
    if (what == Value::list_member) fail(concat({name_of(what), excess}));
    scanner_.emplace(what == Value::event).scan(text);
    return parse_summary(what, excess);
  } catch (const std::invalid_argument& error) {
    fail(concat({name_of(what), " cannot be read: ", error.what()}));
  }
}

Object ReplyParser::pack(simdjson::dom::element object, Value what, const TypeMeta& type) {
  try {
    return packer_.pack(object, type);
  } catch (const std::invalid_argument& error) {
    fail(concat({name_of(what), " cannot be read: ", error.what()}));
  }
}

Object ReplyParser::with_type(const Object& object, const TypeMeta& type) {
  return packer_.pack(packer_.parse(object.dump()), type);
}

bool ReplyParser::scan_if_too_large(std::string_view part, Value what) {
  size_ += part.size();
  const std::size_t envelope = what == Value::event ? kEventEnvelope.size() : 0;
  if (size_ <= envelope || size_ - envelope <= max_object_bytes_) return false;
  if (what == Value::list_member || size_ - envelope - max_object_bytes_ > kMaxExcessBytes) {
    fail(concat({name_of(what), too_large()}));
  }
  if (!scanner_) scanner_.emplace(what == Value::event).scan(held_);
  scanner_->scan(part);
  return true;
}

simdjson::dom::element ReplyParser::parse_summary(Value what, std::string excess) {
  const std::string summary = scanner_ ? scanner_->summary() : "";
  scanner_.reset();
  held_.clear();
  size_ = 0;
  excess_ = std::move(excess);
  try {
    return packer_.parse(summary);
  } catch (const std::invalid_argument&) {
    fail(concat({name_of(what), excess_}));
  }
}

std::string ReplyParser::too_large() const {
  return " is over ClientOptions::max_object_bytes, which is " + std::to_string(max_object_bytes_);
}

std::exception_ptr ReplyParser::excess_error(const Object& object, Value what) const {
  if (object.name().empty()) fail(concat({name_of(what), excess_}));
  return std::make_exception_ptr(
      bad_reply_error(during_, concat({"the object ", printable(object.key()), excess_})));
}

}  // namespace reconq::detail::kube
