// Takes keys and runs the user's code for them, on the thread that owns this object.
#pragma once

#include <cstddef>
#include <stop_token>

#include "controller/batch.hpp"
#include "controller/reentrancy_guard.hpp"

namespace reconq::detail {

class Runner {
 public:
  /// `batch` is null for a plain reconciler.
  Runner(Runs& runs, Batch* batch) noexcept;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Runs keys as they come, until the worker goes off duty.
  void work(const Consumer& worker) noexcept;
  /// Runs the keys that are ready now, and returns how many.
  std::size_t run_ready();

  struct Polled {
    std::size_t runs = 0;
    /// No key can start now, and the loop's descriptor will say when one can.
    bool idle = false;
  };
  /// Runs at least one key or batch, and more until the steady clock reaches `end`. It may leave a
  /// batch waiting for more keys. It takes no key once `stop` has fired.
  Polled poll(Nanos end, FastClock& clock, const std::stop_token& stop) noexcept;

 private:
  /// Reconciles a worker's handle, and ends its run whatever the user's code does.
  void run(RunHandle& handle) noexcept;
  Result reconcile(const RunHandle& handle) noexcept;
  /// False if the worker has gone off duty.
  bool fill_batch(const Consumer& worker) noexcept;

  Runs& runs_;
  Engine& engine_;
  Batch* const batch_;
  RunGuard inside_;
  RunSlot slot_;
};

}  // namespace reconq::detail
