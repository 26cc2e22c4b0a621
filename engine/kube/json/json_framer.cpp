#include "kube/json/json_framer.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

namespace reconq::detail::kube {
namespace {

using Mask = std::uint64_t;  // A bit for each byte of a block.

constexpr std::size_t kBlock = 64;

// The first loop is vectorised. The product gathers the low bits of eight bytes in its top byte.
template <class Test>
Mask mask_of(const char* block, Test test) noexcept {
  constexpr Mask kGather =
      std::endian::native == std::endian::little ? 0x0102040810204080U : 0x8040201008040201U;
  std::array<std::uint8_t, kBlock> hits{};
  for (std::size_t at = 0; at < kBlock; ++at) hits[at] = test(block[at]) ? 1 : 0;
  Mask mask = 0;
  for (std::size_t at = 0; at < kBlock; at += sizeof(Mask)) {
    Mask eight = 0;
    std::memcpy(&eight, &hits[at], sizeof eight);
    mask |= (eight * kGather) >> 56U << at;
  }
  return mask;
}

Mask lowest_of(Mask mask) noexcept { return mask & (~mask + 1); }

/// Each bit says whether `mask` has an odd number of bits up to it.
Mask running_parity(Mask mask) noexcept {
  for (unsigned shift = 1; shift < kBlock; shift *= 2) mask ^= mask << shift;
  return mask;
}

}  // namespace

std::size_t JsonFramer::cut(std::string_view bytes) noexcept {
  std::size_t at = 0;
  if (depth_ == 0 && !in_string_ && bytes.starts_with('{')) depth_ = at = 1;
  while (depth_ != 0 && bytes.size() - at >= kBlock) {
    const std::size_t skimmed = skim(&bytes[at]);
    if (skimmed == 0) break;
    at += skimmed;
    if (depth_ == 0) return at;
  }
  return cut_bytewise(bytes, at);
}

std::size_t JsonFramer::skim(const char* block) noexcept {
  const Mask backslashes = mask_of(block, [](char c) { return c == '\\'; });
  Mask escaped = escaped_ ? 1 : 0;
  Mask escape = 0;
  for (Mask left = backslashes & ~escaped; left != 0; left &= ~(escape | escaped)) {
    escape = lowest_of(left);
    escaped |= escape << 1U;
  }
  const Mask quotes = mask_of(block, [](char c) { return c == '"'; }) & ~escaped;
  const Mask outside = running_parity(quotes) ^ (in_string_ ? 0 : ~Mask{0});
  if ((backslashes & outside) != 0) return 0;

  const Mask opens = mask_of(block, [](char c) { return c == '{' || c == '['; }) & outside;
  const Mask closes = mask_of(block, [](char c) { return c == '}' || c == ']'; }) & outside;
  for (Mask left = opens | closes; left != 0; left &= left - 1) {
    depth_ = (lowest_of(left) & opens) != 0 ? depth_ + 1 : depth_ - 1;
    if (depth_ == 0) {
      in_string_ = escaped_ = false;
      return static_cast<std::size_t>(std::countr_zero(left)) + 1;
    }
  }
  in_string_ = outside >> (kBlock - 1) == 0;
  escaped_ = escape >> (kBlock - 1) != 0;
  return kBlock;
}

std::size_t JsonFramer::cut_bytewise(std::string_view bytes, std::size_t at) noexcept {
  const std::size_t size = bytes.size();
  while (at < size) {
    if (in_string_) {
      if (std::exchange(escaped_, false)) ++at;
      while (at < size && bytes[at] != '"' && bytes[at] != '\\') ++at;
      if (at == size) break;
      escaped_ = bytes[at++] == '\\';
      in_string_ = escaped_;
      if (!in_string_ && depth_ == 0) return at;
      continue;
    }
    const char c = bytes[at];
    const bool closes = c == '}' || c == ']';
    if (depth_ == 0 && (closes || c == ',' || is_json_space(c))) return at;
    ++at;
    if (c == '"') {
      in_string_ = true;
    } else if (c == '{' || c == '[') {
      ++depth_;
    } else if (closes && --depth_ == 0) {
      return at;
    }
  }
  return std::string_view::npos;
}

}  // namespace reconq::detail::kube
