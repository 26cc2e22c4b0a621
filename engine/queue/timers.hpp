// Owns the timing wheels: inserts the timers that calls post to their inboxes, and fires them. Only
// one thread at a time may use it.
//
// Each priority has its own wheel, so that many low-priority timers cannot delay a high-priority
// one. A cancelled or replaced timer stays in its wheel, as 12 bytes that keep no key alive. When
// such stale timers pile up, a "refill" walks the index and builds a second set of wheels, which
// replaces the first. A refill also recovers timers that could not be posted.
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

  /// Inserts about `most` posted timers, and fires about as many at each priority. With `in_order`,
  /// nothing fires until all are inserted, so deadline order is exact. Returns whether work is
  /// left.
  bool turn(Tick now, bool in_order, std::size_t most = tuning::kTimersPerTurn) noexcept;

  /// Begins the walk that refills the wheels, or begins it again.
  void refill() noexcept;
  /// Begins a refill if more than `tolerated` timers are certain to be stale.
  void refill_if_stale(std::int64_t tolerated) noexcept;
  [[nodiscard]] bool refilling() const noexcept { return refilling_; }

  /// The first tick at which turn() has work, or kNever.
  [[nodiscard]] Tick next_work() const noexcept;
  /// The earliest Wheel::next_due_work() of all the wheels.
  [[nodiscard]] Tick next_due_work() const noexcept;

 private:
  class Host;
  /// Each is made when it is first needed.
  using Wheels = ByPriority<std::unique_ptr<Wheel>>;

  [[nodiscard]] std::int64_t size() const noexcept;
  [[nodiscard]] std::int64_t most_valid() const noexcept;
  /// Moves posted timers from the inboxes to the wheels. Returns whether more may be waiting.
  bool file_posted(Host& host, std::size_t most) noexcept;
  void refill_some(Host& host, std::size_t most) noexcept;

  QueueState& state_;
  Wheels wheels_;
  Wheels old_wheels_;  // During a refill, these go on firing.
  Tick now_ = 0;       // No wheel has been turned past this.
  bool refilling_ = false;
  // Set while a refill walks the index. After that, it frees the old wheels.
  bool walking_ = false;
  Index::Cursor cursor_ = 0;
  std::int64_t tolerated_size_ = tuning::kGarbageSlack;
};

}  // namespace reconq::detail
