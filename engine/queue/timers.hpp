// The owner of the wheels: it files the timers that calls post, and fires them. One thread at a
// time.
//
// Each priority has a wheel of its own, so that a crowd of low timers makes no high one late. A
// cancelled or replaced timer stays in its wheel, as 12 bytes that hold no key. When such timers
// pile up, a second set of wheels is filled from a walk over the index and takes over. The same
// walk recovers timers that were not posted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "queue/queue_state.hpp"
#include "timer/wheel.hpp"

namespace reconq::detail {

class Timers {
 public:
  explicit Timers(QueueState& state) noexcept : state_(state) {}

  /// Files, and fires at each priority, about `most` timers. With `in_order`, nothing fires until
  /// all timers are filed, which makes deadline order exact. Returns whether work is left over.
  bool turn(Tick now, bool in_order, std::size_t most = tuning::kTimersPerTurn) noexcept;

  /// Begins the walk that refills the wheels, or begins it again.
  void refill() noexcept;
  /// Does so if more timers than `tolerated` must be stale.
  void refill_if_stale(std::int64_t tolerated) noexcept;
  [[nodiscard]] bool refilling() const noexcept { return refilling_; }

  /// The first tick at which turn() has work, or kNever.
  [[nodiscard]] Tick next_work() const noexcept;
  /// As Wheel::next_due_work.
  [[nodiscard]] Tick next_due_work() const noexcept;

 private:
  class Host;
  /// Each is made when it is first needed.
  using Wheels = ByPriority<std::unique_ptr<Wheel>>;

  [[nodiscard]] std::int64_t size() const noexcept;
  [[nodiscard]] std::int64_t most_valid() const noexcept;
  /// Returns whether more may be waiting.
  bool file_posted(Host& host, std::size_t most) noexcept;
  void refill_some(Host& host, std::size_t most) noexcept;

  QueueState& state_;
  Wheels wheels_;
  Wheels old_wheels_;  // During a refill, these go on firing.
  Tick now_ = 0;       // No wheel has been turned past this.
  bool refilling_ = false;
  bool walking_ = false;  // The first part of a refill. The second frees the old wheels.
  Index::Cursor cursor_ = 0;
  std::int64_t tolerated_size_ = tuning::kGarbageSlack;
};

}  // namespace reconq::detail
