// Records Kubernetes Events, which `kubectl describe` shows, as client-go's recorder does.
//
// Any thread may call any function. Recording waits for no request: the recorder sends from a
// thread of its own. It needs RBAC permission to create and patch `events`.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <reconq/duration.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/manual_clock.hpp>

namespace reconq::kube {

struct EventOptions {
  /// Shown as the events' source. If empty, the client's user agent up to its first slash.
  std::string component{};
  /// How long the destructor keeps sending queued events.
  Duration shutdown_timeout = std::chrono::seconds(2);
  /// A clock for tests, which times the rate limits and retries. It must outlive the recorder. Null
  /// means the steady clock.
  ManualClock* clock = nullptr;
};

struct EventStats {
  std::uint64_t recorded = 0;
  /// Requests that succeeded. One may carry several repeats of an event.
  std::uint64_t sent = 0;
  /// Calls that were over their object's rate limit, and so sent nothing.
  std::uint64_t limited = 0;
  /// Events that the server refused, that ran out of retries, or that were discarded to make room
  /// for newer ones.
  std::uint64_t dropped = 0;
};

/// Deduplicates, aggregates and rate-limits events:
///
///  * A repeated event raises the count of the existing Event.
///  * Once an object has had ten different messages with one reason, with no gap of ten minutes,
///    its events with that reason are combined into one.
///  * Each object may send a burst of 25 events of each type, and then one every five minutes.
///  * The recorder remembers the 4,096 latest events, sent or not.
class EventRecorder {
 public:
  explicit EventRecorder(const Client& client, const EventOptions& options = {});
  EventRecorder(const EventRecorder&) = delete;
  EventRecorder& operator=(const EventRecorder&) = delete;
  ~EventRecorder();

  /// Record a Normal or a Warning event about `object`. `reason` is one word in CamelCase. A
  /// message is cut to 1,024 bytes. Each throws std::invalid_argument if the object lacks its kind
  /// or name.
  void normal(const Object& object, std::string_view reason, std::string_view message);
  void warning(const Object& object, std::string_view reason, std::string_view message);

  /// Waits until nothing is left to send. Returns false if `timeout`, in real time, passes first.
  bool flush(Duration timeout);

  [[nodiscard]] EventStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::kube
