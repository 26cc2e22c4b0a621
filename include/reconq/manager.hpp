// Starts informers and controllers in the right order, and stops them when a stop token fires.
//
// Any thread may call any function. The manager has no thread of its own: all starting and stopping
// happens inside run(). It holds references, so what is added must live until run() returns, and
// nothing else may start it.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/detail/access.hpp>
#include <reconq/duration.hpp>
#include <reconq/informer_options.hpp>

namespace reconq {

namespace detail {
template <class Cache>
concept Syncable = requires(Cache& cache, std::stop_token stop, Duration timeout) {
  cache.start();
  cache.stop();
  { cache.wait_for_sync(stop, timeout) } -> std::convertible_to<bool>;
};

template <class Cache>
concept HasHandlers = requires(Cache& cache, Duration timeout) {
  cache.flush(timeout);
  { cache.last_error() } -> std::same_as<std::exception_ptr>;
  { cache.stats() } -> std::same_as<InformerStats>;
};
}  // namespace detail

/// The durations are real time.
struct ManagerOptions {
  /// How long the informers have to sync, in total. It must be positive.
  Duration sync_timeout = std::chrono::minutes(2);
  /// How long handlers have to catch up and controllers to shut down, in total. The handlers get
  /// half of it at most.
  Duration grace_period = std::chrono::seconds(30);
  /// The mode in which the controllers are shut down.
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

/// The changes that an informer could not deliver between the manager's stop request and the
/// informer's own stop.
struct InformerSummary {
  /// Events that still waited for a handler.
  std::uint64_t dropped_events = 0;
  /// Keys that enqueue handlers offered to a controller that had closed.
  std::uint64_t refused_adds = 0;

  friend bool operator==(const InformerSummary&, const InformerSummary&) = default;
};

/// What Manager::run left undone, by the names given to add_controller and add_informer.
struct ManagerReport {
  /// False if the token fired before the informers had synced, so that no worker started.
  bool started = false;
  std::map<std::string, ShutdownSummary> controllers{};
  std::map<std::string, InformerSummary> informers{};
};

class Manager {
 public:
  /// Bad options throw std::invalid_argument that names the field.
  explicit Manager(const ManagerOptions& options = {});

  /// Takes an Informer, or anything else with start(), stop() and
  /// `bool wait_for_sync(std::stop_token, Duration timeout)`.
  ///
  /// Each add_* function throws std::invalid_argument for a name that is empty, or that another of
  /// the same kind has, and std::logic_error once run() has been called.
  template <detail::Syncable Cache>
  void add_informer(std::string_view name, Cache& informer) {
    InformerEntry entry{
        .name = std::string(name),
        .start = [&informer] { informer.start(); },
        .stop = [&informer] { informer.stop(); },
        .wait_for_sync = [&informer](const std::stop_token& stop, Duration timeout) -> bool {
          return informer.wait_for_sync(stop, timeout);
        }};
    if constexpr (detail::HasHandlers<Cache>) {
      entry.flush = [&informer](Duration timeout) { informer.flush(timeout); };
      entry.last_error = [&informer] { return informer.last_error(); };
      entry.stats = [&informer] { return informer.stats(); };
    }
    add(std::move(entry));
  }

  /// Adds a controller. If it is paused at shutdown, it stays paused and its keys are not drained.
  /// If the controller has no name of its own, the log uses this one.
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
    detail::Access::manage(controller, name);
  }

  /// Takes anything with start() and stop(), such as a kube::LeaderElection.
  void add_service(std::string_view name, auto& service) {
    add(ServiceEntry{.name = std::string(name),
                     .start = [&service] { service.start(); },
                     .stop = [&service] { service.stop(); }});
  }

  /// Starts the informers, waits until all have synced, starts the controllers and then the
  /// services, and sleeps until `stop` fires. Then it lets the informers' handlers catch up,
  /// shuts all controllers down at once, and stops the services and last the informers.
  ///
  /// If an informer does not sync in time, throws a std::runtime_error that names it and its last
  /// error, which is also the nested exception. Rethrows the first exception from anything that was
  /// added, and logs later ones. However it ends, all that it started is stopped and each
  /// controller is shut down. A second call only throws std::logic_error.
  ManagerReport run(const std::stop_token& stop);

 private:
  struct InformerEntry {
    std::string name;
    std::function<void()> start;
    std::function<void()> stop;
    std::function<bool(const std::stop_token&, Duration)> wait_for_sync;
    std::function<void(Duration)> flush = [](Duration) {};
    std::function<std::exception_ptr()> last_error = [] { return nullptr; };
    std::function<InformerStats()> stats = [] { return InformerStats{}; };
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

  class Run;

  void add(InformerEntry informer);
  void add(ServiceEntry service);
  void add(ControllerEntry controller);

  ManagerOptions options_;
  std::mutex mutex_;  // Owns the fields below. Once ran_ is set, none of them changes.
  bool ran_ = false;
  std::vector<InformerEntry> informers_;
  std::vector<ControllerEntry> controllers_;
  std::vector<ServiceEntry> services_;
};

}  // namespace reconq
