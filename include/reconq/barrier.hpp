#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <reconq/duration.hpp>

namespace reconq {

namespace detail {
class BarrierState;
class ControllerCore;
}  // namespace detail

/// Each key that a barrier covers counts in one of these.
struct BarrierStatus {
  std::size_t pending = 0;
  std::size_t succeeded = 0;  ///< Its run ended with done() or after().
  std::size_t failed = 0;     ///< Its run ended with retry(), give_up() or an exception.
  std::size_t dropped = 0;    ///< Its run was withdrawn, put off to a delay, or taken by a Claim.

  friend bool operator==(const BarrierStatus&, const BarrierStatus&) = default;
};

/// Follows the keys that were running, ready or debouncing when Controller::barrier was called,
/// until each has had the run that it was then owed. A key that stays ready after
/// Result::unavailable has not had it. Later adds do not hold it up.
///
/// Any thread may call it, outside key code and a custom backoff. Copies share one state, and it
/// may outlive its controller.
class Barrier {
 public:
  // With no move, no barrier is ever empty.
  Barrier(const Barrier&) = default;
  Barrier& operator=(const Barrier&) = default;
  ~Barrier() = default;

  /// Waits until no key is pending. False if `timeout`, in real time, passes first.
  ///
  /// False at once from a reconciler or hook that would wait for itself: its own key is pending, or
  /// a pending key has yet to start and every other worker waits at a barrier.
  [[nodiscard]] bool wait(Duration timeout) const;

  [[nodiscard]] BarrierStatus status() const;

 private:
  friend class detail::ControllerCore;

  explicit Barrier(std::shared_ptr<detail::BarrierState> state) noexcept
      : state_(std::move(state)) {}

  std::shared_ptr<detail::BarrierState> state_;
};

}  // namespace reconq
