// The owner of the wheel: it files the timers that calls post, and fires them. One thread at a
// time.
//
// A key's word is the truth, and a timer only a reminder: it fires if the word still has its
// deadline. A cancelled or replaced timer thus holds 16 bytes and no key. When such timers pile up,
// a second wheel is filled from a walk over the index and takes over. The same walk recovers timers
// that were dropped for lack of memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "queue/queue_state.hpp"
#include "timer/wheel.hpp"

namespace reconq::detail {

class Timers {
 public:
  struct Turn {
    bool more = false;    ///< Work is left over.
    bool posted = false;  ///< Some call had posted a timer.
  };

  explicit Timers(QueueState& state) noexcept : state_(state) {}

  /// A bounded amount of work. With `in_order`, nothing fires until all timers are filed, which
  /// makes deadline order exact.
  Turn turn(Tick now, bool in_order) noexcept;

  /// Begins the walk that refills the wheel, or begins it again.
  void refill() noexcept;
  [[nodiscard]] bool refilling() const noexcept { return cursor_ != Index::kEnd; }

  [[nodiscard]] std::int64_t size() const noexcept {
    return static_cast<std::int64_t>(wheels_[current_].size());
  }
  [[nodiscard]] Tick next_work() const noexcept { return wheels_[current_].next_work(); }

 private:
  class Host;

  Turn file_posted(Call& call, Host& host) noexcept;
  void refill_some(Call& call, Host& host) noexcept;

  QueueState& state_;
  // The other wheel is empty, except during a refill: then it goes on firing.
  std::array<Wheel, 2> wheels_{};
  std::size_t current_ = 0;
  Index::Cursor cursor_ = Index::kEnd;
  std::int64_t tolerated_size_ = tuning::kGarbageSlack;
};

}  // namespace reconq::detail
