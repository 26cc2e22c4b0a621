// What /proc says about this process.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {

inline std::int64_t resident_bytes() {
  std::ifstream statm("/proc/self/statm");
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  if (!(statm >> mapped_pages >> resident_pages)) throw std::runtime_error("cannot read statm");
  return resident_pages * sysconf(_SC_PAGESIZE);
}

inline constexpr std::int64_t kMegabyte = 1 << 20;

/// The most that resident memory has grown by since this was made, however briefly.
class PeakGrowth {
 public:
  PeakGrowth() { std::ofstream("/proc/self/clear_refs") << "5"; }  // Resets the kernel's peak.

  [[nodiscard]] std::int64_t bytes() const {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmHWM:")) return std::stoll(line.substr(6)) * 1024 - baseline_;
    }
    throw std::runtime_error("cannot read VmHWM");
  }

 private:
  std::int64_t baseline_ = resident_bytes();
};

/// Keeps this thread, and those that it starts meanwhile, on at most two cores.
class OnTwoCores {
 public:
  OnTwoCores() {
    EXPECT_EQ(sched_getaffinity(0, sizeof before_, &before_), 0);
    cpu_set_t two = before_;
    for (std::size_t cpu = 0; CPU_COUNT(&two) > 2; ++cpu) CPU_CLR(cpu, &two);
    EXPECT_EQ(sched_setaffinity(0, sizeof two, &two), 0);
  }
  OnTwoCores(const OnTwoCores&) = delete;
  OnTwoCores& operator=(const OnTwoCores&) = delete;
  ~OnTwoCores() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

struct ThreadStatus {
  std::string name;
  bool asleep = false;
  std::int64_t context_switches = 0;
  std::int64_t sleeps = 0;  ///< The context switches that were not preemptions.
};

/// Every thread but the caller.
inline std::vector<ThreadStatus> other_threads() {
  std::vector<ThreadStatus> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    ThreadStatus& thread = threads.emplace_back();
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      const std::string value = line.substr(line.find('\t') + 1);
      if (line.starts_with("Name:")) thread.name = value;
      if (line.starts_with("State:")) thread.asleep = value.starts_with('S');
      if (line.starts_with("voluntary_ctxt_switches:")) thread.sleeps = std::stoll(value);
      if (line.find("ctxt_switches:") != std::string::npos) {
        thread.context_switches += std::stoll(value);
      }
    }
  }
  return threads;
}

/// Waits until every other thread of the process sleeps.
inline bool others_fall_asleep() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!std::ranges::all_of(other_threads(), &ThreadStatus::asleep)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace reconq::test
