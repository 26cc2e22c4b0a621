// What /proc says about this process.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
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

struct ThreadStatus {
  std::string name;
  bool asleep = false;
  std::int64_t context_switches = 0;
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
