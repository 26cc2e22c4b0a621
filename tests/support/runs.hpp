// Helpers for tests that keep runs in flight, or threads blocked.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <ostream>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>

#include "support/process.hpp"
#include "support/scheduling.hpp"

namespace reconq {

inline std::ostream& operator<<(std::ostream& out, const BarrierStatus& status) {
  return out << "{pending " << status.pending << ", succeeded " << status.succeeded << ", failed "
             << status.failed << ", dropped " << status.dropped << "}";
}

}  // namespace reconq

namespace reconq::test {

using Runs = std::vector<AsyncRun<int>>;

/// Throws, which fails the test, if `condition` never holds.
inline void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::yield();
  }
}

/// Returns once every other thread sleeps: what they could do, they have done, and only a wake-up
/// moves them on.
inline void await_others_asleep() {
  await([] { return std::ranges::all_of(other_threads(), &ThreadStatus::asleep); });
}

/// An async reconciler that leaves each run for the test to finish. It must outlive its controller.
class Mailbox {
 public:
  std::function<void(AsyncRun<int>)> reconciler() {
    return [this](AsyncRun<int> run) {
      const std::scoped_lock lock(mutex_);
      runs_.push_back(std::move(run));
      arrived_.notify_all();
    };
  }

  /// Waits for at least `count` runs, and returns all that have arrived, in order.
  Runs collect(std::size_t count = 0) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, kPatience, [&] { return runs_.size() >= count; })) {
      throw std::runtime_error("too few runs started");
    }
    return std::exchange(runs_, {});
  }

  /// Waits for a run, which must be the only one to arrive.
  AsyncRun<int> only() {
    Runs runs = collect(1);
    if (runs.size() != 1) throw std::logic_error("more than one run started");
    return std::move(runs.front());
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  Runs runs_;
};

/// Ends claims or async runs with success.
template <class Range>
void finish_all(Range&& runs) {
  for (auto& run : runs) run.finish(Result::done());
}

}  // namespace reconq::test
