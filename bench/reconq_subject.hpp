// reconq as the Subject of shared_workloads.hpp. It is told nothing of a workload's size.
#pragma once

#include <chrono>
#include <cstddef>
#include <stdexcept>

#include <reconq/controller.hpp>

namespace reconq::bench {

inline void check_finished(bool in_time) {
  if (!in_time) throw std::runtime_error("the workers did not finish in a minute");
}

/// A reconciler that calls `visit` on each key, and succeeds.
auto visiting(auto visit) {
  return [visit](const auto& key, Context&) {
    visit(key);
    return Result::done();
  };
}

template <class Key>
class ControllerPool {
 public:
  ControllerPool(std::size_t workers, auto visit, const QueueOptions& options = {})
      : controller_(visiting(visit), {.workers = workers, .queue = options}) {
    controller_.start();
  }

  Controller<Key>& controller() noexcept { return controller_; }

  void add(typename Controller<Key>::KeyView key) { controller_.add(key); }

  void add(typename Controller<Key>::KeyView key, const AddOptions& options) {
    controller_.add(key, options);
  }

  void add_after(typename Controller<Key>::KeyView key, Duration delay) {
    controller_.add_after(key, delay);
  }

  void settle() { check_finished(controller_.wait_settled(std::chrono::minutes(1))); }
  /// As settle, for delayed keys too.
  void wait_idle() { check_finished(controller_.wait_idle(std::chrono::minutes(1))); }

  void stop() { controller_.shutdown(Shutdown::finish_running, std::chrono::minutes(1)); }

 private:
  Controller<Key> controller_;
};

struct Reconq {
  template <class Key>
  static Queue<Key> make_queue(std::size_t /*keys*/) {
    return Queue<Key>();
  }

  template <class Key>
  static ControllerPool<Key> make_pool(std::size_t /*keys*/, std::size_t workers, auto visit) {
    return {workers, visit};
  }
};

}  // namespace reconq::bench
