// Runs the list and watch readers over bytes that are cut into pieces. The fuzzer uses it too.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kube/cause.hpp"
#include "kube/watch/list_reader.hpp"
#include "kube/watch/watch_reader.hpp"

namespace reconq::test {

enum class Body : bool { watch, list };

struct Reading {
  std::vector<kube::Object> objects;
  std::vector<detail::kube::EventType> types;  ///< Of a watch.
  std::string version;                         ///< Of a list, as is the token.
  std::string token;
  std::string error;  ///< Its cause, a space, and its message.
  std::vector<std::string>
      unreadable{};  ///< Likewise, for each of `objects` that is only a summary.

  friend bool operator==(const Reading&, const Reading&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Reading& reading) {
    for (const kube::Object& object : reading.objects) out << object.dump().substr(0, 200) << ' ';
    return out << "version '" << reading.version << "', token '" << reading.token << "', error '"
               << reading.error << "'";
  }
};

inline Reading read_body(Body body, std::string_view bytes, std::size_t max_object_bytes,
                         const std::function<std::size_t()>& next_size) {
  const auto feed = [&](auto& reader) {
    reader.read({});
    while (!bytes.empty()) {
      // An allocation of its own, so that a sanitizer sees a read past its end or after its time.
      const std::string_view part = bytes.substr(0, next_size());
      const std::vector<char> piece(part.begin(), part.end());
      reader.read({piece.data(), piece.size()});
      bytes.remove_prefix(piece.size());
    }
  };
  Reading reading;
  const auto keep = [&](kube::Object&& object) { reading.objects.push_back(std::move(object)); };
  const auto keep_unreadable = [&](const kube::Object& object, const std::exception_ptr& why) {
    reading.objects.push_back(object);
    try {
      std::rethrow_exception(why);
    } catch (const kube::Error& error) {
      reading.unreadable.push_back(cause_of(error) + ' ' + error.what());
    }
  };
  try {
    if (body == Body::watch) {
      detail::kube::WatchReader reader(
          "GET /things", max_object_bytes, [&](detail::kube::WatchEvent&& event) {
            reading.types.push_back(event.type);
            event.unreadable ? keep_unreadable(event.object, event.unreadable)
                             : keep(std::move(event.object));
          });
      feed(reader);
      reader.flush();
    } else {
      detail::kube::ListReader reader("GET /things", max_object_bytes, keep, keep_unreadable);
      feed(reader);
      detail::kube::PageEnd end = reader.finish();
      reading.version = std::move(end.resource_version);
      reading.token = std::move(end.continue_token);
    }
  } catch (const kube::Error& error) {
    reading.error = cause_of(error) + ' ' + error.what();
  }
  return reading;
}

inline constexpr std::string_view kBadReply = "BadReply reconq: GET /things: bad reply: ";

}  // namespace reconq::test
