// Prometheus metrics of queues, controllers, informers, dispatchers, Kubernetes clients and leader
// elections, and a health server. It needs the target reconq::prometheus. docs/metrics.md lists the
// series.
//
// Any thread may call any function but the destructor. The cost of a scrape does not depend on the
// number of keys, and it takes no lock that an add or a get takes. A Metrics and the objects added
// to it may be destroyed in any order. An object's destructor waits for a scrape that is reading
// it, and then removes its series.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/detail/access.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/readings.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/queue.hpp>

namespace prometheus {
class Collectable;
}

namespace reconq {

template <class Key, class Object, class Hash, class Equal>
class Dispatcher;

namespace kube {
class Client;
class LeaderElection;
}  // namespace kube

namespace detail {
/// Each function may be called only through the WeakTarget. Those that do not apply are empty.
struct Subject {
  std::string name;
  SharedWeakTarget weak_target;
  std::function<QueueReading()> queue{};
  std::function<ControllerReading()> controller{};
  std::function<std::vector<CallReading>()> calls{};
  std::function<bool()> leads{};
  std::function<void()> measure_times{};
  std::function<InformerStats()> informer{};
  std::function<bool()> synced{};
};

struct ClientSubject {
  using Visitor = std::function<void(std::string_view code, std::string_view host,
                                     std::string_view method, std::uint64_t count)>;

  /// What the client's copies share. The function below holds one of them.
  std::weak_ptr<const void> transport;
  std::function<void(const Visitor&)> for_each_count;
};
}  // namespace detail

struct ServeOptions {
  /// An IPv4 or IPv6 address of this machine. "::" lets other machines scrape, over either.
  std::string address = "127.0.0.1";
  /// 0 means any free port.
  int port = 8080;
};

struct ExportOptions {
  /// Turns on timing of the queue's waits and runs from now on, like QueueOptions::measure_times.
  bool measure_times = true;
};

/// Collects the metrics of the objects that you add, and serves them to Prometheus.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  /// Exports the object's metrics under `name`. Throws std::invalid_argument if the name is empty,
  /// is not UTF-8, or is in use by an object that still exists.
  template <class Key, class Hash, class Equal>
  void add(std::string_view name, const Queue<Key, Hash, Equal>& queue,
           ExportOptions options = {}) {
    add(subject_of(name, queue), options);
  }
  template <class Key, class Hash, class Equal>
  void add(std::string_view name, const Controller<Key, Hash, Equal>& controller,
           ExportOptions options = {}) {
    add(subject_of(name, controller), options);
  }
  template <class Key, class Object, class Hash, class Equal>
  void add(std::string_view name, const Dispatcher<Key, Object, Hash, Equal>& dispatcher,
           ExportOptions options = {}) {
    // The dispatcher's internal controller is destroyed first, so its WeakTarget guards the whole
    // dispatcher. Its reconcile results are not the calls' results, so they are not exported.
    const auto& core = detail::Access::core(dispatcher);
    detail::Subject subject = subject_of(name, core.controller());
    subject.controller = nullptr;
    subject.calls = [&core] { return core.read(); };
    add(std::move(subject), options);
  }

  /// An informer may have the name of a queue or a controller.
  template <class Key, class Object>
  void add(std::string_view name, const Informer<Key, Object>& informer) {
    add(detail::Subject{.name = std::string(name),
                        .weak_target = detail::cache::Access::weak_target(informer),
                        .informer = [&informer] { return informer.stats(); },
                        .synced = [&informer] { return informer.has_synced(); }});
  }

  /// Adds series of your own, such as those of a prometheus::Registry, and keeps it alive. A family
  /// with the name of an earlier one is left out, and logged. Null throws std::invalid_argument.
  void add(std::shared_ptr<const prometheus::Collectable> own);

  // These two are templates so that only a program that calls them needs reconq::kube.

  /// Exports leader_election_master_status under the Lease's name. Throws std::invalid_argument if
  /// an election with that name was added and still exists.
  template <std::same_as<kube::LeaderElection> Election>
  void add(const Election& election) {
    add(detail::Subject{.name = election.lease_name(),
                        .weak_target = detail::Access::weak_target(election),
                        .leads = [&election] { return election.is_leader(); }});
  }
  /// Adds the requests of the client and its copies to rest_client_requests_total. Once the
  /// program has no copy left, the next scrape frees the client and keeps its counts.
  template <std::same_as<kube::Client> Client>
  void add(const Client& client) {
    const auto for_each_count = [client](const detail::ClientSubject::Visitor& visit) {
      for (const auto& series : client.request_counts()) {
        visit(series.code, series.host, series.method, series.count);
      }
    };
    add(detail::ClientSubject{detail::Access::transport(client), for_each_count});
  }

  /// One scrape, in Prometheus's text format.
  [[nodiscard]] std::string text() const;

  /// Serves /metrics over HTTP until the destructor, and returns the port. Throws
  /// std::invalid_argument for bad options, and std::runtime_error if it cannot listen.
  /// The page has the series of text(), and the process's CPU time, memory and file descriptors.
  int serve(const ServeOptions& options = {});

  /// Returns the metrics as a Collectable, for a program that has a prometheus::Exposer or Gateway
  /// of its own.
  [[nodiscard]] std::shared_ptr<prometheus::Collectable> collectable() const noexcept;

 private:
  class Impl;

  template <class Key, class Hash, class Equal>
  static detail::Subject subject_of(std::string_view name, const Queue<Key, Hash, Equal>& queue) {
    const auto& core = detail::Access::core(queue);
    return {.name = std::string(name),
            .weak_target = core.weak_target(),
            .queue = [&core] { return core.read(); },
            .measure_times = [&core] { core.measure_times(); }};
  }

  template <class Key, class Hash, class Equal>
  static detail::Subject subject_of(std::string_view name,
                                    const Controller<Key, Hash, Equal>& controller) {
    const auto& core = detail::Access::core(controller);
    detail::Subject subject = subject_of(name, controller.queue());
    subject.weak_target = core.weak_target();
    subject.controller = [&core] { return core.read(); };
    return subject;
  }

  void add(detail::Subject subject, ExportOptions options = {});
  void add(detail::ClientSubject client);

  std::unique_ptr<Impl> impl_;
};

/// Where a HealthServer listens. The fields mean the same as in ServeOptions.
struct HealthOptions {
  std::string address = "127.0.0.1";
  int port = 8081;
};

/// Answers a kubelet's probes over HTTP, until the destructor. /healthz is always 200, and /readyz
/// is 503 until set_ready(). The constructor throws as Metrics::serve does.
class HealthServer {
 public:
  explicit HealthServer(const HealthOptions& options = {});
  HealthServer(const HealthServer&) = delete;
  HealthServer& operator=(const HealthServer&) = delete;
  ~HealthServer();

  [[nodiscard]] int port() const noexcept;
  void set_ready();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq
