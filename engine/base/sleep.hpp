// A wait that a stop token ends.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/ticks.hpp"

namespace reconq::detail {

/// Sleeps in real time. Returns false, early, if `stop` fires.
inline bool sleep_unless_stopped(Nanos delay, const std::stop_token& stop) {
  // Anything longer could overflow the clock.
  const std::chrono::nanoseconds span(std::min(delay, kForever / 2));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, span, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace reconq::detail
