// A hierarchical timing wheel. Plain sequential code.
//
// Level L has slots of 64^L ticks, and enough of them for the current and the next slot of level
// L+1. A slot can therefore be spread over the level below during the whole slot before its own,
// a few timers at a time, so a cascade never makes a timer late.
//
// A slot is a stack of arrays, which makes cascading sequential and lets firing prefetch. The price
// is that a timer cannot be removed: the owner checks each one as it fires.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/ticks.hpp"
#include "timer/timer.hpp"

namespace reconq::detail {

/// The callbacks that a wheel makes to its owner. They may insert timers, but must not otherwise
/// use the wheel.
class WheelHost {
 public:
  static constexpr std::size_t kChunkBytes = 1024;
  static constexpr std::size_t kChunkTimers = (kChunkBytes - 16) / sizeof(Timer);

  /// Receives at most kChunkTimers timers that are due.
  virtual void fire(std::span<const Timer> timers) noexcept = 0;
  /// The wheel had no memory for this timer, and does not hold it.
  virtual void dropped(const Timer& timer) noexcept = 0;

  explicit WheelHost(SlabCache& slab_cache) noexcept : cache(slab_cache) {}
  WheelHost(const WheelHost&) = delete;
  WheelHost& operator=(const WheelHost&) = delete;
  virtual ~WheelHost() = default;

  SlabCache& cache;
};

class Wheel {
 public:
  explicit Wheel(Tick now) noexcept : now_(now) {}

  /// A deadline that has passed fires on the next advance. It must be below kNever.
  void insert(const Timer& timer, WheelHost& host) noexcept;

  /// Fires the timers due by `target`, in deadline order, then cascades ahead. Stops after about
  /// `budget` timers, and returns whether work is left.
  bool advance(Tick target, std::size_t budget, WheelHost& host) noexcept;

  /// The first tick at which advance has work, or kNever.
  [[nodiscard]] Tick next_work() const noexcept;

  /// Like next_work(), but if only a few timers would cascade, returns the first of their
  /// deadlines. That takes longer to compute, and saves a wake-up.
  [[nodiscard]] Tick next_due_work() const noexcept;

  /// Frees about `budget` timers, and returns whether the wheel is empty.
  bool clear(SlabAllocator& slabs, std::size_t budget = SIZE_MAX) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  static constexpr unsigned kLevelBits = 6;
  static constexpr unsigned kLevels = (kTickBits + kLevelBits - 1) / kLevelBits;
  static constexpr unsigned kSlots = 2U << kLevelBits;

  struct Chunk {
    Chunk* next;
    std::uint32_t count;
    Handle block;
    std::array<Timer, WheelHost::kChunkTimers> timers;
  };
  static_assert(sizeof(Chunk) == WheelHost::kChunkBytes);

  struct Level {
    std::array<std::uint64_t, kSlots / 64> occupied{};
    std::array<Chunk*, kSlots> slots{};
  };

  /// The tick at which a level's first occupied slot begins, or kNever.
  [[nodiscard]] Tick first_start(unsigned level) const noexcept;
  /// Fires or cascades one chunk of the slot that begins at `start`. Returns its timer count.
  std::size_t empty_chunk(unsigned level, Tick start, WheelHost& host) noexcept;

  std::array<Level, kLevels> levels_{};
  Tick now_;
  std::size_t size_ = 0;
};

}  // namespace reconq::detail
