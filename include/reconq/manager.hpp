// Runs informers and controllers together, on one stop token.
//
// Any thread may call any function. The manager has no thread of its own: all starting and stopping
// happens inside run(). It holds references, so what is added must live until run() returns, and
// nothing else may start it.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/duration.hpp>

namespace reconq {

namespace detail {
template <class Cache>
concept Syncable = requires(Cache& cache, std::stop_token stop, Duration timeout) {
  cache.start();
  cache.stop();
  { cache.wait_for_sync(stop, timeout) } -> std::convertible_to<bool>;
};
}  // namespace detail

/// The durations are real time.
struct ManagerOptions {
  /// How long the informers have to sync, all told.
  Duration sync_timeout = std::chrono::minutes(2);
  /// How long the controllers have to shut down, all told.
  Duration grace_period = std::chrono::seconds(30);
  Shutdown shutdown = Shutdown::drain;
  /// Runs inside run(), once all that was added has started.
  std::function<void()> on_started{};
};

/// A ShutdownReport with no key type. For the stuck keys, call the controller's own shutdown().
struct ShutdownSummary {
  std::size_t dropped_ready = 0;
  std::size_t dropped_delayed = 0;
  std::size_t stuck = 0;

  friend bool operator==(const ShutdownSummary&, const ShutdownSummary&) = default;
};

struct ManagerReport {
  /// False if the token fired before the informers had synced, so that no worker started.
  bool started = false;
  std::map<std::string, ShutdownSummary> controllers{};
};

class Manager {
 public:
  /// Bad options throw std::invalid_argument that names the field.
  explicit Manager(const ManagerOptions& options = {});

  /// Takes an Informer, or anything else with start(), stop() and
  /// `bool wait_for_sync(std::stop_token, Duration timeout)`.
  ///
  /// Each add throws std::invalid_argument for a name that is empty, or that another of the same
  /// kind has, and std::logic_error once run() has been called.
  template <detail::Syncable Cache>
  void add_informer(std::string_view name, Cache& informer) {
    add(InformerEntry{.name = std::string(name),
                      .start = [&informer] { informer.start(); },
                      .stop = [&informer] { informer.stop(); },
                      .wait_for_sync = [&informer](const std::stop_token& stop, Duration timeout)
                          -> bool { return informer.wait_for_sync(stop, timeout); }});
  }

  template <class Key, class Hash, class Equal>
  void add_controller(std::string_view name, Controller<Key, Hash, Equal>& controller) {
    using Managed = Controller<Key, Hash, Equal>;
    add(ControllerEntry{.name = std::string(name),
                        .start = [&controller] { controller.start(); },
                        .begin_shutdown = std::bind_front(&Managed::begin_shutdown, &controller),
                        .shutdown =
                            [&controller](Shutdown mode, Duration timeout) {
                              const ShutdownReport<Key> report = controller.shutdown(mode, timeout);
                              return ShutdownSummary{report.dropped_ready, report.dropped_delayed,
                                                     report.stuck.size()};
                            }});
  }

  /// Takes anything with start() and stop(), such as a kube::LeaderElection.
  void add_service(std::string_view name, auto& service) {
    add(ServiceEntry{.name = std::string(name),
                     .start = [&service] { service.start(); },
                     .stop = [&service] { service.stop(); }});
  }

  /// Starts the informers, waits until all have synced, starts the controllers and then the
  /// services, and sleeps until `stop` fires. Then it stops the informers, shuts all controllers
  /// down at once, and stops the services.
  ///
  /// Throws std::runtime_error that names an informer that did not sync, and passes on the first
  /// exception from anything that was added. However it ends, all that it started is
  /// stopped and each controller is shut down. A second call only throws std::logic_error.
  ManagerReport run(const std::stop_token& stop);

 private:
  struct InformerEntry {
    std::string name;
    std::function<void()> start;
    std::function<void()> stop;
    std::function<bool(const std::stop_token&, Duration)> wait_for_sync;
  };

  struct ControllerEntry {
    std::string name;
    std::function<void()> start;
    std::function<void(Shutdown, Duration)> begin_shutdown;
    std::function<ShutdownSummary(Shutdown, Duration)> shutdown;
  };

  struct ServiceEntry {
    std::string name;
    std::function<void()> start;
    std::function<void()> stop;
  };

  void add(InformerEntry informer);
  void add(ServiceEntry service);
  void add(ControllerEntry controller);
  [[nodiscard]] bool wait_for_informers(const std::stop_token& stop) const;

  ManagerOptions options_;
  std::mutex mutex_;  // Owns the fields below. Once ran_ is set, none of them changes.
  bool ran_ = false;
  std::vector<InformerEntry> informers_;
  std::vector<ControllerEntry> controllers_;
  std::vector<ServiceEntry> services_;
};

}  // namespace reconq
