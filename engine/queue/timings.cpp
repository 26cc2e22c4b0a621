#include "queue/timings.hpp"

#include <algorithm>
#include <bit>

#include "base/thread_index.hpp"

namespace reconq::detail {
namespace {

double seconds_of(Nanos time) noexcept {
  return static_cast<double>(std::max<Nanos>(time, 0)) / 1e9;
}

}  // namespace

void Timings::Histogram::count(Nanos time) noexcept {
  const double seconds = seconds_of(time);
  const auto bucket = std::ranges::lower_bound(kTimeBounds, seconds) - kTimeBounds.begin();
  counts_[static_cast<std::size_t>(bucket)].fetch_add(1, std::memory_order_relaxed);
  std::uint64_t seen = seconds_.load(std::memory_order_relaxed);
  // Retries when another thread has added to the sum.
  while (!seconds_.compare_exchange_weak(
      seen, std::bit_cast<std::uint64_t>(std::bit_cast<double>(seen) + seconds),
      std::memory_order_relaxed, std::memory_order_relaxed)) {
  }
}

void Timings::Histogram::add_to(TimeHistogram& total) const noexcept {
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    total.counts[bucket] += counts_[bucket].load(std::memory_order_relaxed);
  }
  total.seconds += std::bit_cast<double>(seconds_.load(std::memory_order_relaxed));
}

Timings::Share& Timings::own_share() noexcept {
  return shares_[this_thread_index.index % shares_.size()];
}

[[gnu::noinline]] void Timings::run_started(KeyId id, Nanos stamp) noexcept {
  const Nanos now = clock_.now();
  own_share().waits.count(now - (stamp - 1));
  open_.add(id, now);
}

[[gnu::noinline]] void Timings::run_ending(KeyId id) noexcept {
  if (const std::optional<Nanos> began = open_.remove(id)) {
    own_share().runs.count(clock_.now() - *began);
  }
}

void Timings::timer_fired(Tick deadline) noexcept {
  lateness_.count(clock_.now() - clock_.scale().start_of(deadline));
}

TimeReading Timings::read() const noexcept {
  TimeReading reading;
  for (const Share& share : shares_) {
    share.waits.add_to(reading.waits);
    share.runs.add_to(reading.runs);
  }
  lateness_.add_to(reading.lateness);
  open_.for_each([&, now = clock_.now()](Nanos began) {
    const double age = seconds_of(now - began);
    reading.unfinished_seconds += age;
    reading.longest_seconds = std::max(reading.longest_seconds, age);
  });
  return reading;
}

}  // namespace reconq::detail
