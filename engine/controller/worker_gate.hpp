// How many of the worker threads may take keys. Any thread may call it.
//
// A worker that may take keys is "on duty", for one generation. Asking for fewer workers ends the
// generation: each worker calls sign_on() again when it is next free, and sleeps there if too many
// are still on duty.
//
// The generation is a counter and not a std::stop_token, whose spin lock would let workers of a
// real-time priority spin for ever on a thread of a lower one.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "queue/get.hpp"

namespace reconq::detail {

class WorkerGate {
 public:
  /// `wake_workers` runs at the end of each generation, and must wake all that wait for a key.
  WorkerGate(std::size_t workers, std::function<void()> wake_workers)
      : wake_workers_(std::move(wake_workers)), wanted_(workers) {}

  [[nodiscard]] std::size_t wanted() const noexcept {
    const std::lock_guard lock(mutex_);
    return wanted_;
  }

  /// How many workers will be on duty once the idle ones have reacted to the last resize.
  [[nodiscard]] std::size_t working(std::size_t runs_in_flight) const noexcept {
    const std::lock_guard lock(mutex_);
    return std::max(stopped_ ? 0 : wanted_, std::min(on_duty_, runs_in_flight));
  }

  void resize(std::size_t workers) noexcept {
    const std::lock_guard lock(mutex_);
    wanted_ = workers;
    if (on_duty_ > wanted_) end_generation();
    changed_.notify_all();
  }

  /// Ends the last generation.
  void stop() noexcept {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    end_generation();
    changed_.notify_all();
  }

  /// Waits until this worker may go on duty. Returns nothing once the gate is stopped.
  std::optional<Consumer> sign_on(bool was_on_duty) noexcept {
    std::unique_lock lock(mutex_);
    if (was_on_duty) --on_duty_;
    changed_.wait(lock, [this] { return stopped_ || on_duty_ < wanted_; });
    if (stopped_) return std::nullopt;
    ++on_duty_;
    return Consumer{&generation_, generation_.load(std::memory_order_relaxed)};
  }

 private:
  void end_generation() noexcept {
    generation_.fetch_add(1, std::memory_order_seq_cst);  // Pairs with Consumer::off_duty.
    wake_workers_();
  }

  const std::function<void()> wake_workers_;
  // Guards the fields below, though workers read the generation without it.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t wanted_;
  std::size_t on_duty_ = 0;
  bool stopped_ = false;
  Atomic<std::uint64_t> generation_{0};
};

}  // namespace reconq::detail
