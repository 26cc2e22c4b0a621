#include <mutex>
#include <stdexcept>
#include <vector>

#include <reconq/detail/controller_core.hpp>

#include "queue/engine.hpp"
#include "timer/require.hpp"
#include "workers/closer.hpp"
#include "workers/runner.hpp"
#include "workers/worker_pool.hpp"

namespace reconq::detail {

class ControllerCore::Impl {
 public:
  Impl(Engine& engine, Reconciler& reconciler, const ControllerOptions& options)
      : engine_(engine), reconciler_(reconciler), pool_(options), closer_(engine, reconciler) {}

  void stop() noexcept {
    closer_.abort();
    pool_.join();
    closer_.join();
  }

  void start() {
    const std::lock_guard lock(start_mutex_);
    if (started()) throw std::logic_error("reconq: Controller::start: already started");
    if (closer_.workers_stop().stop_requested()) return;
    engine_.housekeeper().start();
    // Set first, because a reconciler may shut down before this call returns.
    started_.store(true, std::memory_order_release);
    try {
      pool_.start([this] { work(); });
    } catch (...) {
      started_.store(false, std::memory_order_release);
      throw;
    }
  }

  std::size_t run_ready() {
    if (started()) throw std::logic_error("reconq: Controller::run_ready: workers have started");
    engine_.housekeeper().run_due();

    // Keys that become ready meanwhile are not in this list. Those in it can still be cancelled.
    const std::vector<KeyId> pass = engine_.pop_all();
    Runner runner(engine_, reconciler_, closer_.runs_stop());
    std::size_t runs = 0;
    for (const KeyId id : pass) {
      Lease lease{};
      if (!engine_.start(id, lease)) continue;
      runner.run(lease);
      ++runs;
    }
    return runs;
  }

  bool wait(Quiet quiet, Duration timeout) noexcept {
    return engine_.quiescence().wait(quiet, Atomic<Nanos>(real_deadline(timeout)));
  }

  ShutdownCounts shutdown(Shutdown mode, Duration timeout) {
    require(mode == Shutdown::drain || mode == Shutdown::finish_running,
            "Controller::shutdown: mode must be drain or finish_running");
    // With no workers there is nobody to drain the queue.
    closer_.begin(mode, real_deadline(timeout), mode == Shutdown::drain && started());
    return Runner::inside(engine_) || pool_.on_helper() ? closer_.finish_elsewhere()
                                                        : closer_.finish();
  }

 private:
  [[nodiscard]] bool started() const noexcept {
    // Acquire: pairs with the stores in start().
    return started_.load(std::memory_order_acquire);
  }

  void work() noexcept {
    const std::stop_token stop = closer_.workers_stop();
    Runner runner(engine_, reconciler_, closer_.runs_stop());
    Lease lease{};
    while (engine_.get({&lease, 1}, Consumer::worker, std::chrono::nanoseconds::max(), stop) != 0) {
      runner.run(lease);
    }
  }

  Engine& engine_;
  Reconciler& reconciler_;
  std::mutex start_mutex_;
  Atomic<bool> started_{false};
  WorkerPool pool_;
  Closer closer_;
};

ControllerCore::ControllerCore(Engine& engine, Reconciler& reconciler,
                               const ControllerOptions& options)
    : impl_(std::make_unique<Impl>(engine, reconciler, options)) {}

// Before impl_ is destroyed, since a reconciler may call the controller until it returns.
ControllerCore::~ControllerCore() { impl_->stop(); }

void ControllerCore::start() { impl_->start(); }

std::size_t ControllerCore::run_ready() { return impl_->run_ready(); }

bool ControllerCore::wait_settled(Duration timeout) { return impl_->wait(Quiet::settled, timeout); }

bool ControllerCore::wait_idle(Duration timeout) { return impl_->wait(Quiet::idle, timeout); }

ShutdownCounts ControllerCore::shutdown(Shutdown mode, Duration timeout) {
  return impl_->shutdown(mode, timeout);
}

}  // namespace reconq::detail
