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

/// Ranks a type of call. Of an object's ranked calls, a new one is skipped if the one before it has
/// a higher value, and otherwise makes that one needless.
struct Relevance {
  Relevance(std::string_view type_name, int type_value) : type(type_name), value(type_value) {}

  std::string type;
  int value;
};

struct DispatcherOptions {
  /// Names the worker threads, and the source of log records.
  std::string name{};
  /// Up to 4,096. A blocking call has one to itself, and an async call only until it is sent.
  std::size_t workers = 1;
  /// The most calls that execute at once, blocking and async together.
  std::size_t max_in_flight = 1024;
  /// By the name of a call's type, each once. A type that is not here never replaces or skips
  /// another type, nor is it replaced or skipped by one.
  std::vector<Relevance> relevance{};
  /// How often a call that fails is executed again.
  std::uint32_t max_retries = 0;
  /// By the failures of an object in a row, over all its calls. Unused if max_retries is 0.
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(5), std::chrono::seconds(1000));
  /// An attempt's stop token fires once it has lasted this long. By default, never.
  Duration timeout = std::chrono::nanoseconds::max();
  /// Null means the steady clock.
  ManualClock* clock = nullptr;
  /// Bounds the objects that have a call. Past it, a call for another gets Admission::full.
  std::size_t max_objects = std::numeric_limits<std::size_t>::max();
  /// As in QueueOptions, for the queue of objects.
  bool measure_times = false;
};

enum class Close : std::uint8_t {
  drain,   ///< Executes every accepted call, with its retries. Cancels at the timeout.
  cancel,  ///< Ends the calls that wait, and fires the stop tokens of those that execute.
};

}  // namespace reconq
