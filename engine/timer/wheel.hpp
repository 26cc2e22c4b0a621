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

namespace reconq::detail {

struct Timer {
  std::uint64_t id;
  Tick deadline;
};

/// What a wheel needs from its owner during one call. None of these may call the wheel.
class WheelHost {
 public:
  static constexpr std::size_t kChunkBytes = 1024;
  static constexpr std::size_t kChunkTimers = kChunkBytes / sizeof(Timer) - 1;

  /// kChunkBytes of memory, or null.
  virtual void* allocate() noexcept = 0;
  virtual void free(void* chunk) noexcept = 0;
  /// At most kChunkTimers timers that are due.
  virtual void fire(std::span<const Timer> timers) noexcept = 0;
  /// The wheel had no memory for this timer, and does not hold it.
  virtual void dropped(const Timer& timer) noexcept = 0;

  WheelHost() = default;
  WheelHost(const WheelHost&) = delete;
  WheelHost& operator=(const WheelHost&) = delete;
  virtual ~WheelHost() = default;
};

class Wheel {
 public:
  /// A deadline that has passed fires on the next advance. It must be below kNever.
  void insert(const Timer& timer, WheelHost& host) noexcept;

  /// Fires the timers due by `target`, in deadline order, then cascades ahead. Stops after about
  /// `budget` timers, and returns whether work is left.
  bool advance(Tick target, std::size_t budget, WheelHost& host) noexcept;

  /// The first tick at which advance has work, or kNever.
  [[nodiscard]] Tick next_work() const noexcept;

  /// Frees every timer, and sets the time.
  void reset(Tick now, WheelHost& host) noexcept;

  [[nodiscard]] Tick now() const noexcept { return now_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  static constexpr unsigned kLevelBits = 6;
  static constexpr unsigned kLevels = kTickBits / kLevelBits;
  static constexpr unsigned kSlots = 2U << kLevelBits;

  struct Chunk {
    Chunk* next;
    std::size_t count;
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
  Tick now_ = 0;
  std::size_t size_ = 0;
};

}  // namespace reconq::detail
