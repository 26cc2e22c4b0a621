// `rm -r SOURCE` removes the root last, and until then looks like any other removal. Holding
// removals back while more keep coming lets it reach the root, which stops the program.
//
// One thread calls on_removal(), and any may call holds().
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace mirror {

class Grace {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kQuiet{500};
  static constexpr std::chrono::seconds kLongest{10};

  void on_removal(Clock::time_point now = Clock::now()) {
    // A held key looks again every kQuiet, so it could miss a shorter opening every time.
    if (now - last_ > 2 * kQuiet) first_ = now;
    last_ = now;
    until_.store(std::min(last_ + kQuiet, first_ + kLongest), std::memory_order_relaxed);
  }

  [[nodiscard]] bool holds(Clock::time_point now = Clock::now()) const {
    return now < until_.load(std::memory_order_relaxed);
  }

 private:
  Clock::time_point first_;
  Clock::time_point last_;
  std::atomic<Clock::time_point> until_;  // Relaxed, since it publishes nothing else.
};

}  // namespace mirror
