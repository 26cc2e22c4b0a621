#include "kube/reply_parser.hpp"

#include <stdexcept>

namespace reconq::detail::kube {

void throw_bad_reply(std::string_view during, std::string_view cause) {
  throw Error("reconq: " + std::string(during) + ": bad reply: " + std::string(cause),
              Error::Kind::bad_reply);
}

void ReplyParser::hold(std::string_view part, std::string_view what) {
  check_size(part.size(), what);
  held_ += part;
}

simdjson::dom::element ReplyParser::parse(std::string_view bytes, std::size_t length,
                                          std::string_view what) {
  check_size(length, what);
  std::string_view text = bytes.substr(0, length);
  if (holds_part() || bytes.size() - length < simdjson::SIMDJSON_PADDING) {
    held_.append(text).append(simdjson::SIMDJSON_PADDING, ' ');
    text = {held_.data(), held_.size() - simdjson::SIMDJSON_PADDING};
  }
  try {
    const simdjson::dom::element value = packer_.parse(text, true);
    held_.clear();
    return value;
  } catch (const std::invalid_argument& error) {
    fail(std::string(what) + " cannot be read: " + error.what());
  }
}

Object ReplyParser::pack(simdjson::dom::element object, std::string_view what,
                         const TypeMeta& type) {
  try {
    return packer_.pack(object, type);
  } catch (const std::invalid_argument& error) {
    fail(std::string(what) + " cannot be read: " + error.what());
  }
}

Object ReplyParser::with_type(const Object& object, const TypeMeta& type) {
  return packer_.pack(packer_.parse(object.dump()), type);
}

void ReplyParser::check_size(std::size_t more, std::string_view what) const {
  const std::size_t size = held_.size() + more;
  if (size > allowance_ && size - allowance_ > max_object_bytes_) {
    fail(std::string(what) + " is over ClientOptions::max_object_bytes, which is " +
         std::to_string(max_object_bytes_));
  }
}

}  // namespace reconq::detail::kube
