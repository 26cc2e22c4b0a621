#include "memory_log.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <thread>

#include "common.hpp"

namespace reconq::stress::soak {
namespace {

/// Longer than a housekeeper sleeps while it has a round of tidying planned.
constexpr std::chrono::milliseconds kQuiet{400};
/// The most that memory may grow for each key that is born after the warm-up.
constexpr double kLeakPerKey = 1;
/// The unused part of the newest huge page comes and goes.
constexpr double kHugePage = 2 << 20U;
/// The share of a queue that may be garbage even at rest.
constexpr double kTolerated = 1.0 / 8;
/// A busy queue may hold this many times what it does at rest.
constexpr double kTallestTooth = 3;
/// What stays after the drain: the index's directory, for each key at the peak, and a fixed part
/// for a huge page, code, stacks and what jemalloc keeps.
constexpr double kKeptPerKey = 1;
constexpr double kKept = 6e6;

std::string megabytes(double bytes) {
  const long tenths = std::lround(std::max(bytes, 0.0) / 1e5);
  return std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10) + " MB";
}

void require_at_most(double bytes, double limit, const std::string& what) {
  if (bytes > limit) fail(what + ": " + megabytes(bytes) + ", over " + megabytes(limit));
}

bool is_asleep(pid_t thread) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  for (std::string word; status >> word;) {
    if (word == "State:" && status >> word) return word == "S";
  }
  fail("cannot read the housekeeper's state");
}

std::chrono::nanoseconds cpu_time(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) fail("cannot read the housekeeper's CPU time");
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

MemoryLog::MemoryLog(const Plan& plan) : window_(plan.window()), gauge_(window_) {}

void MemoryLog::watch_this_thread() {
  housekeeper_ = gettid();
  if (pthread_getcpuclockid(pthread_self(), &housekeeper_clock_) != 0) fail("no CPU clock");
}

void MemoryLog::sample(std::size_t period) {
  const double bytes = gauge_.bytes();
  Range& range = busy_[period];
  range = {std::min(range.low, bytes), std::max(range.high, bytes)};
}

void MemoryLog::print(std::size_t period, std::uint64_t operations, std::uint64_t live_keys) const {
  std::cout << "  up to " << operations << " operations: " << live_keys << " live keys, "
            << megabytes(busy_[period].low) << " to " << megabytes(busy_[period].high) << '\n'
            << std::flush;
}

// A housekeeper that only lacks a core is not asleep, so a busy machine just makes this longer.
double MemoryLog::bytes_at_rest(const char* when) const {
  const auto deadline = std::chrono::steady_clock::now() + 4 * kWatchdog;
  for (;;) {
    const auto used = cpu_time(housekeeper_clock_);
    std::this_thread::sleep_for(kQuiet);
    if (is_asleep(housekeeper_) && cpu_time(housekeeper_clock_) == used) break;
    if (std::chrono::steady_clock::now() > deadline) fail("housekeeping never comes to rest");
  }
  const double bytes = gauge_.bytes();
  std::cout << "  at rest " << when << ": " << megabytes(bytes) << '\n' << std::flush;
  return bytes;
}

MemoryLog::Range MemoryLog::range_of(std::size_t first_period, std::size_t periods) const {
  Range all;
  for (const Range& range : std::span(busy_).subspan(first_period, periods)) {
    all = {std::min(all.low, range.low), std::max(all.high, range.high)};
  }
  return all;
}

void MemoryLog::after_warm_up(std::uint64_t keys) {
  warm_keys_ = keys;
  warm_bytes_ = bytes_at_rest("after the warm-up");
}

void MemoryLog::after_churn(std::uint64_t keys) {
  const double leak = kHugePage + kLeakPerKey * static_cast<double>(keys - warm_keys_);
  require_at_most(bytes_at_rest("after the churn"), (1 + kTolerated) * warm_bytes_ + leak,
                  "memory grows, at rest");
  // The rest may have freed what a queue that stays busy never would.
  constexpr std::size_t kQuarter = kPeriods / 4;
  require_at_most(range_of(kPeriods - kQuarter, kQuarter).low,
                  range_of(kWarmPeriods, kQuarter).high + leak, "memory grows, while busy");
  require_at_most(range_of(0, kPeriods).high, kTallestTooth * warm_bytes_ + kKept,
                  "memory peaks too high");
}

void MemoryLog::after_drain() {
  require_at_most(bytes_at_rest("after the drain"),
                  kKept + kKeptPerKey * static_cast<double>(window_),
                  "memory stays after the drain");
}

}  // namespace reconq::stress::soak
