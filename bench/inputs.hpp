// The keys, orders and delays of the workloads. Each peer makes the same ones, and scripts/bench
// compares their digests.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reconq::bench {

inline constexpr std::size_t kKeyCount = 1'000'000;

/// An order-sensitive hash of a run's inputs.
class Digest {
 public:
  void add(std::uint64_t word) noexcept;
  /// Keeps few enough bits to pass through JSON exactly.
  [[nodiscard]] double figure() const noexcept { return static_cast<double>(state_ >> 32U); }

 private:
  std::uint64_t state_ = 0;
};

/// A cheap summary of a key, for checksums.
constexpr std::uint64_t word_of(std::uint64_t key) noexcept { return key; }

/// The last eight bytes, little-endian. Compilers make this one load.
constexpr std::uint64_t word_of(std::string_view key) noexcept {
  const char* tail = key.data() + key.size() - 8;
  const auto byte = [tail](unsigned at) {
    return std::uint64_t{static_cast<unsigned char>(tail[at])} << (8U * at);
  };
  return byte(0) | byte(1) | byte(2) | byte(3) | byte(4) | byte(5) | byte(6) | byte(7);
}

/// A key of a user's own type: 24 bytes, with its own hash and equality.
struct ObjectId {
  std::uint64_t kind;
  std::uint64_t tenant;
  std::uint64_t uid;

  bool operator==(const ObjectId&) const = default;
};

constexpr std::uint64_t word_of(const ObjectId& key) noexcept {
  return key.kind + key.tenant + key.uid;
}

// A table holds the keys with the given indices, end to end in one allocation. So making it leaves
// no freed memory for a queue to reuse, and reading it in order costs no cache misses.

class IntegerKeys {
 public:
  using Key = std::uint64_t;
  static constexpr std::string_view kName = "uint64";

  explicit IntegerKeys(std::span<const std::size_t> indices);
  /// One key, without a table.
  static Key make(std::size_t index) noexcept;
  /// A key that is in no table.
  static Key sentinel();

  [[nodiscard]] std::size_t size() const noexcept { return keys_.size(); }
  Key operator[](std::size_t position) const noexcept { return keys_[position]; }
  [[nodiscard]] Digest digest() const noexcept;

 private:
  std::vector<Key> keys_;
};

/// Keys like "tenant-0042/pod-5f0c3a9be1d27c44".
class StringKeys {
 public:
  using Key = std::string;
  static constexpr std::string_view kName = "string";
  static constexpr std::size_t kLength = 32;

  struct Text {
    std::array<char, kLength> bytes;
    operator std::string_view() const noexcept { return {bytes.data(), bytes.size()}; }
  };

  explicit StringKeys(std::span<const std::size_t> indices);
  /// One key, without a table or an allocation.
  static Text make(std::size_t index) noexcept;
  /// A key that is in no table.
  static Key sentinel();

  [[nodiscard]] std::size_t size() const noexcept { return text_.size() / kLength; }
  std::string_view operator[](std::size_t position) const noexcept {
    return {text_.data() + (position * kLength), kLength};
  }
  [[nodiscard]] Digest digest() const noexcept;

 private:
  std::string text_;
};

class StructKeys {
 public:
  using Key = ObjectId;
  static constexpr std::string_view kName = "struct";

  explicit StructKeys(std::span<const std::size_t> indices);
  /// One key, without a table.
  static Key make(std::size_t index) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return keys_.size(); }
  Key operator[](std::size_t position) const noexcept { return keys_[position]; }
  [[nodiscard]] Digest digest() const noexcept;

 private:
  std::vector<Key> keys_;
};

std::vector<std::size_t> in_order(std::size_t count);
/// A fixed Fisher-Yates permutation.
std::vector<std::size_t> shuffled(std::size_t count);
/// Uniform from 1 to 60 s.
std::vector<std::chrono::nanoseconds> arm_delays(std::size_t count);

}  // namespace reconq::bench

template <>
struct std::hash<reconq::bench::ObjectId> {
  std::size_t operator()(const reconq::bench::ObjectId& key) const noexcept {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    return (((key.kind * kOdd) + key.tenant) * kOdd) + key.uid;
  }
};
