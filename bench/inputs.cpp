#include "inputs.hpp"

#include <numeric>
#include <utility>

namespace reconq::bench {
namespace {

// Each use of mix draws from a range of positions of its own. Keys start at 0.
constexpr std::uint64_t kShuffleStream = 1ULL << 32U;
constexpr std::uint64_t kDelayStream = 2ULL << 32U;
constexpr std::uint64_t kSentinelIndex = 3ULL << 32U;

// SplitMix64's output for a position. It is a bijection, so keys are distinct.
constexpr std::uint64_t mix(std::uint64_t position) noexcept {
  std::uint64_t x = (position + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

// Writes `value` so that its last digit is just before `end`.
template <unsigned Base>
void write_digits(char* end, std::uint64_t value) noexcept {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (; value != 0; value /= Base) *--end = kDigits[value % Base];
}

}  // namespace

void Digest::add(std::uint64_t word) noexcept { state_ = mix(state_ ^ word); }

IntegerKeys::IntegerKeys(std::span<const std::size_t> indices) {
  keys_.reserve(indices.size());
  for (const std::size_t index : indices) keys_.push_back(mix(index));
}

IntegerKeys::Key IntegerKeys::make(std::size_t index) noexcept { return mix(index); }

IntegerKeys::Key IntegerKeys::sentinel() { return mix(kSentinelIndex); }

Digest IntegerKeys::digest() const noexcept {
  Digest digest;
  for (const Key key : keys_) digest.add(key);
  return digest;
}

StringKeys::StringKeys(std::span<const std::size_t> indices) {
  text_.reserve(indices.size() * kLength);
  for (const std::size_t index : indices) text_.append(std::string_view(make(index)));
}

StringKeys::Text StringKeys::make(std::size_t index) noexcept {
  constexpr std::string_view kZeros = "tenant-0000/pod-0000000000000000";
  static_assert(kZeros.size() == kLength);
  Text text;
  kZeros.copy(text.bytes.data(), kLength);
  write_digits<10>(text.bytes.data() + kZeros.find('/'), index % 1000);
  write_digits<16>(text.bytes.data() + kLength, mix(index));
  return text;
}

StringKeys::Key StringKeys::sentinel() { return Key(std::string_view(make(kSentinelIndex))); }

Digest StringKeys::digest() const noexcept {
  Digest digest;
  for (std::size_t at = 0; at < text_.size(); at += 8) {
    digest.add(word_of(std::string_view(text_.data() + at, 8)));
  }
  return digest;
}

StructKeys::StructKeys(std::span<const std::size_t> indices) {
  keys_.reserve(indices.size());
  for (const std::size_t index : indices) keys_.push_back(make(index));
}

StructKeys::Key StructKeys::make(std::size_t index) noexcept {
  return {.kind = index % 7, .tenant = index % 1000, .uid = mix(index)};
}

Digest StructKeys::digest() const noexcept {
  Digest digest;
  for (const Key& key : keys_) digest.add(word_of(key));
  return digest;
}

std::vector<std::size_t> in_order(std::size_t count) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), std::size_t{0});
  return order;
}

std::vector<std::size_t> shuffled(std::size_t count) {
  std::vector<std::size_t> order = in_order(count);
  for (std::size_t left = count; left > 1; --left) {
    std::swap(order[left - 1], order[mix(kShuffleStream + left - 1) % left]);
  }
  return order;
}

std::vector<std::chrono::nanoseconds> arm_delays(std::size_t count) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  std::vector<std::chrono::nanoseconds> delays;
  delays.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    delays.emplace_back(kSecond + (mix(kDelayStream + i) % (59 * kSecond)));
  }
  return delays;
}

}  // namespace reconq::bench
