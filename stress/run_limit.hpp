#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <string>

#include "common.hpp"

namespace reconq::stress {

/// Counts runs in flight, and fails if they pass the limit. With no limit it does not count, which
/// keeps its fences out of the rounds that can do without.
struct RunLimit {
  static constexpr std::size_t kNone = std::numeric_limits<std::size_t>::max();

  void enter(const char* name) {
    if (limit != kNone && runs.fetch_add(1, std::memory_order_relaxed) >= limit) {
      fail("more runs are in flight than " + std::string(name) + " of " + std::to_string(limit));
    }
  }
  void leave() {
    if (limit != kNone) runs.fetch_sub(1, std::memory_order_relaxed);
  }

  std::size_t limit = kNone;
  std::atomic<std::size_t> runs{0};
};

}  // namespace reconq::stress
