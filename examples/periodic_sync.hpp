// In the style of Kubernetes' OpenAPI aggregation controller: one worker syncs each service until
// it is removed. The next sync comes:
//
//   after add                       in 1 s
//   after a success                 in 1 s for a local service, and in 1 min for any other
//   after a failure                 in 1, 2, 4, 8, 16, 32, 60, 60... min
//   after an update, while failing  within 1 s, and the backoff starts afresh
//   after an update, during a sync  in 1 s or when that sync ends, whose result is ignored
//   after any other update          as planned
//
// One mutex covers the table of services and the calls on their keys. Without it, the cancel of a
// removal could land after a new add of that name, and that service would never be synced.
//
// Unlike the original, a removal leaves no pending sync, and an update during a service's first
// failing sync does not wait out the backoff.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/controller.hpp>

namespace example {

struct Service {
  std::string name{};
  std::string address{};
  /// Served by this process, and so cheap to sync often.
  bool local = false;
};

class PeriodicSync {
 public:
  /// Returns whether it succeeded. An exception is a failure. The token fires at shutdown.
  using Sync = std::function<bool(const Service&, const std::stop_token&)>;

  static constexpr std::chrono::seconds kFirstDelay{1};
  static constexpr std::chrono::seconds kLocalPeriod{1};
  static constexpr std::chrono::seconds kRemotePeriod{60};
  static constexpr std::chrono::minutes kFirstBackoff{1};
  static constexpr std::chrono::hours kMaxBackoff{1};

  explicit PeriodicSync(Sync sync, reconq::ManualClock* clock = nullptr)
      : sync_(std::move(sync)),
        controller_(std::bind_front(&PeriodicSync::reconcile, this),
                    {.name = "periodic-sync",
                     .queue = {.backoff = reconq::Backoff::exponential(kFirstBackoff, kMaxBackoff),
                               // Each sync alone decides when the next one is.
                               .pending_delay = reconq::PendingDelay::clear,
                               .clock = clock}}) {
    if (!sync_) throw std::invalid_argument("sync is empty");
  }

  /// Syncs the service in a second. It replaces any of the same name.
  void add(const Service& service) {
    const std::lock_guard lock(mutex_);
    services_.insert_or_assign(service.name, service);
    sync_soon(service.name);
  }

  /// A service that is failing, or is being synced, is synced in a second. Any other keeps its
  /// schedule. False if there is none of that name: a late update does not undo a removal.
  bool update(const Service& service) {
    const std::lock_guard lock(mutex_);
    const auto found = services_.find(service.name);
    if (found == services_.end()) return false;
    found->second = service;
    // One look at both: a run that is about to fail has no failure counted yet.
    const std::optional<reconq::KeyInfo> key = controller_.inspect(service.name);
    if (key && (key->failures > 0 || key->state == reconq::KeyPhase::running)) {
      sync_soon(service.name);
    }
    return true;
  }

  /// A sync that is under way finishes, and no other follows. False if there was no such service.
  bool remove(const std::string& name) {
    const std::lock_guard lock(mutex_);
    controller_.cancel(name);
    return services_.erase(name) != 0;
  }

  /// To start it, shut it down, or give it to a reconq::Manager.
  [[nodiscard]] reconq::Controller<std::string>& controller() { return controller_; }

 private:
  /// Needs the mutex.
  void sync_soon(std::string_view name) {
    const std::optional<reconq::KeyInfo> key = controller_.inspect(name);
    // Discards the result of a run that may have the old definition. AddOptions::supersede would
    // also stop that run, and a stream of updates could then keep any from finishing.
    if (key && key->state == reconq::KeyPhase::running) controller_.cancel(name);
    controller_.add_after(name, kFirstDelay, {.reset_backoff = true});
  }

  std::optional<Service> find(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = services_.find(name);
    return found == services_.end() ? std::nullopt : std::optional(found->second);
  }

  reconq::Result reconcile(std::string_view name, reconq::Context& context) {
    const std::optional<Service> service = find(name);
    if (!service) return reconq::Result::done();  // Removed as this run began.
    if (!sync_(*service, context.stop_token())) return reconq::Result::retry();
    return reconq::Result::after(service->local ? kLocalPeriod : kRemotePeriod);
  }

  Sync sync_;
  std::mutex mutex_;  // Owns services_.
  std::map<std::string, Service, std::less<>> services_;
  reconq::Controller<std::string> controller_;  // Last, so that its worker stops first.
};

}  // namespace example
