#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string>

#include "reader/byte_source.hpp"
#include "reader/lookahead.hpp"

namespace reconq::replay {

/// Turns UTF-16 into UTF-8.
class Utf16Source final : public ByteSource {
 public:
  Utf16Source(Lookahead& encoded, std::endian order) : encoded_(&encoded), order_(order) {}

  std::size_t read(std::span<char> out) override;

 private:
  bool decode_available();
  bool decode_unit(char32_t unit);

  Lookahead* encoded_;
  std::endian order_;
  char32_t high_surrogate_ = 0;  // Nonzero while its partner is awaited.
  std::string decoded_;
  std::size_t returned_ = 0;  // Of decoded_.
  bool broken_ = false;       // Thrown once decoded_ has been returned.
};

}  // namespace reconq::replay
