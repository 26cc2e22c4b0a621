#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>

namespace reconq::replay {

/// Bytes could not be read or decoded. read_events adds the file and line.
class SourceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  /// Waits for one byte, but never for a second, so that a live stream is handled as it arrives.
  /// `out` is not empty. Returns 0 at the end. Throws SourceError only once every byte before the
  /// fault has been returned, so that the fault's line is known.
  virtual std::size_t read(std::span<char> out) = 0;
};

}  // namespace reconq::replay
