// Fires stop sources on background threads, since the user's callbacks on them may block. Any
// thread may call it.
//
// Before a thread fires a source, it makes sure that another thread is free to fire the rest, so
// one callback delays no other. Threads exit when no source is left.
#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <utility>

namespace reconq::detail {

class StopNotifier {
 public:
  explicit StopNotifier(std::function<void(std::stop_source&)> fire) : fire_(std::move(fire)) {}
  StopNotifier(const StopNotifier&) = delete;
  StopNotifier& operator=(const StopNotifier&) = delete;
  ~StopNotifier() { join(); }

  /// Queues a source to be fired. It fires on this thread only if there is no memory, or no thread
  /// can start.
  void post(std::stop_source source) noexcept;

  /// Waits until every source has been fired. No post may overlap or follow it.
  void join() noexcept;

 private:
  /// Call under the mutex. Returns false if no thread is free and none can start.
  bool ensure_free_thread() noexcept;
  void work() noexcept;

  std::function<void(std::stop_source&)> fire_;

  std::mutex mutex_;  // Guards the fields below.
  std::list<std::stop_source> waiting_;
  std::list<std::future<void>> threads_;
  // Threads that will check `waiting_` before running any user code.
  std::size_t free_threads_ = 0;
};

}  // namespace reconq::detail
