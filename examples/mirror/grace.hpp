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
  static constexpr std::chrono::milliseconds kQuiet{500};
  static constexpr std::chrono::seconds kLongest{10};

  void on_removal() {
    const Clock::time_point now = Clock::now();
    if (now - last_ > kQuiet) first_ = now;
    last_ = now;
    until_.store(std::min(last_ + kQuiet, first_ + kLongest), std::memory_order_relaxed);
  }

  [[nodiscard]] bool holds() const { return Clock::now() < until_.load(std::memory_order_relaxed); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point first_;
  Clock::time_point last_;
  std::atomic<Clock::time_point> until_;  // Relaxed, since it publishes nothing else.
};

}  // namespace mirror
