// How long the oldest ready key has been ready. Any thread may ask, and that is lock-free.
//
// With measure_times, each record stores when its key became ready. Otherwise an add must not pay
// for reading the clock, so the age is estimated from the key's ticket, which rises over time.
// Housekeeping periodically takes a "mark": the ticket counter and the time. A key was ready no
// later than the first mark past its ticket. Older marks are kept further apart.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/try_lock.hpp"
#include "queue/queue_state.hpp"

namespace reconq::detail {

class ReadyAges {
 public:
  explicit ReadyAges(QueueState& state) noexcept : state_(state) {}

  /// Records that every key that is ready now was already ready at `time`. Does nothing if another
  /// thread is taking a mark.
  void mark(Nanos time) noexcept;
  /// Like mark(), unless the last mark is recent. An event loop needs this, since its housekeeping
  /// is irregular.
  void mark_if_due() noexcept;

  Nanos oldest() noexcept;

 private:
  /// A time, with an id that says what it belongs to. It allows one writer at a time.
  class Stamp {
   public:
    struct Value {
      std::uint64_t id;
      Nanos time;
    };
    void store(Value value) noexcept;
    /// Nothing if it is empty, or being written.
    [[nodiscard]] std::optional<Value> load() const noexcept;

   private:
    Atomic<std::uint64_t> id_{0};
    Atomic<Nanos> time_{0};
  };

  /// The ticket counter, as if it never wrapped.
  [[nodiscard]] std::uint64_t tickets_so_far() const noexcept;
  [[nodiscard]] Nanos ready_by(std::uint32_t ticket, Nanos now) const noexcept;

  /// Level L has the last few marks whose numbers are odd multiples of 2^L.
  static constexpr std::uint32_t kLevels = tuning::pick(20U, 2U);
  static constexpr std::uint32_t kLevelMarks = tuning::pick(8U, 2U);

  QueueState& state_;
  std::array<Stamp, std::size_t{kLevels} * kLevelMarks> marks_;
  Atomic<std::uint64_t> tickets_at_mark_{0};
  TryLock marking_;
  std::uint64_t marks_made_ = 0;
  Atomic<Nanos> next_mark_{0};  // Relaxed: it only spaces the marks.

  /// The oldest entry that the last call found, kept in case the next sample omits its tenant.
  Stamp last_oldest_;
  TryLock writing_last_oldest_;
  Atomic<Index::Cursor> next_tenant_{0};
};

}  // namespace reconq::detail
