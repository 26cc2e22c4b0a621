// Records when each run in flight began. Lock-free, and any thread may call it. All accesses are
// relaxed: a slot holds only the time, and a run's add() happens-before its remove().
//
// Each of the first threads has a slot that only it fills, which needs no CAS. Any other run hashes
// its key into three tables in turn, and takes the first free slot nearby. A run that finds none is
// not recorded. A table's memory is not touched until it is needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/mapped_array.hpp"

namespace reconq::detail {

class OpenRuns {
 public:
  /// Returns a number for remove(), or 0. `key` is any number that differs between runs in flight.
  std::uint8_t add(std::uint32_t thread, std::uint32_t key, Nanos began) noexcept {
    const std::uint64_t value = static_cast<std::uint64_t>(began) + 1;
    if (thread != 0 && thread < kOwners && at(thread, key).load(std::memory_order_relaxed) == 0) {
      at(thread, key).store(value, std::memory_order_relaxed);
      return static_cast<std::uint8_t>(thread);
    }
    return add_to_tables(key, value);
  }

  /// Returns when the run began.
  Nanos remove(std::uint8_t number, std::uint32_t key) noexcept {
    Atomic<std::uint64_t>& place = at(number, key);
    const std::uint64_t seen = place.load(std::memory_order_relaxed);
    place.store(0, std::memory_order_relaxed);
    return static_cast<Nanos>(seen - 1);
  }

  /// Calls `visitor(began)` for each run that is open throughout the call. It may also visit runs
  /// that begin or end meanwhile.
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
  static constexpr std::uint32_t kOwners = 64;
  static constexpr std::uint32_t kOwned = kOwners * kLine;
  static constexpr std::uint32_t kTables = 3;
  static constexpr std::uint32_t kProbes = 16;
  static constexpr std::array<std::uint32_t, kTables> kSizes{256, 8192, 131'072};
  static constexpr std::array<std::uint32_t, kTables + 1> kStarts{
      kOwned, kOwned + kSizes[0], kOwned + kSizes[0] + kSizes[1],
      kOwned + kSizes[0] + kSizes[1] + kSizes[2]};

  /// A `number` below kOwners names a thread's own slot. Any other encodes a table and an offset
  /// from the key's hash.
  [[nodiscard]] Atomic<std::uint64_t>& at(std::uint32_t number, std::uint32_t key) const noexcept {
    if (number < kOwners) [[likely]] {
      return places_[std::size_t{number} * kLine];
    }
    const std::uint32_t table = (number - kOwners) / kProbes;
    const std::uint32_t hash = key * 0x9e3779b1U >> 8U;
    return places_[kStarts[table] + ((hash + number % kProbes) & (kSizes[table] - 1))];
  }

  [[gnu::noinline]] std::uint8_t add_to_tables(std::uint32_t key, std::uint64_t value) noexcept {
    for (std::uint32_t number = kOwners; number < kOwners + kTables * kProbes; ++number) {
      const std::uint32_t table = (number - kOwners) / kProbes;
      if (!is_used(table)) used_.fetch_or(1U << table, std::memory_order_relaxed);
      std::uint64_t free = 0;
      if (at(number, key).load(std::memory_order_relaxed) == 0 &&
          at(number, key)
              .compare_exchange_strong(free, value, std::memory_order_relaxed,
                                       std::memory_order_relaxed)) {
        return static_cast<std::uint8_t>(number);
      }
    }
    return 0;
  }

  [[nodiscard]] bool is_used(std::uint32_t table) const noexcept {
    return (used_.load(std::memory_order_relaxed) >> table & 1U) != 0;
  }

  Atomic<unsigned> used_{0};  // A bit for each table.
  MappedArray<std::uint64_t, kStarts[kTables]> places_;
};

}  // namespace reconq::detail
