// One thread's share of the queue's statistics.
//
// Only the owner writes; anyone may read. Every counter only rises, and a gauge is the difference
// of two, so a reader that gets the same sums twice knows that nothing was counted in between. The
// release in raise() pairs with the acquire in add_to(): who sees a count sees all that came before
// it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "index/key_plan.hpp"
#include "index/key_state.hpp"

namespace reconq::detail {

enum class Gauge : std::uint8_t { ready, running, delayed, live, stale, kCount };

enum class Event : std::uint8_t {
  queued,
  merged,
  refused,
  retry,
  cancel,
  exception,
  dropped_delay,
  promotion,
  superseded,
  timeout,
  kCount,
};

/// The changes that most keys go through. One counter stands for all that such a change moves.
enum class Step : std::uint8_t {
  ended,    ///< From running to idle.
  started,  ///< From ready to running.
  added,    ///< From idle to ready, by an add that counts as queued.
  armed,    ///< From idle to delayed, likewise.
  kCount,
};

template <class Number>
struct Tally {
  std::array<Number, static_cast<std::size_t>(Gauge::kCount)> rises{};
  std::array<Number, static_cast<std::size_t>(Gauge::kCount)> falls{};
  std::array<Number, static_cast<std::size_t>(Event::kCount)> events{};
};

/// The sums over all threads.
struct Totals : Tally<std::uint64_t> {
  [[nodiscard]] std::uint64_t entered(Gauge gauge) const noexcept {
    return rises[static_cast<std::size_t>(gauge)];
  }
  [[nodiscard]] std::uint64_t left(Gauge gauge) const noexcept {
    return falls[static_cast<std::size_t>(gauge)];
  }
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
};

class Counters {
 public:
  /// Returns this thread's new count.
  std::uint64_t count(Event event) noexcept {
    return raise(tally_.events[static_cast<std::size_t>(event)]);
  }

  void count(Step step) noexcept { raise(steps_[static_cast<std::size_t>(step)]); }

  [[gnu::always_inline]] void count(KeyState before, KeyState after) noexcept {
    track(Gauge::ready, before.ready(), after.ready());
    track(Gauge::running, before.running(), after.running());
    track(Gauge::delayed, before.delayed(), after.delayed());
    track(Gauge::live, before.live(), after.live());
    track(Gauge::stale, before.stale(), after.stale());
  }

  [[gnu::always_inline]] void count(const KeyPlan& before, const KeyPlan& after) noexcept {
    count(before.summary(), after.summary());
    const unsigned stale = after.stale_entries();
    for (unsigned counted = before.stale_entries(); counted != stale;) {
      track(Gauge::stale, counted > stale, counted < stale);
      counted = counted < stale ? counted + 1 : counted - 1;
    }
  }

  void add_to(Totals& totals) const noexcept {
    const auto add = [](auto& sums, const auto& mine) {
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] += mine[i].load(std::memory_order_acquire);
    };
    std::array<std::uint64_t, static_cast<std::size_t>(Step::kCount)> steps{};
    add(totals.falls, tally_.falls);
    add(steps, steps_);
    add(totals.rises, tally_.rises);
    add(totals.events, tally_.events);

    const auto at = [](auto& numbers, auto name) -> auto& {
      return numbers[static_cast<std::size_t>(name)];
    };
    const std::uint64_t admitted = at(steps, Step::added) + at(steps, Step::armed);
    at(totals.events, Event::queued) += admitted;
    at(totals.rises, Gauge::live) += admitted;
    at(totals.rises, Gauge::delayed) += at(steps, Step::armed);
    at(totals.rises, Gauge::ready) += at(steps, Step::added);
    at(totals.falls, Gauge::ready) += at(steps, Step::started);
    at(totals.rises, Gauge::running) += at(steps, Step::started);
    at(totals.falls, Gauge::running) += at(steps, Step::ended);
    at(totals.falls, Gauge::live) += at(steps, Step::ended);
  }

 private:
  static std::uint64_t raise(Atomic<std::uint64_t>& counter) noexcept {
    // Relaxed: only this thread writes it.
    const std::uint64_t next = counter.load(std::memory_order_relaxed) + 1;
    counter.store(next, std::memory_order_release);
    return next;
  }

  [[gnu::always_inline]] void track(Gauge gauge, bool before, bool after) noexcept {
    if (before != after)
      raise((after ? tally_.rises : tally_.falls)[static_cast<std::size_t>(gauge)]);
  }

  std::array<Atomic<std::uint64_t>, static_cast<std::size_t>(Step::kCount)> steps_{};
  Tally<Atomic<std::uint64_t>> tally_;
};

}  // namespace reconq::detail
