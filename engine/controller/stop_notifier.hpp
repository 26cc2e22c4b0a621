// Fires stop sources away from the caller, since the user's callbacks on them may block. Any thread
// may call it.
//
// A thread that is about to fire a source first makes sure that another is on its way to the rest,
// so one callback delays no other. Threads end when no source is left.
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

  /// Fires it on this thread only if there is no memory, or no thread can start.
  void post(std::stop_source source) noexcept;

  /// Waits until every source has been fired. No post may overlap or follow it.
  void join() noexcept;

 private:
  /// Under the mutex. False if no thread is free and none can start.
  bool ensure_free_thread() noexcept;
  void work() noexcept;

  std::function<void(std::stop_source&)> fire_;

  std::mutex mutex_;  // Owns the fields below.
  std::list<std::stop_source> waiting_;
  std::list<std::future<void>> threads_;
  std::size_t free_threads_ = 0;  // Those that will look at `waiting_` before any user code.
};

}  // namespace reconq::detail
