// The dispatcher's workloads: time and resident bytes for each of a million objects. Each checks
// that every call had its outcome and that no content was lost.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <thread>

#include <reconq/dispatcher.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "process_memory.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {

struct CallTotals {
  std::atomic<std::uint64_t> sent{0};
  std::atomic<std::uint64_t> outcomes{0};
};

struct Increment {
  static constexpr std::string_view type = "increment";

  CallTotals* totals;
  std::uint64_t amount = 1;

  Result execute(Context& /*context*/) const {
    totals->sent.fetch_add(amount, std::memory_order_relaxed);
    return Result::done();
  }
  void merge(const Increment& older) { amount += older.amount; }
  void sync(std::uint64_t& object) const { object += amount; }
  [[nodiscard]] bool is_no_op() const { return amount == 0; }
};

template <class Keys>
class DispatcherTrial {
 public:
  void add_each() {
    const auto count = [this](const CallOutcome& /*outcome*/) {
      totals_.outcomes.fetch_add(1, std::memory_order_relaxed);
    };
    for (std::size_t i = 0; i < keys_.size(); ++i)
      dispatcher_.add(keys_[i], Increment{&totals_}, count);
    added_ += keys_.size();
  }

  void sync_each() {
    std::uint64_t shown = 0;
    for (std::size_t i = 0; i < keys_.size(); ++i) shown += dispatcher_.sync_object(keys_[i], 0);
    check_count("content that syncs showed", shown, added_);
  }

  void start() { dispatcher_.start(); }

  void await_outcomes() {
    if (!dispatcher_.wait_idle(std::chrono::minutes(5)))
      throw std::runtime_error("the calls did not finish");
    // Relaxed: wait_idle has ordered them.
    check_count("content sent", totals_.sent.load(std::memory_order_relaxed), added_);
    check_count("outcomes", totals_.outcomes.load(std::memory_order_relaxed), added_);
  }

  void drain() {
    start();
    await_outcomes();
  }

  /// Times `work`, and then reads the memory.
  Measurement measure(const auto& work) {
    const Clock::duration elapsed = timed(work);
    const double bytes = memory_.bytes_per_key();
    Measurement measurement = speed(elapsed, kKeyCount, keys_.digest());
    measurement.figures["bytes_per_key"] = bytes;
    return measurement;
  }

  [[nodiscard]] const MemoryGauge& memory() const noexcept { return memory_; }

 private:
  const Keys keys_{in_order(kKeyCount)};
  const MemoryGauge memory_{kKeyCount};
  CallTotals totals_;
  std::uint64_t added_ = 0;
  Dispatcher<typename Keys::Key, std::uint64_t> dispatcher_;
};

template <class Keys>
Measurement dispatcher_add() {
  DispatcherTrial<Keys> trial;
  Measurement measurement = trial.measure([&] { trial.add_each(); });
  trial.drain();
  return measurement;
}

template <class Keys, void (DispatcherTrial<Keys>::*kStep)()>
Measurement meet_waiting_calls() {
  DispatcherTrial<Keys> trial;
  trial.add_each();
  Measurement measurement = trial.measure([&] { (trial.*kStep)(); });
  trial.drain();
  return measurement;
}

template <class Keys>
Measurement dispatcher_drain() {
  DispatcherTrial<Keys> trial;
  trial.add_each();
  Measurement measurement = trial.measure([&] { trial.drain(); });
  // The queue's memory goes back once it has been quiet.
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const double kept = trial.memory().bytes_per_key();
  measurement.figures["kept_bytes_per_key"] = kept;

  // A new gauge purges the allocator, which the first one then sees.
  const MemoryGauge purge(kKeyCount);
  measurement.figures["purged_bytes_per_key"] = trial.memory().bytes_per_key();
  return measurement;
}

template <class Keys>
Measurement dispatcher_pipeline() {
  DispatcherTrial<Keys> trial;
  trial.start();
  return trial.measure([&] {
    trial.add_each();
    trial.await_outcomes();
  });
}

}  // namespace reconq::bench
