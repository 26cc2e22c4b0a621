// An operator. Each Widget gets a ConfigMap and a Deployment, which rolls when its Secret changes.
// docs/kube.md walks through it.
#include <iostream>

#include <reconq/kube.hpp>
#include <reconq/kube/values.hpp>
#include <reconq/prometheus.hpp>
#include <reconq/reconq.hpp>

namespace kube = reconq::kube;
using kube::Object;
using nlohmann::json;
using Cache = reconq::Informer<std::string, Object>;

const kube::Resource kWidgets{"reconq.example/v1", "widgets"};
const kube::Resource kDeployments{"apps/v1", "deployments"};
const kube::Resource kConfigMaps{"v1", "configmaps"};
constexpr std::string_view kFinalizer = "reconq.example/cleanup";

struct WidgetSpec {
  std::string image;
  int replicas = 1;
  std::string greeting;
  std::string secret;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WidgetSpec, image, replicas, greeting, secret)

std::string secret_key(const Object& widget) {
  return std::string(widget.namespace_name()) + '/' +
         std::string(widget["spec"]["secret"].string().value_or(""));
}

Object owned_by(const Object& widget, const kube::Resource& resource, const char* kind, json body) {
  body["apiVersion"] = resource.api_version;
  body["kind"] = kind;
  body["metadata"] = {{"name", widget.name()}, {"namespace", widget.namespace_name()}};
  return kube::with_controller(kube::to_object(body), widget);
}

json deployment(std::string_view name, const WidgetSpec& spec, const std::string& secret_version) {
  const json labels{{"reconq.example/widget", name}};
  const json environment{{{"configMapRef", {{"name", name}}}},
                         {{"secretRef", {{"name", spec.secret}}}}};
  const json container{{"name", "widget"}, {"image", spec.image}, {"envFrom", environment}};
  // A change here replaces the pods, which read their environment only once.
  const json inputs{{"reconq.example/inputs", secret_version + ' ' + spec.greeting}};
  const json pod{{"metadata", {{"labels", labels}, {"annotations", inputs}}},
                 {"spec", {{"containers", json::array({container})}}}};
  return {
      {"spec",
       {{"replicas", spec.replicas}, {"selector", {{"matchLabels", labels}}}, {"template", pod}}}};
}

struct Operator {
  const kube::Client client;
  kube::EventRecorder events{client};
  Cache widgets{kube::make_source(client, kWidgets)};
  Cache deployments{kube::make_source(client, kDeployments)};
  Cache config_maps{kube::make_source(client, kConfigMaps)};
  // Of each Secret it keeps only the version.
  reconq::Informer<std::string, std::string> secrets{kube::make_source(
      client, {"v1", "secrets"}, {},
      [](const Object& secret) { return std::string(secret.resource_version()); })};

  /// Makes the owned objects match the Widget, and says how that went.
  kube::Condition converge(const Object& widget, const std::stop_token& stop) {
    const auto spec = kube::from_object<WidgetSpec>(widget["spec"]);
    const auto secret = secrets.store().get(secret_key(widget));
    if (!secret) return {"Ready", false, "SecretMissing", "There is no Secret " + spec.secret};
    const auto ensure = [&](const Cache& cache, const kube::Resource& resource, const char* kind,
                            const json& body) {
      const Object wanted = owned_by(widget, resource, kind, body);
      const auto found = cache.store().get(widget.key());
      if (found && !kube::is_controlled_by(*found, widget)) return false;
      if (found && kube::contains(*found, wanted)) return true;
      // Either fails if the name is another's, and the cache does not show that yet.
      if (found) {
        const Object same_uid = kube::to_object({{"metadata", {{"uid", found->uid()}}}});
        client.apply(resource, wanted.merged(same_uid), {.stop = stop, .force = true});
      } else {
        client.create(resource, wanted, {stop});
      }
      events.normal(widget, found ? "Updated" : "Created", kind);
      return true;
    };
    if (!ensure(config_maps, kConfigMaps, "ConfigMap", {{"data", {{"GREETING", spec.greeting}}}}) ||
        !ensure(deployments, kDeployments, "Deployment",
                deployment(widget.name(), spec, *secret))) {
      return {"Ready", false, "NameTaken", "An object of this name is not the Widget's"};
    }
    return {"Ready", true, "Applied", "The ConfigMap and the Deployment are up to date"};
  }

  reconq::Result reconcile(std::string_view key, reconq::Context& context) {
    const std::stop_token stop = context.stop_token();
    const auto cached = widgets.store().get(key);
    if (!cached) return reconq::Result::done();
    const Object widget = cached->deleting()
                              ? *cached
                              : kube::add_finalizer(client, kWidgets, *cached, kFinalizer, {stop});
    if (widget.deleting()) {
      // Undo here what the garbage collector cannot. This one only deletes the Deployment early.
      const auto found = deployments.store().get(key);
      if (found && kube::is_controlled_by(*found, widget) &&
          !kube::has_finalizer(widget, "orphan")) {
        client.remove(kDeployments, key,
                      {.stop = stop, .resource_version = std::string(found->resource_version())});
      }
      kube::remove_finalizer(client, kWidgets, widget, kFinalizer, {stop});
      return reconq::Result::done();
    }
    kube::Condition ready = converge(widget, stop);
    ready.observed_generation = widget.generation();
    const bool changed = kube::set_condition(client, kWidgets, widget, ready, {stop}) != widget;
    if (changed && ready.status != true) events.warning(widget, ready.reason, ready.message);
    return reconq::Result::done();  // An exception, such as a kube::Error, is a retry.
  }
};

int main(int argc, char** argv) try {
  const std::stop_token stop = reconq::stop_on_signals();
  Operator op{kube::Client({.user_agent = "widget-operator"})};
  reconq::Controller<std::string> controller(std::bind_front(&Operator::reconcile, &op),
                                             {.workers = 4});

  reconq::enqueue_key(op.widgets, controller);
  op.widgets.add_index("secret", secret_key);
  reconq::enqueue_mapped(op.secrets, controller, [&](std::string_view key, const std::string&) {
    return op.widgets.store().keys("secret", key);
  });
  for (Cache* owned : {&op.deployments, &op.config_maps}) {
    kube::enqueue_owner_kind(*owned, controller, {kWidgets.api_version, "Widget"});
    // A Widget whose name was taken runs again when the name comes free.
    reconq::enqueue_key(*owned, controller,
                        {.predicates = {{.on_add = [](const auto&) { return false; },
                                         .on_update = [](const auto&) { return false; }}}});
  }

  kube::LeaderElection leader(op.client, {.name = "widget-operator"});
  leader.add_controller(controller);
  reconq::Manager manager;
  reconq::Metrics metrics;
  const auto add_informer = [&](const char* name, auto& informer) {
    manager.add_informer(name, informer);
    metrics.add(name, informer);
  };
  add_informer("widgets", op.widgets);
  add_informer("deployments", op.deployments);
  add_informer("configmaps", op.config_maps);
  add_informer("secrets", op.secrets);
  manager.add_controller("widgets", controller);
  manager.add_service("leader", leader);
  metrics.add("widgets", controller);
  metrics.add(op.client);
  const int port = metrics.serve({.port = argc > 1 ? std::stoi(argv[1]) : 8080});
  std::cerr << "metrics on port " << port << '\n';
  manager.run(stop);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
