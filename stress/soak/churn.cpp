#include "churn.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <iostream>
#include <limits>
#include <optional>
#include <stop_token>
#include <string>

#include <reconq/queue.hpp>

#include "common.hpp"
#include "hand.hpp"
#include "life_cycles.hpp"
#include "memory_log.hpp"
#include "spelling.hpp"

namespace reconq::stress::soak {
namespace {

constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t kHeldKey = kNoLimit;
constexpr std::uint64_t kSamplesPerPeriod = 32;

template <class Key>
class Churn {
 public:
  explicit Churn(const Plan& plan)
      : plan_(plan),
        lives_(plan),
        memory_(plan),
        queue_(
            {.backoff = Backoff::exponential(kFirstBackoff, std::chrono::seconds(1)),
             .on_thread_start = [this](ThreadRole, std::size_t) { memory_.watch_this_thread(); }}) {
  }

  void run() {
    Spelling<Key> spell;
    queue_.add(spell(kHeldKey));
    std::optional<Claim<Key>> held = queue_.try_get();
    if (!held) fail("the first key does not start");

    while (shift_ < plan_.window_shifts()) work_shift();
    total_.operations = 0;
    for (std::size_t period = 0; period < MemoryLog::kPeriods; ++period) {
      if (period == MemoryLog::kWarmPeriods) memory_.after_warm_up(born());
      churn_for(period);
    }
    const std::uint64_t operations = total_.operations;
    memory_.after_churn(born());

    limit_ = born();
    for (std::uint64_t left = plan_.window_shifts() + kLag; left != 0; --left) work_shift();
    const Stats stats = queue_.stats();
    if (stats.ready != 0 || stats.delayed != 0) fail("keys are left after the drain");
    memory_.after_drain();

    if (Spelling<Key>::number_of(held->key()) != kHeldKey) fail("the held claim's key changed");
    held->done();
    if (queue_.stats().tracked_keys != 0) fail("the held key outlives its claim");
    std::cout << "reconq-soak: passed " << operations << " operations on at least " << fewest_live_
              << " live " << Spelling<Key>::kName << " keys, with " << born() << " keys, "
              << total_.runs << " runs, " << stats.retries << " retries, " << stats.cancelled
              << " cancels and " << threads_ << " threads in all\n";
  }

 private:
  [[nodiscard]] std::uint64_t born() const { return std::min(shift_ * plan_.shift_keys(), limit_); }

  void churn_for(std::size_t period) {
    const std::uint64_t length = plan_.operations / MemoryLog::kPeriods + 1;
    std::uint64_t next_sample = 0;
    do {
      work_shift();
      fewest_live_ = std::min<std::uint64_t>(fewest_live_, queue_.stats().tracked_keys);
      if (total_.operations < next_sample) continue;
      memory_.sample(period);
      next_sample = total_.operations + length / kSamplesPerPeriod;
    } while (total_.operations < (period + 1) * length);
    if (fewest_live_ < plan_.live_keys) fail("live keys fell to " + std::to_string(fewest_live_));
    memory_.print(period, total_.operations, queue_.stats().tracked_keys);
  }

  void work_shift() {
    const std::uint64_t first = shift_ * plan_.shift_keys();
    const std::uint64_t last = first + plan_.shift_keys();
    const std::uint64_t middle = first + plan_.shift_keys() / 2;
    const std::stop_source stop;
    const std::stop_token token = stop.get_token();
    std::array consumers{start([&](Hand<Key>& hand) { return hand.consume_singly(token); }),
                         start([&](Hand<Key>& hand) { return hand.consume_in_batches(token); })};
    std::array producers{
        start([&](Hand<Key>& hand) { return hand.produce(first, middle, limit_); }),
        start([&](Hand<Key>& hand) { return hand.produce(middle, last, limit_); })};
    for (auto& producer : producers) join(producer);
    if (shift_ >= kLag) lives_.await(shift_ - kLag);
    stop.request_stop();
    for (auto& consumer : consumers) join(consumer);
    ++shift_;
    check_stats();
  }

  std::future<Tally> start(auto work) {
    ++threads_;
    return std::async(std::launch::async, [this, work] {
      Hand<Key> hand(plan_, queue_, lives_, shift_);
      return work(hand);
    });
  }

  void join(std::future<Tally>& thread) {
    if (thread.wait_for(kWatchdog) != std::future_status::ready) fail("a call hangs");
    const Tally tally = thread.get();
    total_.operations += tally.operations;
    total_.runs += tally.runs;
  }

  // Between shifts only timers fire, which changes none of these counts.
  void check_stats() const {
    const std::uint64_t passed = shift_ * plan_.shift_keys();
    const std::uint64_t retired = std::min(passed - std::min(passed, plan_.window()), limit_);
    const std::uint64_t kept = born() - retired + 1;
    const Stats stats = queue_.stats();
    if (stats.tracked_keys < kept || stats.tracked_keys > kept + lives_.backlog()) {
      fail("the queue counts " + std::to_string(stats.tracked_keys) +
           " live keys, and should have " + std::to_string(kept) + " with a backlog of " +
           std::to_string(lives_.backlog()));
    }
    if (stats.running != 1 || stats.runs != total_.runs + 1) fail("the queue miscounts its runs");
  }

  const Plan plan_;
  LifeCycles lives_;
  MemoryLog memory_;  // After lives_, whose ring is part of the start.
  Queue<Key> queue_;
  std::uint64_t shift_ = 0;
  std::uint64_t limit_ = kNoLimit;  // No key from this number on is born.
  std::uint64_t fewest_live_ = kNoLimit;
  std::uint64_t threads_ = 0;
  Tally total_;
};

}  // namespace

void soak_integers(const Plan& plan) { Churn<std::uint64_t>(plan).run(); }
void soak_strings(const Plan& plan) { Churn<std::string>(plan).run(); }

}  // namespace reconq::stress::soak
