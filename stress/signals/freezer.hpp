// Freezes a thread of this process at whatever instruction a signal finds it.
//
// Each thread keeps track of its place, and the handler blocks only in the place that is asked for.
// The allocator is a place of its own: the calls do use it, and its locks are outside their claim.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace reconq::stress::signals {

enum class Place : std::uint8_t {
  outside,
  inside,  ///< In the call under test.
  asleep,  ///< In a futex wait of that call, or woken and not yet back from it.
  allocator,
};

/// Puts this thread in `place`, and returns where it was.
Place move_to(Place place) noexcept;

/// This thread is in a place for as long as one lives.
class Visit {
 public:
  explicit Visit(Place place) noexcept : before_(move_to(place)) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { move_to(before_); }

 private:
  Place before_;
};

/// Signals `thread`, and returns its place. If that is `wanted`, it is frozen until thaw(). One
/// that has not moved since it was last frozen counts as outside. One caller at a time.
Place freeze_if_in(Place wanted, pthread_t thread);
void thaw();

}  // namespace reconq::stress::signals
