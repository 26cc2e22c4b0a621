// A queue's time: the steady clock, or a ManualClock. Reading it is lock-free.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include <reconq/manual_clock.hpp>

#include "base/fast_clock.hpp"
#include "base/seam.hpp"
#include "base/ticks.hpp"

namespace reconq::detail {

/// What a ManualClock holds. Its queues share it, so either may outlive the other.
class ManualTime {
 public:
  class Follower {
   public:
    /// Called after each advance, by one thread at a time.
    virtual void catch_up() noexcept = 0;

    Follower() = default;
    Follower(const Follower&) = delete;
    Follower& operator=(const Follower&) = delete;
    virtual ~Follower() = default;
  };

  [[nodiscard]] Nanos now() const noexcept {
    // seq_cst: a call reads the new time, or was pinned when the followers began to catch up.
    return now_.load(std::memory_order_seq_cst);
  }

  void advance(Nanos step);
  void attach(Follower& follower);
  /// Waits for an advance in progress.
  void detach(Follower& follower) noexcept;

 private:
  Atomic<Nanos> now_{0};
  std::mutex mutex_;
  std::vector<Follower*> followers_;
};

class Clock {
 public:
  Clock(const ManualClock* manual, Nanos tick) noexcept
      : manual_(manual == nullptr ? nullptr : manual->time_), scale_(now(), tick) {}

  [[nodiscard]] Nanos now() const noexcept { return manual_ ? manual_->now() : seam::now(); }
  /// A cheaper, approximate now(). Use it for measurements, and not for deadlines.
  [[nodiscard, gnu::always_inline]] Nanos now(FastClock& fast) const noexcept {
    return manual_ ? manual_->now() : fast.now(seam::cycles(), seam::now);
  }
  [[nodiscard]] Nanos coarse_now() const noexcept {
    return manual_ ? manual_->now() : seam::coarse_now();
  }
  [[nodiscard]] const TickScale& scale() const noexcept { return scale_; }
  /// Null for the steady clock.
  [[nodiscard]] ManualTime* manual() const noexcept { return manual_.get(); }

 private:
  std::shared_ptr<ManualTime> manual_;
  TickScale scale_;
};

/// The steady clock's reading once `timeout` has passed.
inline Nanos real_deadline(Duration timeout) noexcept {
  const Nanos wait = timeout.nanoseconds().count();
  return wait == kForever ? kForever : saturating_add(seam::now(), std::max<Nanos>(wait, 0));
}

}  // namespace reconq::detail
