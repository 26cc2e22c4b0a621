// Reads recorded events and gives the key of each. docs/replay.md lists the input forms.
//
// It knows nothing of queues, starts no thread, and holds one record at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "reader/byte_source.hpp"

namespace reconq::replay {

enum class Format : std::uint8_t {
  detect,  ///< JSON if it begins with '{' or '[', else keys, refusing lines of other formats.
  json,
  keys,  ///< Any line of text is a key.
};

struct ReaderOptions {
  Format format = Format::detect;
  /// Not counting white space between tokens, nor the other items of a list.
  std::size_t max_record_bytes = std::size_t{16} << 20;
  /// Of arrays and objects, from the top level.
  std::size_t max_depth = 1000;
  std::size_t max_key_bytes = 4096;
};

/// Its message is "name:line: cause".
class InputError : public std::runtime_error {
 public:
  InputError(std::string_view name, std::uint64_t line, std::string_view cause)
      : std::runtime_error(std::string(name) + ':' + std::to_string(line) + ": " +
                           std::string(cause)) {}
};

/// The key is valid only during the call.
using KeySink = std::function<void(std::string_view key)>;

/// Calls `sink` for each event, as soon as its last byte has arrived. Throws InputError at the
/// first fault. Neither keys nor faults depend on how `source` splits its bytes.
void read_events(ByteSource& source, std::string_view name, const KeySink& sink,
                 const ReaderOptions& options = {});

}  // namespace reconq::replay
