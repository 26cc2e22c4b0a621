// What the workloads with several threads share.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <latch>
#include <thread>
#include <vector>

#include "checks.hpp"
#include "timing.hpp"

namespace reconq::bench {

/// The cores that this process may run on, as nproc and Go count them.
inline std::size_t usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::thread::hardware_concurrency();
  }
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

/// Times `produce(0)` to `produce(threads - 1)`, each on a thread of its own, and then `settle()`.
/// Starting the threads is not timed.
Clock::duration timed_producers(std::size_t threads, const auto& produce, const auto& settle) {
  std::latch start(1);
  std::vector<std::thread> producers;
  producers.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    producers.emplace_back([&, thread] {
      start.wait();
      produce(thread);
    });
  }
  return timed([&] {
    start.count_down();
    for (std::thread& producer : producers) producer.join();
    settle();
  });
}

/// A tally for each worker, so that counting shares no cache line. Workers end with their
/// pool, so no thread ever meets two of these.
class WorkerTallies {
 public:
  explicit WorkerTallies(std::size_t workers) : slots_(workers) {}

  Tally& mine() {
    thread_local Tally* tally = nullptr;
    if (tally == nullptr) tally = &slots_.at(taken_.fetch_add(1)).tally;
    return *tally;
  }

  [[nodiscard]] Tally total() const noexcept {
    Tally total;
    for (const Slot& slot : slots_) total += slot.tally;
    return total;
  }

 private:
  struct alignas(128) Slot {
    Tally tally;
  };

  std::vector<Slot> slots_;
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace reconq::bench
