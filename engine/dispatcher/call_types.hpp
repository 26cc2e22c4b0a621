// The call types that a dispatcher has met, by name, with their relevance and their counts.
//
// Any thread may call it, and nothing here takes a lock. Types are never removed. The atomic
// counts are relaxed: they publish nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/detail/readings.hpp>
#include <reconq/dispatcher_options.hpp>

#include "base/ticks.hpp"
#include "dispatcher/split_count.hpp"

namespace reconq::detail::dispatch {

class TimeRecorder {
 public:
  void record(Nanos time) noexcept;
  [[nodiscard]] CallHistogram read() const noexcept;
  [[nodiscard]] std::uint64_t count() const noexcept;

 private:
  std::array<std::atomic<std::uint64_t>, CallHistogram::kBounds + 1> counts_{};
  // Thousands of calls in flight would overflow a count of nanoseconds within months.
  std::atomic<double> seconds_{0};
};

class CallType {
 public:
  CallType(std::string_view type_name, std::optional<int> type_relevance)
      : name(type_name), relevance(type_relevance) {}

  const std::string name;
  const std::optional<int> relevance;  // Empty if the table does not name the type.
  CallType* next = nullptr;            // Fixed before the type is published.

  SplitCount pending;
  SplitCount executing;
  TimeRecorder successes;
  TimeRecorder errors;
  alignas(kCacheLine) std::atomic<std::uint64_t> overwritten{0};  // Adds write these two.
  std::atomic<std::uint64_t> skipped{0};
};

class CallTypes {
 public:
  CallTypes() = default;
  /// Throws std::invalid_argument for a bad table.
  explicit CallTypes(const std::vector<Relevance>& table);
  CallTypes(const CallTypes&) = delete;
  CallTypes& operator=(const CallTypes&) = delete;
  ~CallTypes();

  /// Adds the type, with `relevance`, if it is new.
  CallType& find(std::string_view name, std::optional<int> relevance = {});

  [[nodiscard]] std::vector<const CallType*> by_name() const;

 private:
  std::atomic<CallType*> newest_{nullptr};
};

}  // namespace reconq::detail::dispatch
