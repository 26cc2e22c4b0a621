// When each run in flight began. Lock-free, and any thread may call it. All accesses are relaxed:
// the time is all that a place holds, and a run's add() happens-before its remove().
//
// Each of the first threads has a place that only it fills, which takes no CAS. Any other run takes
// a free place in the first of three tables that has one near its key's. A run that finds none goes
// unrecorded. The tables are touched only as far as they are needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/mapped_array.hpp"

namespace reconq::detail {

class OpenRuns {
 public:
  /// Returns the run's place, or 0. `key` is any number that differs between runs in flight.
  std::uint32_t add(std::uint32_t thread, std::uint32_t key, Nanos began) noexcept {
    const std::uint32_t own = thread * kLine;
    if (own != 0 && own < kStarts[0] && places_[own].load(std::memory_order_relaxed) == 0) {
      places_[own].store(static_cast<std::uint64_t>(began) + 1, std::memory_order_relaxed);
      return own;
    }
    const std::uint32_t hash = key * 0x9e3779b1U >> 8U;
    for (std::uint32_t table = 0; table < kTables; ++table) {
      if (!is_used(table)) used_.fetch_or(1U << table, std::memory_order_relaxed);
      for (std::uint32_t probe = 0; probe < kProbes; ++probe) {
        const std::uint32_t place = kStarts[table] + ((hash + probe) & (kSizes[table] - 1));
        std::uint64_t free = 0;
        if (places_[place].load(std::memory_order_relaxed) == 0 &&
            places_[place].compare_exchange_strong(free, static_cast<std::uint64_t>(began) + 1,
                                                   std::memory_order_relaxed,
                                                   std::memory_order_relaxed)) {
          return place;
        }
      }
    }
    return 0;
  }

  /// Returns when the run began.
  Nanos remove(std::uint32_t place) noexcept {
    const std::uint64_t seen = places_[place].load(std::memory_order_relaxed);
    places_[place].store(0, std::memory_order_relaxed);
    return static_cast<Nanos>(seen - 1);
  }

  /// Calls `visitor(began)` for each run that is open throughout, and for some that are not.
  template <class Visitor>
  void for_each(Visitor visitor) const {
    std::uint32_t end = kStarts[0];
    for (std::uint32_t table = 0; table < kTables && is_used(table); ++table) end += kSizes[table];
    for (std::uint32_t place = 0; place < end; place += place < kStarts[0] ? kLine : 1) {
      const std::uint64_t seen = places_[place].load(std::memory_order_relaxed);
      if (seen != 0) visitor(static_cast<Nanos>(seen - 1));
    }
  }

 private:
  static constexpr std::uint32_t kLine = kCacheLine / sizeof(std::uint64_t);
  static constexpr std::uint32_t kOwned = 64 * kLine;
  static constexpr std::uint32_t kTables = 3;
  static constexpr std::uint32_t kProbes = 16;
  static constexpr std::array<std::uint32_t, kTables> kSizes{256, 8192, 131'072};
  static constexpr std::array<std::uint32_t, kTables + 1> kStarts{
      kOwned, kOwned + kSizes[0], kOwned + kSizes[0] + kSizes[1],
      kOwned + kSizes[0] + kSizes[1] + kSizes[2]};

  [[nodiscard]] bool is_used(std::uint32_t table) const noexcept {
    return (used_.load(std::memory_order_relaxed) >> table & 1U) != 0;
  }

  Atomic<unsigned> used_{0};  // A bit for each table.
  MappedArray<std::uint64_t, kStarts[kTables]> places_;
};

}  // namespace reconq::detail
