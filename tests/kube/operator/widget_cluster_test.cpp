// Runs examples/widget_operator, with only the rights that its manifest gives.
#include <csignal>
#include <optional>
#include <sstream>

#include "kube/deployed.hpp"
#include "kube/held.hpp"
#include "kube/lease/lease_support.hpp"

namespace reconq::test {
namespace {

using kube::Object;
using kube::to_object;

class Widgets : public LeaseTest {
 protected:
  Widgets() {
    apply_manifest(admin, RECONQ_EXAMPLES "/widget_operator.crd.yaml");
    apply_manifest(admin, RECONQ_EXAMPLES "/widget_operator.rbac.yaml");
    kubeconfig = log_in_as(cluster, admin, "widget-operator");
    EXPECT_TRUE(comes_true(
        [&] { return cluster.request("GET", "/apis/reconq.example/v1/widgets").status == 200; }));
  }

  ~Widgets() override {
    if (process) stop();
  }

  void start() {
    log = cluster.file(namespace_name + '-' + std::to_string(++starts) + ".log");
    process.emplace(std::vector<std::string>{RECONQ_WIDGET_OPERATOR, "0"}, log,
                    std::vector<std::string>{"KUBECONFIG=" + kubeconfig});
    ASSERT_TRUE(comes_true([&] { return text_in(log).find('\n') != std::string::npos; }));
  }

  void stop() {
    process->signal(SIGTERM);
    EXPECT_EQ(process->wait(), 0);
    process.reset();
    EXPECT_EQ(text_in(log).find("orbidden"), std::string::npos) << text_in(log);
  }

  [[nodiscard]] std::string key(const std::string& name) const {
    return namespace_name + '/' + name;
  }

  void put(const kube::Resource& resource, const char* kind, const std::string& name,
           nlohmann::json body) const {
    body["apiVersion"] = resource.api_version;
    body["kind"] = kind;
    body["metadata"] = {{"name", name}, {"namespace", namespace_name}};
    admin.apply(resource, to_object(body), {.force = true});
  }

  void put_widget(const std::string& name, const std::string& image = "app:1") const {
    put(widgets, "Widget", name, {{"spec", {{"image", image}, {"secret", "key"}}}});
  }

  void put_secret(const char* value) const {
    put(secrets, "Secret", "key", {{"stringData", {{"KEY", value}}}});
  }

  /// Empty if there is none.
  [[nodiscard]] Object find(const kube::Resource& resource, const std::string& name) const try {
    return admin.get(resource, key(name));
  } catch (const kube::NotFound&) {
    return {};
  }

  /// Waits for the JSON at `pointer`, where "" is the whole object and null is nothing.
  [[nodiscard]] testing::AssertionResult becomes(const kube::Resource& resource,
                                                 const std::string& name, const char* pointer,
                                                 const nlohmann::json& wanted) const {
    const nlohmann::json::json_pointer at(pointer);
    nlohmann::json found;
    if (comes_true(
            [&] { return (found = kube::from_object(find(resource, name)))[at] == wanted; })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << found << '\n' << text_in(log);
  }

  [[nodiscard]] bool has_event(const std::string& reason) const {
    return comes_true([&] {
      return !admin
                  .list({"v1", "events"},
                        {.namespace_name = namespace_name, .fields = "reason=" + reason})
                  .empty();
    });
  }

  /// The sum of the operator's series whose lines have both texts.
  [[nodiscard]] double metric(const std::string& name, const std::string& label = "") const {
    const std::string text = text_in(log);
    const int port = std::stoi(text.substr(text.find("port ") + 5));
    std::istringstream lines(page_at(std::to_string(port), "/metrics"));
    double sum = 0;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(name) && line.find(label) != std::string::npos) {
        sum += std::stod(line.substr(line.rfind(' ')));
      }
    }
    return sum;
  }

