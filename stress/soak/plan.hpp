// What a soak does. Keys are numbered in the order of their birth, and a window of them is live.
// Work goes in shifts, each with threads of its own: a shift bears the next keys, and retires as
// many of the oldest. In between, a key is parked: it is live, and owed no run for hours.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "common.hpp"

namespace reconq::stress::soak {

/// A shift ends once the runs owed by the shift this many before it are over. That bounds the
/// backlog, however slow a thread is.
inline constexpr std::uint64_t kLag = 3;
inline constexpr std::chrono::milliseconds kFirstBackoff{1};

struct Plan {
  /// Whether some keys have priorities and tenants. With those, no get takes the plain path.
  bool labelled = false;
  std::uint64_t live_keys = 0;
  std::uint64_t operations = 0;
  std::uint64_t seed = 0;

  [[nodiscard]] std::uint64_t shift_keys() const {
    return std::min<std::uint64_t>(live_keys / 16, 16384);
  }
  [[nodiscard]] std::uint64_t window_shifts() const {
    return (live_keys + shift_keys() - 1) / shift_keys();
  }
  [[nodiscard]] std::uint64_t window() const { return window_shifts() * shift_keys(); }
};

enum class Birth : std::uint8_t {
  parked,   ///< By a long delay.
  added,    ///< Its run parks it with a long delay.
  delayed,  ///< The same, after a short delay.
  failed,   ///< It runs after a backoff, and only its failure count keeps it live.
};

enum class Death : std::uint8_t {
  cancelled,
  hastened,  ///< A short delay brings it forward.
  retried,   ///< The same, and its first two runs fail.
  replaced,  ///< An add drops its delay.
  repeated,  ///< The same, and it is added again during its first run.
  raced,     ///< It is added and at once cancelled, so it may run once.
};

/// A key's life follows from its number, so that no thread has to store it.
class Fate {
 public:
  Fate(const Plan& plan, std::uint64_t number) : dice_(Random(plan.seed << 40U ^ number).next()) {}

  [[nodiscard]] Birth birth() const {
    const std::uint64_t roll = bits(0, 4);
    if (roll < 11) return Birth::parked;
    if (roll < 13) return Birth::added;
    return roll < 15 ? Birth::delayed : Birth::failed;
  }

  [[nodiscard]] Death death() const {
    const std::uint64_t roll = bits(4, 4);
    if (roll < 8) return Death::cancelled;
    if (roll < 11) return Death::hastened;
    if (roll < 12) return Death::retried;
    if (roll < 13) return Death::replaced;
    return roll < 14 ? Death::repeated : Death::raced;
  }

  [[nodiscard]] std::chrono::microseconds short_delay() const {
    return std::chrono::microseconds(1 + bits(8, 12));
  }
  [[nodiscard]] std::chrono::seconds long_delay() const {
    return std::chrono::hours(12) + std::chrono::seconds(bits(20, 16));
  }

  [[nodiscard]] bool has_tenant() const { return bits(36, 4) == 0; }
  [[nodiscard]] bool starts_low() const { return bits(40, 4) == 0; }
  [[nodiscard]] bool ends_high() const { return bits(44, 4) == 0; }

 private:
  [[nodiscard]] std::uint64_t bits(unsigned first, unsigned count) const {
    return dice_ >> first & ((std::uint64_t{1} << count) - 1);
  }

  std::uint64_t dice_;
};

}  // namespace reconq::stress::soak
