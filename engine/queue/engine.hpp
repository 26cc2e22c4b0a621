// The untyped queue. include/reconq/queue.hpp states the contract.
//
// This only holds the parts. A key's way through them is in add.cpp, get.cpp and finish.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include "queue/housekeeper.hpp"
#include "queue/queue_state.hpp"
#include "queue/quiescence.hpp"
#include "queue/ready_ages.hpp"

namespace reconq::detail {

class Engine : public QueueState {
 public:
  /// The options must have been checked. Let go of it with release().
  Engine(const QueueOptions& options, const KeyType& type);

  void resume() noexcept {
    scheduler.resume();
    wakeup.consumers.notify_all();
  }

  /// Refuses adds, drops delays and ends debounces.
  void shutdown() noexcept;
  /// After shutdown: withdraws every ready and owed run, and returns how many there were.
  std::size_t drop_owed_runs() noexcept;
  /// As that, for a queue that holds_delays(), which it drops too. It first gives `keep` the
  /// records of a few live keys at a time, and then calls `flush` outside any call.
  std::size_t hand_over(const std::function<void(ThreadContext&, Record)>& keep,
                        const std::function<void()>& flush) noexcept;
  /// Until then, no key starts, and Quiescence counts none as ready.
  void withhold_ready_keys() noexcept;

  /// Makes the loop's descriptor say whether a key is ready.
  void update_loop_signal() noexcept;
  /// Call while pinned, after a run was withdrawn or cancelled. With no record, any may have been.
  void note_withdrawal(Record record) noexcept;

  /// For what only a controller sees happen.
  void count_event(Event event) noexcept { Guard(threads).thread.counters.count(event); }

  /// In place of delete: the engine goes once its open claims have ended.
  void release() noexcept;
  /// For a claim that ends after that. May delete the engine.
  void end_orphan() noexcept { count_orphans(-1); }

  /// How long a consumer spins before it sleeps.
  const Nanos spin;
  Quiescence quiescence;
  ReadyAges ready_ages;
  Housekeeper housekeeper;

 private:
  void count_orphans(std::int64_t count) noexcept;

  std::mutex shutdown_mutex_;
  Atomic<std::int64_t> orphans_{0};
};

}  // namespace reconq::detail
