#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <reconq/add_options.hpp>

namespace reconq {

/// A key can be in several phases at once. `inspect` reports the first in this list.
enum class KeyPhase : std::uint8_t {
  running,
  ready,
  debouncing,   ///< It runs once it has had no add for Debounce::quiet.
  backing_off,  ///< A retry waits for its backoff.
  delayed,
  failed,  ///< Only a failure count is left, and no run is scheduled.
};

/// The state of a live key at one moment, as Queue::inspect reports it.
struct KeyInfo {
  KeyPhase state = KeyPhase::ready;
  /// It is running, and will be ready again as soon as that run ends.
  bool run_again = false;
  /// When its delay, backoff or debounce ends, whichever is first, on the queue's clock.
  /// time_point::max() if that is never.
  std::optional<std::chrono::steady_clock::time_point> due{};
  std::uint32_t failures = 0;
  /// The key's own priority. A run that only a resync asked for waits at low priority regardless.
  Priority priority = Priority::normal;
  std::string tenant{};
  /// The AddOptions::reasons that its next run will get.
  std::uint16_t reasons = 0;
  /// From Result::because, or an exception's what(). A success clears it, as does `forget`.
  std::string last_error{};
};

}  // namespace reconq
