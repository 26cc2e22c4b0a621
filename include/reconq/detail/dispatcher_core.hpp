// The untyped dispatcher that Dispatcher<Key, Object> forwards to. Dispatcher states the contract.
#pragma once

#include <cstddef>
#include <vector>

#include <reconq/call_outcome.hpp>
#include <reconq/controller.hpp>
#include <reconq/detail/object_entry.hpp>
#include <reconq/detail/readings.hpp>
#include <reconq/detail/stored_call.hpp>
#include <reconq/dispatcher_options.hpp>
#include <reconq/dispatcher_stats.hpp>
#include <reconq/duration.hpp>

namespace reconq::detail::dispatch {

class DispatcherCore {
 public:
  DispatcherCore(const DispatcherOptions& options, EntryType entry_type);
  DispatcherCore(const DispatcherCore&) = delete;
  DispatcherCore& operator=(const DispatcherCore&) = delete;
  ~DispatcherCore();

  Admission add(const KeyProbe& key, CallRef call);
  void sync(const KeyProbe& key, void* object);
  void start();
  std::size_t run_ready();
  bool wait_idle(Duration timeout);
  bool close(Close mode, Duration timeout);

  [[nodiscard]] DispatcherStats stats() const;
  /// For the same types as stats(), at the same cost.
  [[nodiscard]] std::vector<CallReading> read() const;
  /// For its metrics only.
  [[nodiscard]] Controller<RunId>& controller() const noexcept;

 private:
  class Impl;
  Impl* impl_;  // Owned. A unique_ptr might be null while its last callbacks still use it.
};

}  // namespace reconq::detail::dispatch
