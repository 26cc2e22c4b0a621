// The untyped queue. include/reconq/queue.hpp states the contract.
//
// This class only holds the parts. To follow a key through them, read add.cpp, get.cpp and
// finish.cpp. A thread is "pinned" while it holds a Guard, which marks it as inside a queue call.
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
  /// The options must have been checked. Destroy the engine with release(), not delete.
  Engine(const QueueOptions& options, const KeyType& type);

  void resume() noexcept {
    scheduler.resume();
    wakeup.consumers.notify_all();
  }

  /// Refuses adds, drops delays and ends debounces.
  void shutdown() noexcept;
  /// Call after shutdown. Drops every run that is ready or still owed, and returns how many.
  std::size_t drop_owed_runs() noexcept;
  /// Like drop_owed_runs(), for a queue that holds_delays(); it drops the delays too. First it
  /// passes the live keys' records to `keep`, a few at a time, and calls `flush` unpinned after
  /// each group.
  std::size_t hand_over(const std::function<void(ThreadContext&, Record)>& keep,
                        const std::function<void()>& flush) noexcept;
  /// Until hand_over() ends, no key starts, and Quiescence counts no key as ready.
  void withhold_ready_keys() noexcept;

  /// Updates the event loop's descriptor to show whether a key is ready.
  void update_loop_signal() noexcept;
  /// Call while pinned, after an owed run was dropped or a run was cancelled. An empty `record`
  /// means that any key may be affected.
  void note_withdrawal(Record record) noexcept;

  /// Counts an event that only a controller can see, such as a timeout.
  void count_event(Event event) noexcept { Guard(threads).thread.counters.count(event); }

  /// Use this instead of delete. The engine is deleted once its open claims have ended.
  void release() noexcept;
  /// Call when a claim ends after release(). May delete the engine.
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
