#pragma once

#include <list>
#include <memory>
#include <vector>

#include "reader/byte_source.hpp"
#include "reader/lookahead.hpp"

namespace reconq::replay {

/// Undoes gzip and UTF-16, which it knows by their first bytes.
class Decoder {
 public:
  /// Throws SourceError, with the fix, for a compression or an encoding that it does not read.
  explicit Decoder(ByteSource& raw);

  /// Meant to be UTF-8, but not checked.
  [[nodiscard]] Lookahead& text() noexcept { return buffers_.back(); }

 private:
  void stack(std::unique_ptr<ByteSource> layer);

  std::list<Lookahead> buffers_;  // Layers point into it, so its elements must not move.
  std::vector<std::unique_ptr<ByteSource>> layers_;
};

}  // namespace reconq::replay
