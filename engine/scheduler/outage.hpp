// Holds a queue to one run at a time while its backend is down. Such a run is a probe.
//
// `next_probe_` is when the next probe may start. It is kForever while one is in flight, and when
// there is no outage. Gets take a lock, and the get that starts a probe sets it to kForever. The
// thread that ends the probe is then the only writer of the other fields, until it sets the time
// again or ends the outage. The run that begins an outage is likewise the only writer, once it has
// set the scheduler's mode. So the end of a run takes no lock. The time and the mode are seq_cst,
// as EventCount requires.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <mutex>

#include "base/bell.hpp"
#include "base/by_priority.hpp"
#include "base/clock.hpp"
#include "base/try_lock.hpp"
#include "scheduler/start.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail {

class Outage {
 public:
  Outage(const Backoff& backoff, const Clock& clock, EventCount& consumers, Alarm& alarm)
      : backoff_(backoff), clock_(clock), consumers_(consumers), alarm_(alarm) {}

  /// If it is time for a probe, starts one with `take(priorities_to_pass_over)`.
  Take probe(Change& change, auto take) noexcept {
    for (unsigned turn = 0; !lock_.try_lock(); ++turn) seam::relax(turn);
    const std::lock_guard lock(lock_, std::adopt_lock);
    const Nanos due = next_probe_.load(std::memory_order_seq_cst);
    if (due == kForever) return Take::nothing;
    // The alarm comes first, since a ManualClock may look at it just once.
    if (clock_.now() < due) alarm_.set(due);
    const Nanos now = clock_.now();
    if (now < due) return Take::nothing;

    // Priorities take turns. Otherwise one key that always reports unavailable could be every
    // probe.
    Take result = take(tried_);
    if (result == Take::nothing && !tried_.empty()) {
      result = take(PrioritySet());
      if (result == Take::started) tried_ = {};
    }
    if (result != Take::started) return result;
    tried_ = tried_.with(change.before.run_priority());
    began_ = now;
    next_probe_.store(kForever, std::memory_order_seq_cst);
    return result;
  }

  /// For the run that begins an outage. `floor` is the least time until the first probe. What a
  /// custom backoff throws goes to `error`.
  void begin(Nanos floor, std::exception_ptr& error) noexcept {
    count_.fetch_add(1, std::memory_order_seq_cst);
    failures_ = 0;
    tried_ = {};
    began_ = clock_.now();
    lone_failures_.store(0, std::memory_order_relaxed);
    for (Atomic<Handle>& key : lone_keys_) key.store(0, std::memory_order_relaxed);
    go_on(floor, error);
  }

  /// Schedules the next probe, after one found the backend still down. The arguments are as for
  /// begin().
  void go_on(Nanos floor, std::exception_ptr& error) noexcept {
    const Nanos now = clock_.now();
    failures_ = std::min(failures_ + 1, max_failures);
    const Nanos due = std::max(saturating_add(began_, backoff_.delay(failures_, now, &error)),
                               saturating_add(now, std::max<Nanos>(floor, 0)));
    next_probe_.store(std::min(due, kForever - 1), std::memory_order_seq_cst);
    consumers_.notify();  // The woken consumer's get sets the alarm.
  }

  /// The number of outages so far. Each is counted after the mode is set, and before its first
  /// probe.
  [[nodiscard]] std::uint32_t count() const noexcept {
    return count_.load(std::memory_order_seq_cst);
  }

  /// Lets the next probe start now, unless one is in flight.
  void hurry() noexcept {
    Nanos due = next_probe_.load(std::memory_order_seq_cst);
    if (due != kForever && next_probe_.compare_exchange_strong(due, 0, std::memory_order_seq_cst,
                                                               std::memory_order_seq_cst)) {
      consumers_.notify();
    }
  }

  /// Call when a key still reports unavailable after another key has ended the outage. Returns true
  /// for the first few such keys, which back off on their own. More mean that the backend is down
  /// again.
  bool may_wait_alone(Handle key) noexcept {
    return std::ranges::any_of(lone_keys_, [key](Atomic<Handle>& place) {
      Handle seen = 0;  // Relaxed: it publishes nothing.
      return place.compare_exchange_strong(seen, key, std::memory_order_relaxed,
                                           std::memory_order_relaxed) ||
             seen == key;
    });
  }
  /// The delay for a key that may_wait_alone().
  Nanos lone_delay(std::exception_ptr& error) noexcept {
    // Relaxed, and not an atomic increment: a lost count only shortens a delay.
    const std::uint32_t failures =
        std::min(lone_failures_.load(std::memory_order_relaxed) + 1, max_failures);
    lone_failures_.store(failures, std::memory_order_relaxed);
    return backoff_.delay(failures, clock_.now(), &error);
  }

 private:
  Limiter backoff_;
  const Clock& clock_;
  EventCount& consumers_;
  Alarm& alarm_;
  TryLock lock_;
  Atomic<Nanos> next_probe_{kForever};
  Atomic<std::uint32_t> count_{0};
  Atomic<std::uint32_t> lone_failures_{0};
  std::array<Atomic<Handle>, 8> lone_keys_{};

  Nanos began_ = 0;  // When the last probe began or, before the first, the outage.
  std::uint32_t failures_ = 0;
  PrioritySet tried_;
};

}  // namespace reconq::detail
