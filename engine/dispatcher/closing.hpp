// A dispatcher's start and close. Any number of threads may close it at once, in either mode.
//
// The controller stays open during a drain, since its shutdown would drop the backoffs, and refuse
// the runs of calls that wait behind others. Every close ends in a cancel, which shuts it down.
#pragma once

#include <cstddef>
#include <mutex>
#include <string_view>
#include <thread>

#include <reconq/controller.hpp>
#include <reconq/dispatcher_options.hpp>

#include "dispatcher/state.hpp"

namespace reconq::detail::dispatch {

class Closing {
 public:
  Closing(State& state, Controller<RunId>& controller) noexcept
      : state_(state), controller_(controller) {}

  void start();
  bool close(Close mode, Nanos deadline);
  /// For the destructor: cancels, closes the calls whose AsyncCall is unfinished, and waits until
  /// every callback has returned.
  void abort() noexcept;
  /// Whether this thread may wait for calls to end. It may not in a call, an outcome callback or a
  /// stop callback, since a call may be waiting for that code to return.
  [[nodiscard]] bool may_wait() const noexcept;

 private:
  void begin_drain();
  /// Starts a thread, the deputy, to finish a drain that a call or a callback began and cannot wait
  /// for.
  void drain_elsewhere(Nanos deadline);
  void cancel() noexcept;
  /// Calls `take` for each entry under its shard's mutex, and then `end` for any calls that it
  /// took.
  void sweep(const auto& take, const auto& end) noexcept;
  void close_open_calls() noexcept;
  /// Logs one record for all the closed calls that had no callback.
  void log_lost(std::size_t calls, std::string_view what) const noexcept;

  State& state_;
  Controller<RunId>& controller_;

  std::mutex start_mutex_;  // Owns the field below.
  bool started_ = false;

  // State::mutex owns these. No deputy starts once the stage is cancelled.
  Nanos deputy_deadline_ = kForever;
  std::thread deputy_;
};

}  // namespace reconq::detail::dispatch
