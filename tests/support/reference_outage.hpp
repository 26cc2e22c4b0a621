// The rules of an outage as plain sequential code, in whole milliseconds.
#pragma once

#include <algorithm>
#include <cstdint>

#include <reconq/stats.hpp>

namespace reconq::test {

class ReferenceOutage {
 public:
  using Millis = std::int64_t;

  /// Rises and falls, and is sometimes zero.
  static Millis backoff(std::uint32_t failures) { return Millis{failures % 3} * 4; }

  [[nodiscard]] bool active() const { return active_; }
  [[nodiscard]] bool has_failed_probe() const { return active_ && failures_ > 1; }
  [[nodiscard]] bool holds_back(Millis now) const {
    return active_ && (probing_ || now < next_probe_);
  }

  /// Returns whether the run is a probe.
  bool start_run(Millis now) {
    if (!active_) return false;
    probing_ = true;
    last_start_ = now;
    return true;
  }

  void end() { active_ = probing_ = false; }
  void hurry() { next_probe_ = 0; }

  /// A few keys wait alone, and more begin a new outage. The queue tells them apart by their
  /// records, which can change, so from this many waits on it has the choice.
  [[nodiscard]] bool has_had_many_wait_alone() const { return lone_failures_ >= 8; }

  /// A run says unavailable. Returns its key's own delay.
  Millis report(bool probe, bool may_wait_alone, Millis floor, Millis now) {
    if (!probe && active_) return 0;
    if (!probe && may_wait_alone) return std::max(backoff(count(lone_failures_)), floor);
    if (!probe) {
      active_ = true;
      failures_ = lone_failures_ = 0;
      last_start_ = now;
    }
    probing_ = false;
    next_probe_ = std::max(last_start_ + backoff(count(failures_)), now + floor);
    return 0;
  }

 private:
  static std::uint32_t count(std::uint32_t& failures) {
    return failures = std::min(failures + 1, max_failures);
  }

  bool active_ = false;
  bool probing_ = false;
  Millis last_start_ = 0;  // Of the last probe, or of the outage.
  Millis next_probe_ = 0;
  std::uint32_t failures_ = 0;
  std::uint32_t lone_failures_ = 0;
};

}  // namespace reconq::test
