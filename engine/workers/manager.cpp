#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <stdexcept>
#include <utility>

#include <reconq/manager.hpp>

#include "queue/sleep.hpp"
#include "timer/require.hpp"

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

}  // namespace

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

bool Manager::wait_for_informers(const std::stop_token& stop) const {
  const TimeBudget budget(options_.sync_timeout);
  for (const InformerEntry& informer : informers_) {
    if (stop.stop_requested()) return false;
    if (informer.wait_for_sync(stop, budget.left()) || stop.stop_requested()) continue;
    const char* const fault = budget.left() == Duration()
                                  ? "did not sync within ManagerOptions::sync_timeout"
                                  : "stopped before it synced";
    throw std::runtime_error("reconq: Manager::run: informer \"" + informer.name + "\" " + fault);
  }
  return !stop.stop_requested();
}

ManagerReport Manager::run(const std::stop_token& stop) {
  if (const std::lock_guard lock(mutex_); std::exchange(ran_, true)) {
    throw std::logic_error("reconq: Manager::run: already called");
  }

  // No failure may keep the rest from being stopped.
  std::exception_ptr first_error;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  };

  ManagerReport report;
  std::size_t informing = 0;
  std::size_t serving = 0;
  attempt([&] {
    for (; informing < informers_.size() && !stop.stop_requested(); ++informing) {
      informers_[informing].start();
    }
    if (!wait_for_informers(stop)) return;
    for (const ControllerEntry& controller : controllers_) controller.start();
    report.started = true;
    for (; serving < services_.size(); ++serving) services_[serving].start();
    if (options_.on_started) options_.on_started();
    detail::sleep_unless_stopped(detail::kForever, stop);
  });

  // Informers go first, so that no handler meets a closed queue.
  while (informing > 0) attempt(informers_[--informing].stop);

  const TimeBudget grace(options_.grace_period);
  for (const ControllerEntry& controller : controllers_) {
    attempt([&] { controller.begin_shutdown(options_.shutdown, grace.left()); });
  }
  for (const ControllerEntry& controller : controllers_) {
    attempt([&] {
      report.controllers.emplace(controller.name,
                                 controller.shutdown(options_.shutdown, grace.left()));
    });
  }
  // Last, so that a lease outlasts the runs that it covers.
  while (serving > 0) attempt(services_[--serving].stop);
  if (first_error) std::rethrow_exception(first_error);
  return report;
}

}  // namespace reconq
