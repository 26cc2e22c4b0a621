// What the fuzzers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

#include "support/choices.hpp"

namespace reconq::fuzz {

/// Takes each choice from the fewest bytes that hold it, so that a mutation changes few of them.
class ByteChoices final : public test::Choices {
 public:
  ByteChoices(const std::uint8_t* data, std::size_t size)
      : rest_(reinterpret_cast<const char*>(data), size) {}

  std::size_t below(std::size_t bound) override {
    std::size_t value = 0;
    for (std::size_t range = bound - 1; range > 0 && !rest_.empty(); range >>= 8U) {
      value = (value << 8U) | static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
    }
    return value % bound;
  }
  [[nodiscard]] bool exhausted() const override { return rest_.empty(); }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// Aborts, which makes libFuzzer save the input.
[[noreturn]] inline void fail(std::string_view program, const std::string& what) {
  std::cerr << program << ": FAILED: " << what << '\n';
  std::abort();
}

}  // namespace reconq::fuzz
