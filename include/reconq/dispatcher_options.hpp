#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/backoff.hpp>
#include <reconq/duration.hpp>
#include <reconq/manual_clock.hpp>

namespace reconq {

/// Ranks a type of call. Among one object's ranked calls, a new call is skipped if the previous one
/// has a higher value. Otherwise the new call replaces it.
struct Relevance {
  Relevance(std::string_view type_name, int type_value) : type(type_name), value(type_value) {}

  std::string type;
  int value;
};

struct DispatcherOptions {
  /// Names the worker threads, and the source of log records.
  std::string name{};
  /// From 1 to 4,096. A blocking call occupies a worker throughout, and an async call only until
  /// its execute returns.
  std::size_t workers = 1;
  /// The most calls that execute at once, blocking and async together. At least 1.
  std::size_t max_in_flight = 1024;
  /// The relevance table, which ranks call types by name. Each name may appear once. A type that is
  /// not here never replaces or skips another type, nor is it replaced or skipped by one.
  std::vector<Relevance> relevance{};
  /// How many times each call is retried after a failure.
  std::uint32_t max_retries = 0;
  /// The wait after a failure: by default 5 ms, doubling to 1,000 s. It depends on the object's
  /// consecutive failures over all its calls, so adding a call does not reset it. Unused if
  /// max_retries is 0.
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(5), std::chrono::seconds(1000));
  /// An attempt's stop token fires once it has lasted this long. The attempt's result still counts.
  /// It must be positive. By default there is no timeout.
  Duration timeout = std::chrono::nanoseconds::max();
  /// A clock for tests, to use with run_ready() in place of start(). Null means the steady clock.
  ManualClock* clock = nullptr;
  /// The most objects that may have calls, at least 1. At the limit, a call for any other object
  /// gets Admission::full. By default there is no limit.
  std::size_t max_objects = std::numeric_limits<std::size_t>::max();
  /// Sets QueueOptions::measure_times on the dispatcher's internal queue of objects.
  bool measure_times = false;
};

/// What Dispatcher::close does with the calls that it has accepted.
enum class Close : std::uint8_t {
  drain,   ///< Executes every accepted call, with its retries. Cancels at the timeout.
  cancel,  ///< Ends the calls that wait, and fires the stop tokens of those that execute.
};

}  // namespace reconq
