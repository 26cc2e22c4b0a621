#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace reconq::stress {

/// How long a round may last, and how long it waits for anything that must happen.
inline constexpr std::chrono::seconds kWatchdog{90};
inline constexpr std::chrono::seconds kPatience{30};

/// Describes the round in progress. It is set before that round starts any thread.
inline std::string current_round;

/// Exits at once: other threads are still running, and the state is past trusting.
[[noreturn]] inline void fail(const std::string& what) {
  const std::string text = "reconq-stress: FAILED: " + what + "\n  in " + current_round + "\n";
  static_cast<void>(std::fputs(text.c_str(), stderr));
  std::_Exit(EXIT_FAILURE);
}

[[noreturn]] inline void fail_key(std::uint64_t key, const std::string& what) {
  fail("key " + std::to_string(key) + " " + what);
}

/// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(next() % bound); }
  bool one_in(std::uint64_t n) { return below(n) == 0; }

 private:
  std::uint64_t state_;
};

/// A value that threads may share without it ordering anything. It has no read-modify-write, which
/// would be a fence on x86 and could stand in for one that the library lacks.
template <class T>
class Unordered {
 public:
  [[nodiscard]] T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_{};
};

}  // namespace reconq::stress
