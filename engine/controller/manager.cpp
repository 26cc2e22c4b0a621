#include <algorithm>
#include <chrono>
#include <exception>
#include <stdexcept>
#include <utility>

#include <reconq/detail/log.hpp>
#include <reconq/manager.hpp>

#include "base/require.hpp"
#include "base/sleep.hpp"

namespace reconq {
namespace {

/// One timeout that several waits share.
class TimeBudget {
 public:
  explicit TimeBudget(Duration total) noexcept : total_(total.nanoseconds()) {}

  [[nodiscard]] Duration left() const {
    const std::chrono::nanoseconds spent = std::chrono::steady_clock::now() - start_;
    return total_ - std::min(total_, spent);
  }

 private:
  std::chrono::nanoseconds total_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

template <class Entry>
void add_named(std::vector<Entry>& entries, Entry entry, bool ran, const char* call) {
  const std::string prefix = std::string("reconq: Manager::") + call;
  if (ran) throw std::logic_error(prefix + ": run has been called");
  if (entry.name.empty()) throw std::invalid_argument(prefix + ": name is empty");
  if (std::ranges::find(entries, entry.name, &Entry::name) != entries.end()) {
    throw std::invalid_argument(prefix + ": name \"" + entry.name + "\" is taken");
  }
  entries.push_back(std::move(entry));
}

[[noreturn]] void throw_with_cause(const std::string& message, const std::exception_ptr& cause) {
  if (!cause) throw std::runtime_error(message);
  const std::runtime_error error(message + "; its last error: " + detail::message_of(cause));
  try {
    std::rethrow_exception(cause);
  } catch (...) {
    std::throw_with_nested(error);
  }
}

}  // namespace

/// One call of Manager::run: what it has started, and what has gone wrong.
class Manager::Run {
 public:
  explicit Run(const Manager& manager) : manager_(manager), options_(manager.options_) {}

  ManagerReport until(const std::stop_token& stop) {
    attempt([&] {
      if (start(stop)) detail::sleep_unless_stopped(detail::kForever, stop);
    });

    const TimeBudget grace(options_.grace_period);
    let_handlers_catch_up();
    shut_down_controllers(grace);
    // Stop services after the controllers, so that a lease outlasts the runs that it covers.
    while (serving_ > 0) attempt(manager_.services_[--serving_].stop);
    // Stop informers last, so that no run reads a cache that has stopped following its source.
    while (informing_ > 0) attempt([&] { stop_informer(manager_.informers_[--informing_]); });

    if (first_error_) std::rethrow_exception(first_error_);
    return std::move(report_);
  }

 private:
  // Runs a step and records any exception, so that one failure does not keep the rest from
  // stopping.
  void attempt(const auto& step) noexcept {
    try {
      step();
    } catch (...) {
      if (first_error_) {
        detail::log_exception("manager", "", "a further step failed", std::current_exception());
      } else {
        first_error_ = std::current_exception();
      }
    }
  }

  /// False if `stop` fires before the informers have synced.
  bool start(const std::stop_token& stop) {
    for (; informing_ < manager_.informers_.size() && !stop.stop_requested(); ++informing_) {
      manager_.informers_[informing_].start();
    }
    if (!wait_for_informers(stop)) return false;
    for (const ControllerEntry& controller : manager_.controllers_) controller.start();
    report_.started = true;
    for (; serving_ < manager_.services_.size(); ++serving_) manager_.services_[serving_].start();
    if (options_.on_started) options_.on_started();
    return true;
  }

  [[nodiscard]] bool wait_for_informers(const std::stop_token& stop) const {
    const TimeBudget budget(options_.sync_timeout);
    for (const InformerEntry& informer : manager_.informers_) {
      if (stop.stop_requested()) return false;
      if (informer.wait_for_sync(stop, budget.left()) || stop.stop_requested()) continue;
      const char* const fault = budget.left() == Duration()
                                    ? "did not sync within ManagerOptions::sync_timeout"
                                    : "stopped before it synced";
      throw_with_cause("reconq: Manager::run: informer \"" + informer.name + "\" " + fault,
                       informer.last_error());
    }
    return !stop.stop_requested();
  }

  // Flushes the informers only for a drain. Otherwise the keys that handlers add would not run.
  void let_handlers_catch_up() {
    const bool drains = report_.started && options_.shutdown == Shutdown::drain;
    const TimeBudget budget(options_.grace_period.nanoseconds() / 2);
    for (const InformerEntry& informer : manager_.informers_) {
      attempt([&] {
        refused_before_stop_[informer.name] = informer.stats().refused_adds;
        if (drains) informer.flush(budget.left());
      });
    }
  }

  void shut_down_controllers(const TimeBudget& grace) {
    for (const ControllerEntry& controller : manager_.controllers_) {
      attempt([&] { controller.begin_shutdown(options_.shutdown, grace.left()); });
    }
    for (const ControllerEntry& controller : manager_.controllers_) {
      attempt([&] {
        const ShutdownSummary summary = controller.shutdown(options_.shutdown, grace.left());
        report_.controllers.emplace(controller.name, summary);
        if (summary.stuck == 0) return;
        detail::log(LogLevel::warning, controller.name, "",
                    "the grace period ended; runs still going: " + std::to_string(summary.stuck) +
                        ", ready keys dropped: " + std::to_string(summary.dropped_ready));
      });
    }
  }

  void stop_informer(const InformerEntry& informer) {
    informer.stop();
    const InformerStats stats = informer.stats();
    report_.informers[informer.name] = {
        .dropped_events = stats.dropped,
        .refused_adds = stats.refused_adds - refused_before_stop_[informer.name]};
  }

  const Manager& manager_;
  const ManagerOptions& options_;
  std::size_t informing_ = 0;  // How many informers have started. `serving_` counts services.
  std::size_t serving_ = 0;
  std::map<std::string, std::uint64_t> refused_before_stop_;
  std::exception_ptr first_error_;
  ManagerReport report_;
};

Manager::Manager(const ManagerOptions& options) : options_(options) {
  detail::require(options.sync_timeout > Duration(),
                  "ManagerOptions::sync_timeout must be positive");
  detail::require(options.grace_period >= Duration(),
                  "ManagerOptions::grace_period must not be negative");
  detail::require(options.shutdown <= Shutdown::finish_running,
                  "ManagerOptions::shutdown must be drain or finish_running");
}

void Manager::add(InformerEntry informer) {
  const std::lock_guard lock(mutex_);
  add_named(informers_, std::move(informer), ran_, "add_informer");
}

void Manager::add(ControllerEntry controller) {
  const std::lock_guard lock(mutex_);
  add_named(controllers_, std::move(controller), ran_, "add_controller");
}

void Manager::add(ServiceEntry service) {
  const std::lock_guard lock(mutex_);
  add_named(services_, std::move(service), ran_, "add_service");
}

ManagerReport Manager::run(const std::stop_token& stop) {
  if (const std::lock_guard lock(mutex_); std::exchange(ran_, true)) {
    throw std::logic_error("reconq: Manager::run: already called");
  }
  return Run(*this).until(stop);
}

}  // namespace reconq
