// Reads the body of a watch, which has one event a line, from pieces of any size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "kube/reply_parser.hpp"

namespace reconq::detail::kube {

enum class EventType : std::uint8_t { added, modified, deleted, bookmark, error };

class WatchReader {
 public:
  /// The object of an error is a Status. Any other has a resource version, and a name too unless
  /// it is a bookmark's.
  using OnEvent = std::function<void(EventType, Object&&)>;

  WatchReader(std::string during, std::size_t max_object_bytes, OnEvent on_event);

  /// Throws an Error whose reason is "BadReply", or what `on_event` threw, and is then spent.
  /// A watch may end anywhere, so a last line with no newline is neither an event nor an error.
  void read(std::string_view bytes);

 private:
  void deliver(simdjson::dom::element event);

  ReplyParser parser_;
  OnEvent on_event_;
};

}  // namespace reconq::detail::kube
