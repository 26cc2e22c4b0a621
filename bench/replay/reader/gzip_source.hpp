#pragma once

#include <zlib.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "reader/byte_source.hpp"
#include "reader/lookahead.hpp"

namespace reconq::replay {

/// Inflates one or more gzip members. Anything else after a member is an error.
class GzipSource final : public ByteSource {
 public:
  static constexpr std::string_view kMagic = "\x1f\x8b";

  explicit GzipSource(Lookahead& compressed);
  ~GzipSource() override;

  std::size_t read(std::span<char> out) override;

 private:
  bool begin_member();
  std::size_t inflate_into(std::span<char> out, std::string_view compressed);

  Lookahead* compressed_;
  z_stream stream_{};
  bool in_member_ = false;
  bool output_pending_ = false;  // zlib may have more to give without further input.
  std::string fault_;            // Thrown once the bytes before it have been returned.
};

}  // namespace reconq::replay
