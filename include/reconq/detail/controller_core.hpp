// The untyped controller that Controller<Key> forwards to. Controller states the contract.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>

#include <reconq/context.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/detail/queue_core.hpp>
#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq::detail {

/// The user's code, as the workers see it.
class Reconciler {
 public:
  virtual Result reconcile(const Lease& lease, Context& context) = 0;
  virtual void on_error(const Lease& lease, std::exception_ptr error) = 0;
  virtual void on_give_up(const Lease& lease) = 0;
  /// Records a key that was still running when shutdown ended. Calls do not overlap.
  virtual void on_stuck(const Lease& lease) = 0;
  virtual void clear_stuck() noexcept = 0;

  Reconciler() = default;
  Reconciler(const Reconciler&) = delete;
  Reconciler& operator=(const Reconciler&) = delete;
  virtual ~Reconciler() = default;
};

struct ShutdownCounts {
  std::size_t dropped_ready = 0;
  std::size_t dropped_delayed = 0;
  /// If so, every on_stuck call happened before, and no more will come.
  bool complete = false;
};

class ControllerCore {
 public:
  ControllerCore(Engine& engine, Reconciler& reconciler, const ControllerOptions& options);
  ControllerCore(const ControllerCore&) = delete;
  ControllerCore& operator=(const ControllerCore&) = delete;
  ~ControllerCore();

  void start();
  std::size_t run_ready();
  bool wait_settled(Duration timeout);
  bool wait_idle(Duration timeout);
  ShutdownCounts shutdown(Shutdown mode, Duration timeout);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::detail
