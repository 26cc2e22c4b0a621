// Copies each ConfigMap that is labelled reconq.example/replicate=true into the namespaces in its
// annotation reconq.example/to, such as "shop,blog". It repairs copies, and removes unwanted ones.
// It never overwrites a ConfigMap that is not its copy, but whoever may label one can have it
// copied anywhere. Run it with --help. configmap_replicator.rbac.yaml has the rights that it needs.
#include <iostream>
#include <set>
#include <sstream>
#include <syncstream>

#include <CLI/CLI.hpp>

#include <reconq/kube.hpp>
#include <reconq/kube/values.hpp>
#include <reconq/prometheus.hpp>
#include <reconq/reconq.hpp>

using namespace reconq;
using namespace std::chrono_literals;
using kube::Object, kube::to_object;
using Cache = Informer<std::string, Object>;

const kube::Resource kMaps{"v1", "configmaps"};

void say(const auto&... words) { (std::osyncstream(std::cerr) << ... << words) << '\n'; }
std::optional<std::string> source_of(const Object& copy) {
  return std::optional<std::string>(copy.annotation("reconq.example/from"));
}

void repair(const kube::Client& client, const Object& source, const std::string& key,
            std::shared_ptr<const Object> copy, const std::stop_token& stop) {
  const Object wanted = to_object({{"metadata",
                                    {{"name", source.name()},
                                     {"namespace", key.substr(0, key.rfind('/'))},
                                     {"labels", {{"reconq.example/copy", "true"}}},
                                     {"annotations", {{"reconq.example/from", source.key()}}}}},
                                   {"data", source["data"]},
                                   {"binaryData", source["binaryData"]}});
  try {  // The cache lacks a copy that has lost its label.
    if (!copy) copy = std::make_shared<Object>(client.get(kMaps, key, {stop}));
  } catch (const kube::NotFound&) {
    return void(client.create(kMaps, wanted, {stop}));
  }
  if (source_of(*copy) ? source_of(*copy) != source.key() : !copy->label("reconq.example/copy"))
    throw std::runtime_error(key + " exists, and is not its copy");
  const Object emptied = copy->merged(to_object({{"data", nullptr}, {"binaryData", nullptr}}));
  if (const Object mended = emptied.merged(wanted); mended != *copy)
    client.update(kMaps, mended, {stop});
}

Result reconcile(const kube::Client& client, const Cache& sources, const Cache& copies,
                 std::string_view key, const std::stop_token& stop) {
  const auto source = sources.store().get(key);
  const std::string to(source ? source->annotation("reconq.example/to").value_or("") : "");
  std::istringstream list(to);
  std::set<std::string> wanted;
  for (std::string item, name; std::getline(list, item, ',');) {
    if (std::istringstream(item) >> name && name != source->namespace_name())
      wanted.insert(name + '/' + std::string(source->name()));
  }
  std::set<std::string> all = wanted;
  for (const std::string& copy : copies.store().keys("source", key)) all.insert(copy);
  Result result = Result::done();
  for (const std::string& target : all) try {  // One that fails must not hold up the others.
      const auto copy = copies.store().get(target);
      if (wanted.contains(target)) {
        repair(client, *source, target, copy, stop);
      } else if (copy && source_of(*copy) == key) {
        client.remove(kMaps, target, {stop, "", std::string(copy->resource_version())});
      }
    } catch (const std::exception& error) {
      say(key, ": ", error.what());
      result = Result::retry();
    }
  return result;
}

int main(int argc, char** argv) try {
  ServeOptions metrics_at;
  HealthOptions health_at;
  std::size_t buckets = 1;
  double seconds = 15;
  CLI::App app("Copies ConfigMaps into other namespaces. It reads KUBECONFIG.");
  app.add_option("--metrics-address", metrics_at.address, "For /metrics: 127.0.0.1");
  app.add_option("--metrics-port", metrics_at.port, "8080");
  app.add_option("--health-address", health_at.address, "For /healthz and /readyz: 127.0.0.1");
  app.add_option("--health-port", health_at.port, "8081");
  auto* const elect = app.add_flag("--leader-elect")->description("One replica works at a time");
  auto* const shard = app.add_option("--shards", buckets, "Share this many buckets among replicas");
  app.add_option("--lease-seconds", seconds, "How long a replica that dies keeps its keys: 15");
  shard->excludes(elect);
  CLI11_PARSE(app, argc, argv);

  const std::stop_token stop = stop_on_signals();
  const kube::Client client({.user_agent = "configmap-replicator"});
  Cache sources(make_source(client, kMaps, {.labels = "reconq.example/replicate=true"}));
  Cache copies(make_source(client, kMaps, {.labels = "reconq.example/copy"}));
  copies.add_index("source", source_of);
  Controller<std::string> controller(
      [&](std::string_view key, Context& context) {
        say("begin ", key, ' ', std::chrono::steady_clock::now().time_since_epoch().count());
        const Result result = reconcile(client, sources, copies, key, context.stop_token());
        say("end ", key, ' ', std::chrono::steady_clock::now().time_since_epoch().count());
        return result;
      },
      {.workers = 4, .queue = {.backoff = Backoff::exponential(5ms, 30s)}});
  enqueue_key(sources, controller);
  enqueue_owner(copies, controller, source_of);
  const auto all_keys = [&] {
    std::vector<std::string> keys = sources.store().keys();  // And those that only a copy recalls.
    for (const auto& copy : copies.store().list()) keys.push_back(source_of(*copy).value_or(""));
    return keys;
  };

  const kube::LeaseOptions lease{.name = "configmap-replicator",
                                 .lease_duration = seconds * 1s,
                                 .renew_deadline = seconds * 2s / 3,
                                 .retry_period = seconds * 2s / 15};
  kube::LeaderElection leader(client, lease);
  kube::Shards shards(client, {lease, buckets});
  HealthServer health(health_at);
  Manager manager({.on_started = [&] { health.set_ready(); }});
  manager.add_informer("sources", sources);
  manager.add_informer("copies", copies);
  manager.add_controller("replicator", controller);
  if (*elect) {
    leader.add_controller(controller);
    manager.add_service("leader", leader);
  } else if (*shard) {
    shards.add_controller(controller, all_keys);
    manager.add_service("shards", shards);
  }
  Metrics metrics;
  metrics.add("replicator", controller);
  metrics.add(client);
  if (*elect) metrics.add(leader);
  say("metrics on port ", metrics.serve(metrics_at), ", health on port ", health.port());
  manager.run(stop);
} catch (const std::exception& error) {
  say(error.what());
  return 1;
}
