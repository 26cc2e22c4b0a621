// One thread's share of the queue's statistics.
//
// Only the owning thread writes; any thread may read. Counters only rise, and a gauge is the
// difference of two sums, so a reader that gets the same sums twice knows that nothing was counted
// in between. The release in raise() pairs with the acquire in add_to(), so a reader that sees a
// count also sees all that came before it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "index/key_state.hpp"

namespace reconq::detail {

enum class Gauge : std::uint8_t { ready, running, delayed, live, kCount };

enum class Event : std::uint8_t {
  queued,
  merged,
  refused,
  retry,
  cancel,
  exception,
  dropped_delay,
  stale_entry,
  superseded,
  timeout,
  unavailable,
  dropped_error,
  kCount,
};

/// Numbers the seven combinations of gauges that a key can count towards. A state change increments
/// one counter, chosen by the key's combination before and after.
class GaugeSet {
 public:
  static constexpr std::size_t kCount = 7;

  /// A debounce counts as a delay.
  [[gnu::always_inline]] static constexpr std::size_t of(KeyState state) noexcept {
    const std::size_t waits = state.delayed() || state.debouncing() ? 1 : 0;
    if (state.running()) return 5 + waits;
    if (state.dirty()) return 3 + waits;
    return state.live() ? 1 + waits : 0;
  }
  static constexpr bool has(std::size_t set, Gauge gauge) noexcept {
    if (gauge == Gauge::live) return set != 0;
    if (gauge == Gauge::delayed) return set != 0 && set % 2 == 0;
    return (set + 1) / 2 == (gauge == Gauge::ready ? 2 : 3);
  }
};

template <class Number>
struct Tally {
  std::array<Number, static_cast<std::size_t>(Event::kCount)> events{};
  std::array<std::array<Number, 8>, GaugeSet::kCount> changes{};
};

/// The sums over all threads.
struct Totals : Tally<std::uint64_t> {
  [[nodiscard]] std::uint64_t entered(Gauge gauge) const noexcept { return crossed(gauge, true); }
  [[nodiscard]] std::uint64_t left(Gauge gauge) const noexcept { return crossed(gauge, false); }
  /// Can be off, even negative, while other calls are in progress.
  [[nodiscard]] std::int64_t operator[](Gauge gauge) const noexcept {
    return static_cast<std::int64_t>(entered(gauge) - left(gauge));
  }
  [[nodiscard]] std::size_t size(Gauge gauge) const noexcept {
    return static_cast<std::size_t>(std::max<std::int64_t>((*this)[gauge], 0));
  }
  [[nodiscard]] std::uint64_t operator[](Event event) const noexcept {
    return events[static_cast<std::size_t>(event)];
  }

 private:
  [[nodiscard]] std::uint64_t crossed(Gauge gauge, bool inwards) const noexcept {
    std::uint64_t sum = 0;
#pragma GCC unroll 7
    for (std::size_t from = 0; from < GaugeSet::kCount; ++from) {
#pragma GCC unroll 7
      for (std::size_t to = 0; to < GaugeSet::kCount; ++to) {
        if (GaugeSet::has(from, gauge) != inwards && GaugeSet::has(to, gauge) == inwards) {
          sum += changes[from][to];
        }
      }
    }
    return sum;
  }
};

class Counters {
 public:
  void count(Event event) noexcept { raise(tally_.events[static_cast<std::size_t>(event)]); }

  [[gnu::always_inline]] void count(KeyState before, KeyState after) noexcept {
    raise(tally_.changes[GaugeSet::of(before)][GaugeSet::of(after)]);
  }

  void add_to(Totals& totals) const noexcept {
    const auto add = [](auto& sums, const auto& mine, std::size_t count) {
      for (std::size_t i = 0; i < count; ++i) sums[i] += mine[i].load(std::memory_order_acquire);
    };
    // Read the later states first, so that a key that advances meanwhile is seen to have arrived.
    for (std::size_t from = GaugeSet::kCount; from-- != 0;) {
      add(totals.changes[from], tally_.changes[from], GaugeSet::kCount);
    }
    add(totals.events, tally_.events, totals.events.size());
  }

 private:
  static void raise(Atomic<std::uint64_t>& counter) noexcept {
    // Relaxed: only this thread writes it.
    counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  Tally<Atomic<std::uint64_t>> tally_;
};

}  // namespace reconq::detail
