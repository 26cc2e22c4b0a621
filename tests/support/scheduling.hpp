// Helpers for the tests of which key runs when.
#pragma once

#include <chrono>
#include <cstddef>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {

inline constexpr AddOptions kLow{.priority = Priority::low};
inline constexpr AddOptions kNormal{.priority = Priority::normal};
inline constexpr AddOptions kHigh{.priority = Priority::high};
inline constexpr AddOptions kSupersede{.supersede = true};

/// Moments on a manual clock, in milliseconds.
using Times = std::vector<int>;

using Held = std::vector<Claim<int>>;

/// The `count` keys from `first` up.
inline Ints keys_from(int first, int count) {
  Ints keys(static_cast<std::size_t>(count));
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

/// Runs the next `count` keys with success, and returns them in order.
inline Ints run_next(Queue<int>& queue, int count) {
  Ints keys;
  for (int run = 0; run < count; ++run) {
    Claim<int> claim = take(queue);
    keys.push_back(claim.key());
    claim.finish(Result::done());
  }
  return keys;
}

/// Starts every key that can start, and leaves it running.
inline Held hold_all(Queue<int>& queue) {
  Held held;
  while (std::optional<Claim<int>> claim = queue.try_get()) held.push_back(std::move(*claim));
  return held;
}

/// The keys of claims or of async runs.
template <class Run>
Ints keys_of(const std::vector<Run>& runs) {
  Ints keys;
  keys.reserve(runs.size());
  for (const Run& run : runs) keys.push_back(run.key());
  return keys;
}

inline ManualClock::time_point moment(std::chrono::nanoseconds since_start) {
  return ManualClock::time_point(since_start);
}

inline int millis(const ManualClock& clock) {
  return static_cast<int>(clock.now().time_since_epoch() / 1ms);
}

/// Moves the clock to `end` a millisecond at a time, and runs each key with success as soon as it
/// can start. Returns when they ran.
inline Times runs_until(Queue<int>& queue, ManualClock& clock, std::chrono::milliseconds end) {
  Times times;
  for (;; clock.advance(1ms)) {
    times.insert(times.end(), drain(queue).size(), millis(clock));
    if (clock.now() >= moment(end)) return times;
  }
}

/// What inspect says. Throws, which fails the test, if the key is not live.
inline KeyInfo info(const Queue<int>& queue, int key) {
  std::optional<KeyInfo> found = queue.inspect(key);
  if (!found) throw std::logic_error("the key is not live");
  return std::move(*found);
}

}  // namespace reconq::test
