#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>

#include <reconq/detail/controller_core.hpp>

#include "base/require.hpp"
#include "controller/barriers.hpp"
#include "controller/hand_over.hpp"
#include "controller/loop_driver.hpp"
#include "controller/reentrancy_guard.hpp"
#include "controller/runner.hpp"
#include "controller/shutdown_coordinator.hpp"
#include "controller/stop_notifier.hpp"
#include "controller/worker_gate.hpp"
#include "controller/worker_pool.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

void check_run_options(const ControllerOptions& options, const Reconciler& reconciler) {
  require(options.max_retries < max_failures, "ControllerOptions::max_retries must be below 4095");
  require(options.timeout > Duration(), "ControllerOptions::timeout must be positive");
  require(options.max_async_runs != 0U, "ControllerOptions::max_async_runs must be at least 1");
  require(!options.max_async_runs || reconciler.kind() != Reconciler::Kind::plain,
          "ControllerOptions::max_async_runs needs an async or a batch reconciler");
  const auto [max_size, linger] = options.batch;
  require(max_size >= 1 && max_size <= 65536,
          "ControllerOptions::batch.max_size must be from 1 to 65536");
  require(linger >= Duration(), "ControllerOptions::batch.linger must not be negative");
  require(reconciler.kind() == Reconciler::Kind::batch ||
              (max_size == BatchOptions().max_size && linger == Duration()),
          "ControllerOptions::batch needs a batch reconciler");
  require(options.queue.driver == Driver::threads || options.workers == 1,
          "ControllerOptions::workers must be 1 with Driver::caller");
}

/// Calls `action(runner)`, with a batch of its own unless the reconciler is a plain one.
auto with_runner(Runs& runs, const auto& action) {
  std::optional<Batch> batch;
  if (runs.reconciler.kind() != Reconciler::Kind::plain) batch.emplace(runs);
  Runner runner(runs, batch ? &*batch : nullptr);
  return action(runner);
}

}  // namespace

class ControllerCore::Impl {
 public:
  Impl(Engine& engine, Reconciler& reconciler, const ControllerOptions& options)
      : engine_(engine),
        gate_(options.workers, [this] { runs_->wake_workers(); }),
        pool_(options),
        shutdown_(engine, reconciler, [this] { return hand_over_undone_keys(*runs_); }),
        runs_(std::make_shared<Runs>(engine, reconciler, options, shutdown_.runs_stop())),
        barriers_(std::make_shared<Barriers>(engine)),
        notifier_(fire_here_),
        stop_workers_(shutdown_.workers_stop(), [this] { gate_.stop(); }),
        stop_runs_(shutdown_.runs_stop(), [this] { runs_->active_runs.stop_all(fire_here_); }) {
    check_run_options(options, reconciler);
    if (options.queue.driver == Driver::caller) loop_.emplace(*runs_, shutdown_);
    engine.housekeeper.on_timeout([this](Nanos now) {
      // On any other thread, the user is calling run_ready or ManualClock::advance, so fire there.
      const bool on_timer_thread = engine_.housekeeper.is_this_thread();
      runs_->active_runs.expire(now, on_timer_thread ? fire_elsewhere_ : fire_here_);
    });
  }

  void stop() noexcept {
    shutdown_.abort();
    // Wait for a reconciler that may be starting threads. No later call starts any.
    start_mutex_.lock();
    start_mutex_.unlock();
    pool_.join();
    if (loop_) loop_->close();
    engine_.housekeeper.on_timeout(nullptr);
    notifier_.join();
    runs_->close();
    shutdown_.join();
    barriers_->close();
  }

  void start() {
    const std::lock_guard lock(start_mutex_);
    if (started()) throw std::logic_error("reconq: Controller::start: already started");
    if (loop_) throw std::logic_error("reconq: Controller::start: with Driver::caller, call poll");
    if (shutdown_.workers_stop().stop_requested()) return;
    engine_.housekeeper.start();
    // Set first, because a reconciler may shut down before this call returns.
    started_.store(true, std::memory_order_release);
    barriers_->set_workers(gate_.wanted());
    try {
      pool_.grow(gate_.wanted(), [this] { work(); });
    } catch (...) {
      barriers_->set_workers(0);
      started_.store(false, std::memory_order_release);
      shutdown_.give_up_drain();
      throw;
    }
  }

  void set_workers(std::size_t workers) {
    require(workers >= 1 && workers <= pool_.most_workers(),
            "Controller::set_workers: workers must be from 1 to max_workers, or to 4096");
    require(!loop_ || workers == 1,
            "Controller::set_workers: workers must be 1 with Driver::caller");
    {
      const std::lock_guard lock(start_mutex_);
      if (shutdown_.workers_stop().stop_requested()) return;
      if (started()) pool_.grow(workers, [this] { work(); });
      gate_.resize(workers);
      if (started()) barriers_->set_workers(workers);
    }
    engine_.threads.wait_for_calls();  // See Consumer::current_generation.
  }

  [[nodiscard]] std::size_t running_workers() const noexcept {
    return started() ? gate_.working(engine_.threads.totals().size(Gauge::running)) : 0;
  }

  std::size_t run_ready() {
    if (started()) throw std::logic_error("reconq: Controller::run_ready: workers have started");
    engine_.housekeeper.run_due();
    return with_runner(*runs_, [](Runner& runner) { return runner.run_ready(); });
  }

