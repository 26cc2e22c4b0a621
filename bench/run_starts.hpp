// When each key's run began.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "checks.hpp"
#include "inputs.hpp"
#include "timing.hpp"

namespace reconq::bench {

/// One worker records. Runs are matched to keys afterwards, so that it needs no lookup.
class alignas(128) RunStarts {
 public:
  /// Touches its memory now, so that recording takes no page fault.
  explicit RunStarts(std::size_t runs) : runs_(runs) { runs_.clear(); }

  void record(const auto& key) {
    runs_.push_back({.time = Clock::now(), .word = identity_of(key)});
  }

  /// The start of each key's run, in the table's order. Throws unless each key ran once.
  std::vector<Clock::time_point> of(const auto& keys) {
    check_count("runs", runs_.size(), keys.size());
    std::ranges::sort(runs_, {}, &Run::word);
    std::vector<Clock::time_point> starts(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto found = std::ranges::equal_range(runs_, identity_of(keys[i]), {}, &Run::word);
      check_count("runs of one key", found.size(), 1);
      starts[i] = found.front().time;
    }
    return starts;
  }

 private:
  static std::uint64_t identity_of(std::uint64_t key) noexcept { return key; }
  // word_of covers eight hex digits, which some of a million keys share. This takes all sixteen.
  static std::uint64_t identity_of(std::string_view key) noexcept {
    const std::uint64_t high = word_of(key.substr(0, key.size() - 8));
    return std::rotl(high * 0x9e3779b97f4a7c15, 32) ^ word_of(key);
  }

  struct Run {
    Clock::time_point time{};
    std::uint64_t word = 0;
  };

  std::vector<Run> runs_;
};

}  // namespace reconq::bench
