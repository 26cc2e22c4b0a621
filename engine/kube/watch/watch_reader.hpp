// Reads the body of a watch, which has one event a line, from pieces of any size.
//
// While more is at hand, it gives events out in batches. One at a time, each would come slowly
// enough for the threads that it feeds to fall asleep, and a wake-up costs as much as a parse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kube/json/reply_parser.hpp"

namespace reconq::detail::kube {

enum class EventType : std::uint8_t { added, modified, deleted, bookmark, error };

struct WatchEvent {
  EventType type;
  /// That of an error is a Status. Any other has a resource version, and a name too unless it is a
  /// bookmark's.
  Object object;
  /// If set, the object was too large or too deep, and only what identifies it is left.
  std::exception_ptr unreadable;
};

class WatchReader {
 public:
  using OnEvent = std::function<void(WatchEvent&&)>;

  WatchReader(std::string during, std::size_t max_object_bytes, OnEvent on_event);

  /// Throws an Error of kind bad_reply, or what `on_event` threw, and is then spent.
  /// A watch may end anywhere, so a last line with no newline is neither an event nor an error.
  void read(std::string_view bytes);
  /// Gives out the events that it holds. read() does so too, before it throws for a later one.
  void flush();

  /// The most text whose events it holds, but for the last one's.
  static constexpr std::size_t kBatchBytes = std::size_t{128} << 10U;

 private:
  /// Reads up to the end of one event, and returns the rest.
  std::string_view read_one(std::string_view bytes);
  void keep(simdjson::dom::element event);

  ReplyParser parser_;
  OnEvent on_event_;
  std::vector<WatchEvent> batch_;
  std::size_t batch_bytes_ = 0;
};

}  // namespace reconq::detail::kube
