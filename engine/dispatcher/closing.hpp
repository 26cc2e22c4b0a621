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
  /// For the destructor: cancels, closes the calls whose handles are out, and waits until every
  /// callback has returned.
  void abort() noexcept;
  /// False in a call or a callback, and in a stop callback, which the end of its call may wait for.
  [[nodiscard]] bool may_wait() const noexcept;

 private:
  void begin_drain();
  /// For a call or a callback, which cannot wait for itself: a thread of ours ends the drain.
  void drain_elsewhere(Nanos deadline);
  void cancel() noexcept;
  /// Calls `take` for each entry under its shard's mutex, and then `end` for any calls that it
  /// took.
  void sweep(const auto& take, const auto& end) noexcept;
  void close_open_calls() noexcept;
  /// One record for all the calls that were closed with no callback to tell.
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
