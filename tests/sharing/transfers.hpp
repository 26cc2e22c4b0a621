// Counts transfers: atomic writes to a cache line that another thread wrote last.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <unordered_map>
#include <utility>

#include "base/seam.hpp"

namespace reconq::sharing {

/// For one thread at a time.
class Transfers {
 public:
  struct Report {
    /// For each operation, the transfers of the line that had most in its window. Windows are
    /// short, so that a crowd which moves from line to line shows too.
    double share = 0;
    /// Where the line with the most transfers overall is written.
    std::source_location site;
  };

  void write(std::size_t thread, const void* address, std::source_location site) {
    const std::uintptr_t number = reinterpret_cast<std::uintptr_t>(address) / detail::kCacheLine;
    Line& line = lines_.try_emplace(number, Line{.writer = thread}).first->second;
    if (std::exchange(line.writer, thread) == thread) return;
    most_in_window_ = std::max(most_in_window_, ++window_[number]);
    if (++line.transfers > most_) {
      most_ = line.transfers;
      site_ = site;
    }
  }

  void end_operation() {
    if (++operations_ % kWindow == 0) end_window();
  }

  /// Starts the counts again. Each line keeps its last writer.
  Report take_report() {
    end_window();
    const Report report{static_cast<double>(sum_) / static_cast<double>(operations_), site_};
    for (auto& entry : lines_) entry.second.transfers = 0;
    operations_ = sum_ = most_ = 0;
    return report;
  }

 private:
  static constexpr std::uint64_t kWindow = 64;  // In operations.

  struct Line {
    std::size_t writer = 0;
    std::uint64_t transfers = 0;
  };

  void end_window() {
    sum_ += std::exchange(most_in_window_, 0);
    window_.clear();
  }

  std::unordered_map<std::uintptr_t, Line> lines_;
  std::unordered_map<std::uintptr_t, std::uint64_t> window_;
  std::uint64_t operations_ = 0;
  std::uint64_t most_in_window_ = 0;
  std::uint64_t sum_ = 0;  // Of each window's most.
  std::uint64_t most_ = 0;
  std::source_location site_;
};

}  // namespace reconq::sharing
