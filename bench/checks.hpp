// How a run checks its own counts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "inputs.hpp"

namespace reconq::bench {

inline void check_count(std::string_view what, std::uint64_t got, std::uint64_t want) {
  if (got != want) {
    throw std::runtime_error(std::string(what) + ": " + std::to_string(got) + ", not " +
                             std::to_string(want));
  }
}

/// Counts and sums the keys that came out of a queue.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  void add(const auto& key) noexcept {
    ++count;
    sum += word_of(key);
  }

  Tally& operator+=(const Tally& other) noexcept {
    count += other.count;
    sum += other.sum;
    return *this;
  }
};

inline void check_tally(const Tally& got, const Tally& want) {
  check_count("keys that came out", got.count, want.count);
  check_count("checksum of the keys that came out", got.sum, want.sum);
}

template <class Keys>
void check_each(const Tally& got, const Keys& keys, std::uint64_t times) {
  Tally want;
  for (std::size_t i = 0; i < keys.size(); ++i) want.add(keys[i]);
  check_tally(got, {.count = want.count * times, .sum = want.sum * times});
}

template <class Keys>
void check_each_once(const Tally& got, const Keys& keys) {
  check_each(got, keys, 1);
}

/// The baselines keep no such counter. There, only the keys that come out show the merging.
void check_merged(const auto& queue, std::uint64_t want) {
  if constexpr (requires { queue.stats().merged; }) {
    check_count("merged adds", queue.stats().merged, want);
  }
}

}  // namespace reconq::bench
