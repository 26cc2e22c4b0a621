#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "reader/byte_source.hpp"

namespace reconq::replay {

/// A fixed buffer over a source. No call waits for more bytes than its answer needs.
class Lookahead {
 public:
  static constexpr int kEnd = -1;

  explicit Lookahead(ByteSource& source) : source_(&source), buffer_(kCapacity) {}

  /// The byte a few places ahead, from 0 to 255, or kEnd.
  int peek(std::size_t ahead = 0) {
    if (end_ - begin_ <= ahead && !fill(ahead + 1)) return kEnd;
    return static_cast<unsigned char>(buffer_[begin_ + ahead]);
  }

  /// The bytes in hand, valid until more are asked for. Empty only at the end.
  std::string_view available() {
    if (begin_ == end_) fill(1);
    return {buffer_.data() + begin_, end_ - begin_};
  }

  /// Drops bytes that another call has shown.
  void skip(std::size_t count) noexcept { begin_ += count; }

  bool starts_with(std::string_view prefix);

 private:
  static constexpr std::size_t kCapacity = std::size_t{64} * 1024;

  bool fill(std::size_t wanted);

  ByteSource* source_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;  // A terminal would wait again after its end of input.
};

}  // namespace reconq::replay
