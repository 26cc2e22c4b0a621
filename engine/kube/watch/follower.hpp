// One run of a source, as the writers on its client see it. Any thread may call it.
//
// The source and the writers take turns at the WriteMerger, and user code runs during a turn: the
// transform, index functions and direct handlers. A writer leaves its write in an inbox, and
// whoever has the turn applies the writes that are there before giving it up. So a writer never
// waits for the watch, nor for writes that come after its own, and the source goes ahead of waiting
// writers.
//
// A thread that has any informer's turn or writer lock waits for no other turn, since two such
// threads could wait for each other. It leaves its write to the holder. If it is the holder itself,
// the write is nested: it follows the change in progress, and that change's writer waits for it
// too.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "kube/request_deadline.hpp"
#include "kube/watch/write_merger.hpp"

namespace reconq::detail::kube {

class Follower {
 public:
  Follower(Receiver& receiver, Resource followed, Selection selected)
      : resource(std::move(followed)),
        selection(std::move(selected)),
        receiver_(receiver),
        merger_(receiver) {}

  /// For the source: calls `action(merger)` in a turn.
  template <class Action>
  decltype(auto) use(Action&& action) {
    const Turn turn(*this);
    return std::forward<Action>(action)(merger_);
  }

  /// For the source, before its receiver goes. Later writes are ignored.
  void close() noexcept;

  /// For the source: whether a write has failed to go into the store since the last call, so that
  /// only a list can make it right.
  bool take_lost_write() noexcept {
    // Relaxed: it publishes nothing, and a turn orders it before the next event.
    return lost_a_write_.load(std::memory_order_relaxed) &&
           lost_a_write_.exchange(false, std::memory_order_relaxed);
  }

  /// Returns what WriteMerger::apply did, or false for a delete that it cannot wait for. Throws if
  /// the request is cancelled or late first.
  bool submit(OwnWrite write, const RequestDeadline& deadline);

  const Resource resource;
  const Selection selection;

 private:
  struct Submitted {
    OwnWrite write;
    bool done = false;  // The mutex owns these three.
    bool awaited = false;
    bool settled = true;
  };

  class Turn {
   public:
    explicit Turn(Follower& follower);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Follower& follower_;
  };

  void await_turn(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool is_free() const noexcept { return holder_ == std::thread::id(); }
  void begin_turn() noexcept;
  void end_turn(std::unique_lock<std::mutex>& lock) noexcept;
  bool apply(const OwnWrite& write) noexcept;
  void apply_nested() noexcept;

  Receiver& receiver_;
  WriteMerger merger_;  // These two are for the holder of the turn.
  std::vector<OwnWrite> nested_;
  std::atomic<bool> lost_a_write_{false};

  std::mutex mutex_;  // Owns the rest.
  std::condition_variable_any changed_;
  std::thread::id holder_;
  std::deque<std::shared_ptr<Submitted>> inbox_;
  bool source_waits_ = false;
  bool closed_ = false;
};

}  // namespace reconq::detail::kube