  std::size_t poll(Duration budget) {
    if (!loop_) throw std::logic_error("reconq: poll: QueueOptions::driver is not caller");
    if (called_from_run())
      throw std::logic_error("reconq: poll: called from a reconciler or a hook");
    return loop_->poll(real_deadline(budget));
  }

  void pause() noexcept { shutdown_.pause(); }
  void resume() noexcept { engine_.resume(); }

  std::shared_ptr<BarrierState> barrier() {
    auto state = std::make_shared<BarrierState>(barriers_);
    state->cover(engine_);
    return state;
  }

  [[nodiscard]] Nanos longest_run() const noexcept { return runs_->active_runs.longest_run(); }

  [[nodiscard]] ControllerReading read() const noexcept {
    return {.results = runs_->active_runs.results(),
            .most_runs = runs_->reconciler.kind() == Reconciler::Kind::plain
                             ? gate_.wanted()
                             : runs_->most_async_runs,
            .running_workers = running_workers()};
  }

  bool wait(Quiet quiet, Duration timeout) noexcept {
    if (called_from_run()) return false;  // The caller's own run cannot end while it waits.
    return engine_.quiescence.wait(quiet, Atomic<Nanos>(real_deadline(timeout)));
  }

  ShutdownCounts shutdown(Shutdown mode, Duration timeout, bool waits) {
    require(mode == Shutdown::drain || mode == Shutdown::finish_running,
            "Controller::shutdown: mode must be drain or finish_running");
    if (loop_) {
      shutdown_.begin(mode, real_deadline(timeout), mode == Shutdown::drain);
      loop_->follow_shutdown();
      if (!waits || called_from_run()) return shutdown_.finish_elsewhere();
      loop_->poll_to_the_end();
      return shutdown_.finish();
    }
    // With no workers there is nobody to drain the queue.
    shutdown_.begin(mode, real_deadline(timeout), mode == Shutdown::drain && started());
    // A start() may have failed meanwhile. The coordinator's mutex ensures that either this sees
    // the failure, or start() sees the shutdown.
    if (!started()) shutdown_.give_up_drain();
    // A controller that never started has nothing to wait for, and must start no thread.
    waits = waits || (!started() && engine_.threads.totals()[Gauge::running] == 0);
    return waits && !called_from_run() ? shutdown_.finish() : shutdown_.finish_elsewhere();
  }

  void manage(std::string_view name) {
    runs_->reporter.name_if_unnamed(name);
    shutdown_.let_pauses_stand();
  }

 private:
  [[nodiscard]] bool called_from_run() const noexcept {
    return RunGuard::of(engine_) || pool_.on_helper();
  }

  [[nodiscard]] bool started() const noexcept {
    // Acquire: pairs with the stores in start().
    return started_.load(std::memory_order_acquire);
  }

  void work() noexcept {
    with_runner(*runs_, [this](Runner& runner) {
      for (auto worker = gate_.sign_on(false); worker; worker = gate_.sign_on(true)) {
        runner.work(*worker);
      }
    });
  }

  Engine& engine_;
  std::mutex start_mutex_;
  Atomic<bool> started_{false};
  WorkerGate gate_;
  WorkerPool pool_;
  ShutdownCoordinator shutdown_;
  std::shared_ptr<Runs> runs_;
  std::shared_ptr<Barriers> barriers_;
  std::optional<LoopDriver> loop_;
  const ActiveRuns::Fire fire_here_ = [this](std::stop_source& source) {
    const RunGuard inside(engine_);
    source.request_stop();
  };
  const ActiveRuns::Fire fire_elsewhere_ = [this](std::stop_source& source) {
    notifier_.post(source);
  };
  StopNotifier notifier_;
  std::stop_callback<std::function<void()>> stop_workers_;
  std::stop_callback<std::function<void()>> stop_runs_;
};

ControllerCore::ControllerCore(Engine& engine, Reconciler& reconciler,
                               const ControllerOptions& options)
    : impl_(std::make_unique<Impl>(engine, reconciler, options)) {}

// Stop before impl_ is destroyed, since a reconciler may call the controller until it returns.
ControllerCore::~ControllerCore() {
  weak_target_->cut();
  impl_->stop();
}

void ControllerCore::start() { impl_->start(); }

std::size_t ControllerCore::run_ready() { return impl_->run_ready(); }

std::size_t ControllerCore::poll(Duration budget) { return impl_->poll(budget); }

void ControllerCore::pause() { impl_->pause(); }

void ControllerCore::resume() { impl_->resume(); }

void ControllerCore::set_workers(std::size_t workers) { impl_->set_workers(workers); }

std::size_t ControllerCore::running_workers() const { return impl_->running_workers(); }

Barrier ControllerCore::barrier() { return Barrier(impl_->barrier()); }

std::chrono::nanoseconds ControllerCore::longest_run() const {
  return std::chrono::nanoseconds(impl_->longest_run());
}

ControllerReading ControllerCore::read() const { return impl_->read(); }

bool ControllerCore::wait_settled(Duration timeout) { return impl_->wait(Quiet::settled, timeout); }

bool ControllerCore::wait_idle(Duration timeout) { return impl_->wait(Quiet::idle, timeout); }

ShutdownCounts ControllerCore::shutdown(Shutdown mode, Duration timeout) {
  return impl_->shutdown(mode, timeout, true);
}

void ControllerCore::begin_shutdown(Shutdown mode, Duration timeout) {
  impl_->shutdown(mode, timeout, false);
}

void ControllerCore::manage(std::string_view name) { impl_->manage(name); }

}  // namespace reconq::detail
