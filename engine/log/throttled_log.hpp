// Chooses which records are worth a line, and counts the others. Not thread-safe.
//
// Each source and level has an allowance of its own, so a flood from one does not hide the others.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include <reconq/log.hpp>

namespace reconq::detail {

class ThrottledLog {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  static constexpr unsigned kLinesPerSecond = 5;
  /// A message that has been printed for another key gets only this much of the allowance. The rest
  /// is kept for new messages, which a flood of one cause would otherwise hide.
  static constexpr unsigned kLinesPerSecondForKnownMessages = 3;
  /// A record that has been printed is only counted, until this period ends.
  static constexpr std::chrono::seconds kRepeatPeriod{60};

  /// `write` returns false if it could not take the line.
  explicit ThrottledLog(std::function<bool(std::string_view)> write) : write_(std::move(write)) {}

  /// False if the record was counted instead of written.
  bool add(const LogRecord& record, TimePoint now);

  /// Writes a line for each count. Those that cannot be written are kept.
  void write_counts();

 private:
  struct Source {
    TimePoint second_end{};
    unsigned lines_this_second = 0;
    std::uint64_t unwritten = 0;
    // Hashes of what has been written in this period.
    std::unordered_set<std::size_t> messages;
    std::unordered_set<std::size_t> records;
  };

  void begin_period(TimePoint now);

  std::function<bool(std::string_view)> write_;
  TimePoint period_end_{};
  std::map<std::pair<std::string, LogLevel>, Source> sources_;
};

}  // namespace reconq::detail
