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

/// Each key that a barrier covers is counted in exactly one of these fields.
struct BarrierStatus {
  std::size_t pending = 0;
  std::size_t succeeded = 0;  ///< Its run ended with done() or after().
  std::size_t failed = 0;     ///< Its run ended with retry(), give_up() or an exception.
  /// Its run was cancelled, dropped by shutdown, postponed to a delay, or taken by Queue::get.
  std::size_t dropped = 0;

  friend bool operator==(const BarrierStatus&, const BarrierStatus&) = default;
};

/// Lets you wait for the work that a controller had when Controller::barrier was called. It covers
/// the keys that were then running, ready or debouncing, until each has finished the run that was
/// outstanding. A run that ends with Result::unavailable does not count. Later adds do not extend
/// the wait.
///
/// Any thread may call it, except from a custom backoff or a key's hash, equality, copy or
/// destructor. Copies share one state, and it may outlive its controller.
class Barrier {
 public:
  // There are no move operations, so a Barrier is never empty.
  Barrier(const Barrier&) = default;
  Barrier& operator=(const Barrier&) = default;
  ~Barrier() = default;

  /// Waits until no key is pending. Returns false if `timeout`, in real time, passes first.
  ///
  /// In a reconciler or hook, it returns false at once if waiting would deadlock: the caller's own
  /// key is pending, or a pending key has yet to start and every other worker waits at a barrier.
  [[nodiscard]] bool wait(Duration timeout) const;

  [[nodiscard]] BarrierStatus status() const;

 private:
  friend class detail::ControllerCore;

  explicit Barrier(std::shared_ptr<detail::BarrierState> state) noexcept
      : state_(std::move(state)) {}

  std::shared_ptr<detail::BarrierState> state_;
};

}  // namespace reconq
