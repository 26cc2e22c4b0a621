#pragma once

#include <chrono>
#include <cstdint>

#include "driver/ledger.hpp"

namespace reconq::replay {

/// Tells a queue that has stalled from one that is waiting out a backoff or a debounce.
///
/// It counts looks instead of reading a clock, so that a process that was suspended is not taken
/// for a stalled one.
class Watchdog {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};
  static constexpr std::chrono::seconds kGrace{10};

  /// Call once every kInterval while the queue says that it has work. True once no run has been in
  /// progress for `longest_delay` and kGrace more.
  bool stalled(const Counts& counts, std::chrono::nanoseconds longest_delay) noexcept {
    const std::uint64_t ended = counts.succeeded + counts.failed;
    const bool active = counts.begun != ended || ended != ended_;
    ended_ = ended;
    quiet_ = active ? std::chrono::nanoseconds::zero() : quiet_ + kInterval;
    return quiet_ > longest_delay + kGrace;
  }

 private:
  std::uint64_t ended_ = 0;
  std::chrono::nanoseconds quiet_{};
};

}  // namespace reconq::replay
