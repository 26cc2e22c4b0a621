#include "log/throttled_log.hpp"

#include "log/log_line.hpp"

namespace reconq::detail {

bool ThrottledLog::add(const LogRecord& record, TimePoint now) {
  if (now >= period_end_) begin_period(now);
  Source& source = sources_[{record.source, record.level}];
  if (now >= source.second_end) {
    source.second_end = now + std::chrono::seconds(1);
    source.lines_this_second = 0;
  }

  const std::hash<std::string> hash;
  const std::size_t message_hash = hash(record.message);
  const std::size_t record_hash = message_hash * 31 + hash(record.key);
  const unsigned allowance =
      source.messages.contains(message_hash) ? kLinesPerSecondForKnownMessages : kLinesPerSecond;
  const bool wanted = source.lines_this_second < allowance && !source.records.contains(record_hash);
  if (!wanted || !write_(log_line(record))) {
    ++source.unwritten;
    return false;
  }
  ++source.lines_this_second;
  source.messages.insert(message_hash);
  source.records.insert(record_hash);
  return true;
}

void ThrottledLog::write_counts() {
  for (auto& [name, source] : sources_) {
    if (source.unwritten == 0) continue;
    const LogRecord count{.level = name.second,
                          .source = name.first,
                          .message = std::to_string(source.unwritten) + " more not shown"};
    if (write_(log_line(count))) source.unwritten = 0;
  }
}

void ThrottledLog::begin_period(TimePoint now) {
  period_end_ = now + kRepeatPeriod;
  std::erase_if(sources_, [](const auto& entry) { return entry.second.unwritten == 0; });
  for (auto& [name, source] : sources_) {
    source.messages.clear();
    source.records.clear();
  }
}

}  // namespace reconq::detail
