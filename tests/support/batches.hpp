// Batch reconcilers for tests. Each must outlive its controller.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/runs.hpp"

namespace reconq::test {

using RunSpan = std::span<AsyncRun<int>>;

/// The keys of each call, in order.
using Batches = std::vector<Ints>;

/// Notes each call's keys, and finishes each run as `decide` says. For one thread at a time.
inline auto note_batches(
    Batches& batches, std::function<Result(int)> decide = [](int) { return Result::done(); }) {
  return [&batches, decide = std::move(decide)](RunSpan runs) {
    Ints& keys = batches.emplace_back();
    for (AsyncRun<int>& run : runs) {
      keys.push_back(run.key());
      run.finish(decide(keys.back()));
    }
  };
}

/// Moves the runs of each call out, for the test to finish.
class BatchMailbox {
 public:
  auto reconciler() {
    return [this](RunSpan runs) {
      const std::scoped_lock lock(mutex_);
      Runs& batch = batches_.emplace_back();
      for (AsyncRun<int>& run : runs) batch.push_back(std::move(run));
      arrived_.notify_all();
    };
  }

  /// Waits for the oldest batch that has not been taken.
  Runs next() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, kPatience, [&] { return !batches_.empty(); })) {
      throw std::runtime_error("no batch came");
    }
    Runs batch = std::move(batches_.front());
    batches_.pop_front();
    return batch;
  }

  /// Ends the next batch with success, and returns its keys.
  Ints finish_next() {
    Runs batch = next();
    Ints keys = keys_of(batch);
    finish_all(batch);
    return keys;
  }

  /// Whether no batch has come, once the workers have done all that they can.
  bool stays_empty() {
    await_others_asleep();
    const std::scoped_lock lock(mutex_);
    return batches_.empty();
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Runs> batches_;
};

}  // namespace reconq::test
