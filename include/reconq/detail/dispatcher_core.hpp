// The untyped dispatcher that Dispatcher<Key, Object> forwards to. Dispatcher states the contract.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <reconq/call_outcome.hpp>
#include <reconq/controller.hpp>
#include <reconq/detail/object_entry.hpp>
#include <reconq/detail/stored_call.hpp>
#include <reconq/dispatcher_options.hpp>
#include <reconq/dispatcher_stats.hpp>
#include <reconq/duration.hpp>

namespace reconq::detail::dispatch {

/// How long attempts took, on the dispatcher's clock.
struct TimeHistogram {
  static constexpr std::size_t kBounds = 15;

  /// From 1 ms to 16.384 s.
  static constexpr std::chrono::milliseconds bound(std::size_t index) noexcept {
    return std::chrono::milliseconds(std::int64_t{1} << index);
  }

  /// Not cumulative: each attempt counts under the first bound that it did not exceed, or last.
  std::array<std::uint64_t, kBounds + 1> counts{};
  std::chrono::duration<double> sum{};
};

struct ExecutionTimes {
  std::string type{};
  TimeHistogram successes{};
  TimeHistogram errors{};
};

class DispatcherCore {
 public:
  DispatcherCore(const DispatcherOptions& options, DestroyEntry destroy_entry);
  DispatcherCore(const DispatcherCore&) = delete;
  DispatcherCore& operator=(const DispatcherCore&) = delete;
  ~DispatcherCore();

  Admission add(const KeyProbe& key, Owed&& call);
  void sync(const KeyProbe& key, void* object);
  void start();
  std::size_t run_ready();
  bool wait_idle(Duration timeout);
  bool close(Close mode, Duration timeout);

  [[nodiscard]] DispatcherStats stats() const;
  /// For the same types as stats(), at the same cost.
  [[nodiscard]] std::vector<ExecutionTimes> execution_times() const;
  /// For its metrics only.
  [[nodiscard]] Controller<RunId>& controller() const noexcept;

 private:
  class Impl;
  Impl* impl_;  // Owned. A unique_ptr might be null while its last callbacks still use it.
};

}  // namespace reconq::detail::dispatch
