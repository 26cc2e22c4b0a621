// How many of the worker threads may take keys. Any thread may call it.
//
// A worker on duty holds the token of a generation. Asking for fewer workers ends the generation:
// each worker signs on again when it is next free, and sleeps here if too many are still on duty.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

namespace reconq::detail {

class WorkerGate {
 public:
  explicit WorkerGate(std::size_t workers) : wanted_(workers) {}

  [[nodiscard]] std::size_t wanted() const noexcept {
    const std::lock_guard lock(mutex_);
    return wanted_;
  }

  /// Those on duty, as it will be once the idle ones have come and gone.
  [[nodiscard]] std::size_t working(std::size_t runs_in_flight) const noexcept {
    const std::lock_guard lock(mutex_);
    return std::max(stopped_ ? 0 : wanted_, std::min(on_duty_, runs_in_flight));
  }

  /// `next_generation` must be fresh. It is an argument so that nothing here can fail.
  void resize(std::size_t workers, std::stop_source next_generation) noexcept {
    const std::lock_guard lock(mutex_);
    wanted_ = workers;
    if (on_duty_ > wanted_ && !stopped_)
      std::exchange(generation_, std::move(next_generation)).request_stop();
    changed_.notify_all();
  }

  /// Ends the last generation.
  void stop() noexcept {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    generation_.request_stop();
    changed_.notify_all();
  }

  /// Waits for a place on duty. Nothing once stopped.
  std::optional<std::stop_token> sign_on(bool was_on_duty) noexcept {
    std::unique_lock lock(mutex_);
    if (was_on_duty) --on_duty_;
    changed_.wait(lock, [this] { return stopped_ || on_duty_ < wanted_; });
    if (stopped_) return std::nullopt;
    ++on_duty_;
    return generation_.get_token();
  }

 private:
  mutable std::mutex mutex_;  // Owns all of it. A generation's callbacks only wake workers.
  std::condition_variable changed_;
  std::stop_source generation_;
  std::size_t wanted_;
  std::size_t on_duty_ = 0;
  bool stopped_ = false;
};

}  // namespace reconq::detail
