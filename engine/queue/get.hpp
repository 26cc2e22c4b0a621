// The gets: taking a ready key, and sleeping until there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stop_token>

#include "queue/engine.hpp"

namespace reconq::detail {

/// A worker waits until it is off duty, and tells Quiescence only before it sleeps. Any other
/// consumer gives its runs to claims, and gives up on a closed, empty queue.
struct Consumer {
  /// Null unless it is a worker. It is read while pinned: once it has moved on and calls have been
  /// waited for, that worker starts no run. Whoever moves it on must wake all consumers.
  const Atomic<std::uint64_t>* current_generation = nullptr;
  std::uint64_t generation = 0;
  /// For a batch that has a key: the get gives up at this time on the queue's clock, or at
  /// shutdown.
  Nanos linger_end = kForever;
  /// Or once Wakeup::urgent_adds has moved on from this.
  std::uint32_t urgent_adds = 0;

  [[nodiscard]] bool is_worker() const noexcept { return current_generation != nullptr; }
  [[nodiscard]] bool off_duty() const noexcept {
    // seq_cst: see EventCount.
    return is_worker() && current_generation->load(std::memory_order_seq_cst) != generation;
  }
};

/// Waits for a key, and starts as many as there are handles for. Returns how many.
std::size_t get(Engine& engine, std::span<RunHandle> runs, const Consumer& consumer,
                Duration timeout, const std::stop_token& stop);

struct Taken {
  std::size_t count = 0;
  /// If no key was taken: look again without sleeping.
  bool again = false;
};

/// As get, without waiting.
Taken take_keys(Engine& engine, std::span<RunHandle> runs, const Consumer& consumer) noexcept;

/// Starts the keys that are ready now, once each, for Controller::run_ready. Keys that become ready
/// meanwhile have later tickets, and are left out.
class ReadySnapshot {
 public:
  explicit ReadySnapshot(Engine& engine) noexcept;
  ReadySnapshot(const ReadySnapshot&) = delete;
  ReadySnapshot& operator=(const ReadySnapshot&) = delete;
  ~ReadySnapshot();

  /// False if none is left that can start. The run is a worker's.
  bool start(RunHandle& run) noexcept;

 private:
  Engine& engine_;
  std::uint32_t first_later_ticket_;
};

}  // namespace reconq::detail
