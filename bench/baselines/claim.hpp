// The states of a key, and the claim that a baseline's get returns.
#pragma once

#include <cstddef>
#include <cstdint>

namespace reconq::bench {

enum class KeyState : std::uint8_t {
  idle,
  ready,
  running,
  rerun,  ///< Running, and added since the run began.
};

constexpr KeyState after_add(KeyState state) noexcept {
  return state == KeyState::running || state == KeyState::rerun ? KeyState::rerun : KeyState::ready;
}

/// Unlike reconq's, it must be ended once, and does nothing when destroyed.
template <class Queue, class Handle>
struct BaselineClaim {
  Queue* queue;
  Handle handle;

  [[nodiscard]] auto key() const noexcept { return Queue::key_of(handle); }
  void done() const { queue->done(handle); }
};

struct BaselineStats {
  std::size_t tracked_keys = 0;
};

}  // namespace reconq::bench
