// Inline memcmp and memcpy for short keys. Calling the C library would make an add spill its
// registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace reconq::detail {

/// Calls `step(offset, word)` for words of the type of `word` that cover all the bytes, and
/// overlap if they must.
[[gnu::always_inline]] inline void for_each_word(std::size_t size, auto step) noexcept {
  using Vector [[gnu::vector_size(16)]] = std::uint64_t;
  const auto first_and_last = [&](auto word) {
    step(0, word);
    step(size - sizeof word, word);
  };
  if (size >= sizeof(Vector)) [[likely]] {
    first_and_last(Vector{});
    for (std::size_t at = sizeof(Vector); at + sizeof(Vector) < size; at += sizeof(Vector)) {
      step(at, Vector{});
      asm volatile("");  // Keeps the compiler from turning the loop back into the call.
    }
  } else if (size >= sizeof(std::uint64_t)) {
    first_and_last(std::uint64_t{});
  } else if (size >= sizeof(std::uint32_t)) {
    first_and_last(std::uint32_t{});
  } else if (size != 0) {
    first_and_last(std::uint8_t{});
    step(size / 2, std::uint8_t{});
  }
}

[[gnu::always_inline]] inline bool same_bytes(const void* left, const void* right,
                                              std::size_t size) noexcept {
  std::uint64_t difference = 0;
  for_each_word(size, [&](std::size_t at, auto word) {
    auto other = word;
    std::memcpy(&word, static_cast<const std::byte*>(left) + at, sizeof word);
    std::memcpy(&other, static_cast<const std::byte*>(right) + at, sizeof word);
    word ^= other;
    if constexpr (sizeof word > sizeof difference) {
      difference |= word[0] | word[1];
    } else {
      difference |= word;
    }
  });
  return difference == 0;
}

[[gnu::always_inline]] inline void copy_bytes(void* to, const void* from,
                                              std::size_t size) noexcept {
  for_each_word(size, [&](std::size_t at, auto word) {
    std::memcpy(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at,
                sizeof word);
  });
}

}  // namespace reconq::detail
