// A reminder to look at a key's record at some tick, in 12 bytes. It owns nothing, and goes stale
// when the key's state no longer has that deadline.
#pragma once

#include <cstdint>

#include <reconq/add_options.hpp>

#include "base/atomic_pair.hpp"
#include "base/ticks.hpp"
#include "memory/slab_allocator.hpp"

namespace reconq::detail {

constexpr bool has_timer(Tick deadline) noexcept { return deadline != 0 && deadline != kNever; }

class Timer {
 public:
  enum class Kind : std::uint8_t { deadline, debounce };

  Timer() = default;
  Timer(Handle record, Tick deadline, Kind kind, Priority priority) noexcept
      : record_(record),
        low_(lower_half(deadline)),
        high_(upper_half(deadline) << 3U | static_cast<std::uint32_t>(kind) << 2U |
              static_cast<std::uint32_t>(priority)) {}

  [[nodiscard]] Handle record() const noexcept { return record_; }
  [[nodiscard]] Tick deadline() const noexcept { return join_halves(high_ >> 3U, low_); }
  [[nodiscard]] Kind kind() const noexcept { return static_cast<Kind>(high_ >> 2U & 1U); }
  [[nodiscard]] Priority priority() const noexcept { return static_cast<Priority>(high_ & 3U); }

 private:
  Handle record_;
  std::uint32_t low_;
  std::uint32_t high_;
};

}  // namespace reconq::detail
