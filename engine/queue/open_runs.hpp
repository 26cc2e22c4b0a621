// When each run in flight began. Lock-free, and any thread may call it, but a key's add() must
// happen-before its remove(), and that before its next add().
//
// A run takes a free place near its hash in the first of three tables that has one. A run that
// finds none goes unrecorded. The tables are touched only as far as they are needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/mapped_array.hpp"
#include "index/key_state.hpp"
#include "index/key_store.hpp"

namespace reconq::detail {

class OpenRuns {
 public:
  void add(KeyId id, Nanos began) noexcept {
    for (std::size_t table = 0; table < kTables; ++table) {
      // Relaxed: this key's remove() follows it, and a reader may miss a run that is beginning.
      if ((used_.load(std::memory_order_relaxed) >> table & 1U) == 0) {
        used_.fetch_or(1U << table, std::memory_order_relaxed);
      }
      for (std::size_t probe = 0; probe < kProbes; ++probe) {
        const std::size_t place = place_of(id, table, probe);
        std::uint64_t seen = kFree;
        // Relaxed: the CAS checks it. Acquire: pairs with the release in remove().
        if (state(place).load(std::memory_order_relaxed) != kFree ||
            !state(place).compare_exchange_strong(seen, kTaken, std::memory_order_acquire,
                                                  std::memory_order_relaxed)) {
          continue;
        }
        owner(place).store(id, std::memory_order_relaxed);
        // Release: pairs with the acquire in remove(), which then cannot read an earlier owner.
        state(place).store(kFirstTime + static_cast<std::uint64_t>(began),
                           std::memory_order_release);
        return;
      }
    }
  }

  /// When the run began, unless it is not recorded.
  std::optional<Nanos> remove(KeyId id) noexcept {
    for (std::size_t table = 0; is_used(table); ++table) {
      for (std::size_t probe = 0; probe < kProbes; ++probe) {
        const std::size_t place = place_of(id, table, probe);
        const std::uint64_t seen = state(place).load(std::memory_order_acquire);
        if (seen < kFirstTime || owner(place).load(std::memory_order_relaxed) != id) continue;
        state(place).store(kFree, std::memory_order_release);
        return static_cast<Nanos>(seen - kFirstTime);
      }
    }
    return std::nullopt;
  }

  /// Calls `visitor(began)` for each run that is open throughout, and for some that are not.
  template <class Visitor>
  void for_each(Visitor visitor) const {
    for (std::size_t table = 0; is_used(table); ++table) {
      for (std::size_t place = kStarts[table]; place < kStarts[table + 1]; ++place) {
        // Relaxed: the time is all that is read.
        const std::uint64_t seen = state(place).load(std::memory_order_relaxed);
        if (seen >= kFirstTime) visitor(static_cast<Nanos>(seen - kFirstTime));
      }
    }
  }

 private:
  static constexpr std::uint64_t kFree = 0;
  static constexpr std::uint64_t kTaken = 1;
  static constexpr std::uint64_t kFirstTime = 2;

  static constexpr std::size_t kTables = 3;
  static constexpr std::size_t kProbes = 16;
  static constexpr std::array<std::size_t, kTables> kSizes{256, 8192, 131'072};
  static constexpr std::array<std::size_t, kTables + 1> kStarts{0, kSizes[0], kSizes[0] + kSizes[1],
                                                                kSizes[0] + kSizes[1] + kSizes[2]};

  static std::size_t place_of(KeyId id, std::size_t table, std::size_t probe) noexcept {
    return kStarts[table] + ((hash_of(id) + probe) & (kSizes[table] - 1));
  }

  [[nodiscard]] bool is_used(std::size_t table) const noexcept {
    return table < kTables && (used_.load(std::memory_order_relaxed) >> table & 1U) != 0;
  }
  [[nodiscard]] Atomic<std::uint64_t>& state(std::size_t place) const noexcept {
    return words_[2 * place];
  }
  [[nodiscard]] Atomic<std::uint64_t>& owner(std::size_t place) const noexcept {
    return words_[2 * place + 1];
  }

  Atomic<unsigned> used_{0};  // A bit for each table.
  MappedArray<std::uint64_t, 2 * kStarts[kTables]> words_;
};

}  // namespace reconq::detail
