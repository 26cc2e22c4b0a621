// The gets: taking a ready key, and sleeping until there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stop_token>

#include "queue/engine.hpp"

namespace reconq::detail {

/// Describes the caller of a get. A controller's worker waits until it is off_duty(), and rechecks
/// Quiescence only before it sleeps. Any other consumer receives its runs as Claims, and stops
/// waiting once the queue is closed and empty.
struct Consumer {
  /// Null unless the consumer is a worker. The worker reads it while pinned, so it starts no more
  /// runs once another thread has changed the value and called wait_for_calls(). That thread must
  /// also wake all consumers.
  const Atomic<std::uint64_t>* current_generation = nullptr;
  std::uint64_t generation = 0;
  /// Set while a batch that already has a key waits for more ("lingers"). The get gives up at this
  /// time on the queue's clock, or at shutdown.
  Nanos linger_end = kForever;
  /// A lingering get also gives up once Wakeup::urgent_adds differs from this value.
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
  /// Set if no key was taken, but the caller should try again without sleeping.
  bool again = false;
};

/// Like get(), but never waits.
Taken take_keys(Engine& engine, std::span<RunHandle> runs, const Consumer& consumer) noexcept;

/// Starts the keys that are ready now, once each, for Controller::run_ready. Keys that become ready
/// meanwhile have later tickets, and are left out.
class ReadySnapshot {
 public:
  explicit ReadySnapshot(Engine& engine) noexcept;
  ReadySnapshot(const ReadySnapshot&) = delete;
  ReadySnapshot& operator=(const ReadySnapshot&) = delete;
  ~ReadySnapshot();

  /// Returns false if no remaining key can start. End the run as a worker's, not as a Claim.
  bool start(RunHandle& run) noexcept;

 private:
  Engine& engine_;
  std::uint32_t first_later_ticket_;
};

}  // namespace reconq::detail