  const kube::Resource widgets{"reconq.example/v1", "widgets"};
  const kube::Resource deployments{"apps/v1", "deployments"};
  const kube::Resource maps{"v1", "configmaps"};
  const kube::Resource secrets{"v1", "secrets"};
  std::string kubeconfig;
  std::string log;
  int starts = 0;
  std::optional<Process> process;
};

constexpr const char* kReason = "/status/conditions/0/reason";
constexpr const char* kImage = "/spec/template/spec/containers/0/image";

TEST_F(Widgets, LiveFromCreateToDeleteAcrossARestart) {
  start();
  put_widget("a");
  ASSERT_TRUE(becomes(widgets, "a", kReason, "SecretMissing"));
  EXPECT_TRUE(has_event("SecretMissing"));
  EXPECT_EQ(find(deployments, "a"), Object());

  put_secret("one");
  ASSERT_TRUE(becomes(widgets, "a", "/status/conditions/0/status", "True"));
  const Object widget = find(widgets, "a");
  EXPECT_TRUE(kube::has_finalizer(widget, "reconq.example/cleanup"));
  EXPECT_TRUE(kube::is_controlled_by(find(deployments, "a"), widget));
  EXPECT_TRUE(kube::is_controlled_by(find(maps, "a"), widget));
  EXPECT_TRUE(has_event("Created"));

  put_widget("a", "app:2");
  ASSERT_TRUE(becomes(deployments, "a", kImage, "app:2"));
  ASSERT_TRUE(becomes(widgets, "a", "/status/conditions/0/observedGeneration", 2));
  ASSERT_TRUE(becomes(widgets, "a", "/status/conditions/0/lastTransitionTime",
                      widget["status"]["conditions"][0]["lastTransitionTime"]));
  put_secret("two");
  const std::string version(held(find(secrets, "key")).resource_version());
  ASSERT_TRUE(becomes(deployments, "a",
                      "/spec/template/metadata/annotations/reconq.example~1inputs",
                      version + " hello"));

  // Drift, by another field manager.
  admin.patch(deployments, key("a"), to_object({{"spec", {{"replicas", 7}}}}));
  ASSERT_TRUE(becomes(deployments, "a", "/spec/replicas", 1));
  admin.remove(maps, key("a"));
  ASSERT_TRUE(becomes(maps, "a", "/data/GREETING", "hello"));
  EXPECT_EQ(metric("controller_runtime_reconcile_panics_total"), 0);
  EXPECT_EQ(metric("reconq_informer_synced"), 4);

  stop();
  put_widget("a", "app:3");
  kube::add_finalizer(admin, widgets, find(widgets, "a"), "other.example/keep");
  start();
  ASSERT_TRUE(becomes(deployments, "a", kImage, "app:3"));

  admin.remove(widgets, key("a"));
  ASSERT_TRUE(becomes(widgets, "a", "/metadata/finalizers", {"other.example/keep"}));
  EXPECT_EQ(find(deployments, "a"), Object());
  kube::remove_finalizer(admin, widgets, find(widgets, "a"), "other.example/keep");
  EXPECT_EQ(find(widgets, "a"), Object());
}

TEST_F(Widgets, LeaveAnothersObjectAloneUntilItsNameComesFree) {
  put_secret("one");
  put(maps, "ConfigMap", "b", {{"data", {{"own", "1"}}}});
  put_widget("b");
  start();
  ASSERT_TRUE(becomes(widgets, "b", kReason, "NameTaken"));
  EXPECT_EQ(held(find(maps, "b"))["data"].dump(), R"({"own":"1"})");
  admin.remove(maps, key("b"));
  EXPECT_TRUE(becomes(widgets, "b", kReason, "Applied"));
}

TEST_F(Widgets, KeepTheirDeploymentWhenItIsToBeOrphaned) {
  put_secret("one");
  put_widget("o");
  start();
  ASSERT_TRUE(becomes(widgets, "o", kReason, "Applied"));
  admin.remove(widgets, key("o"), {.propagation = kube::Propagation::orphan});
  ASSERT_TRUE(becomes(widgets, "o", "/metadata/finalizers", {"orphan"}));
  EXPECT_NE(find(deployments, "o"), Object());
}

TEST_F(Widgets, GetOverConflictsAndLoseNoOthersChange) {
  put_secret("one");
  start();
  int rounds = 0;
  ASSERT_TRUE(comes_true([&] {
    const std::string name = "c-" + std::to_string(rounds++);
    put_widget(name);
    for (int n = 0; n < 8; ++n) {
      admin.patch(widgets, key(name),
                  to_object({{"metadata", {{"labels", {{"n" + std::to_string(n), "1"}}}}}}));
    }
    return metric("rest_client_requests_total", R"(code="409")") > 0;
  }));
  for (int round = 0; round < rounds; ++round) {
    const std::string name = "c-" + std::to_string(round);
    ASSERT_TRUE(becomes(widgets, name, kReason, "Applied"));
    EXPECT_EQ(kube::from_object(held(find(widgets, name))["metadata"]["labels"]).size(), 8U);
  }
  EXPECT_EQ(metric("controller_runtime_reconcile_panics_total"), 0);
}

TEST_F(Widgets, AThousandSettledOnesCauseNoWrite) {
  const int count = RECONQ_SANITIZED ? 50 : 1000;
  put_secret("one");
  for (int n = 0; n < count; ++n) put_widget("w-" + std::to_string(n));
  start();
  // Two for each Widget: its finalizer and its status. It also creates two objects.
  ASSERT_TRUE(comes_true([&] {
    std::this_thread::sleep_for(300ms);  // A scrape is cheaper than a list, but not free.
    return metric("rest_client_requests_total", R"(code="200",host=")" + cluster.url().substr(8) +
                                                    R"(",method="PATCH")") >= 2 * count;
  })) << text_in(log);
  for (const Object& widget : admin.list(widgets, {.namespace_name = namespace_name})) {
    ASSERT_EQ(widget["status"]["conditions"][0]["reason"].string(), "Applied") << widget.dump();
  }
  EXPECT_EQ(metric("rest_client_requests_total", R"(method="PATCH")"), 2 * count);

  // After a restart it runs every key again. Its only PUT is its Lease's.
  stop();
  start();
  ASSERT_TRUE(comes_true([&] {
    return metric("controller_runtime_reconcile_total", "success") >= count &&
           metric("rest_client_requests_total", R"(method="PUT")") >= 3;
  }));
  for (const char* method : {"PATCH", "POST", "DELETE"}) {
    EXPECT_EQ(metric("rest_client_requests_total", method), 0) << method;
  }
}

}  // namespace
}  // namespace reconq::test
