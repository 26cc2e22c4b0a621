// Client against a real API server.
#include <reconq/dispatcher.hpp>

#include "kube/client_support.hpp"
#include "kube/cluster.hpp"
#include "kube/held.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

using kube::Object;

class RealClient : public ClusterTest {
 protected:
  Object map(const std::string& name, const std::string& data = "{}") const {
    return Object::parse(R"({"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":)" +
                         kube::quote(name) + R"(,"namespace":")" + namespace_name +
                         R"("},"data":)" + data + "}");
  }

  kube::Client log_in(const std::string& user) const {
    return client_of(
        files.write("config",
                    "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
                    "clusters: [{name: c, cluster: {server: '" +
                        cluster.url() + "', certificate-authority: '" + cluster.ca_file() +
                        "'}}]\nusers: [{name: u, user: {" + user + "}}]"));
  }

  static Object identity_of(const kube::Client& who) {
    const Object review = who.create({"authentication.k8s.io/v1", "selfsubjectreviews"}, {});
    return Object::parse(review["status"]["userInfo"].dump());
  }

  ScratchDirectory files;
  const kube::Client client = client_of(cluster.admin_kubeconfig());
  const std::string key = namespace_name + "/a";
};

TEST_F(RealClient, CreatesReadsUpdatesAndPatches) {
  EXPECT_THROW((void)client.get(kMaps, key), kube::NotFound);
  const Object made = client.create(kMaps, map("a", R"({"x":"1","y":"2"})"));
  EXPECT_EQ(client.get(kMaps, key), made);
  EXPECT_TRUE(says(error_of([&] { client.create(kMaps, map("a")); }), "AlreadyExists", {"409"}));
  const Object change = made.merged(Object::parse(R"({"data":{"x":"3"}})"));
  EXPECT_EQ(held(client.update(kMaps, change))["data"]["x"].string(), "3");
  EXPECT_THROW(client.update(kMaps, change), kube::Conflict);
  EXPECT_EQ(held(client.patch(kMaps, key, Object::parse(R"({"data":{"y":null}})")))["data"].dump(),
            R"({"x":"3"})");
  const Object unnamed = map("").merged(Object::parse(R"({"metadata":{"generateName":"g-"}})"));
  EXPECT_TRUE(held(client.create(kMaps, unnamed)).name().starts_with("g-"));
}

TEST_F(RealClient, AppliesAndTakesAFieldOnlyByForce) {
  const Object made = client.apply(kMaps, map("a", R"({"x":"1"})"));
  EXPECT_EQ(made["metadata"]["managedFields"][0]["manager"].string(), "kube-client-cluster-tests");
  const Object rival = map("a", R"({"x":"2"})");
  EXPECT_THROW(client.apply(kMaps, rival, {.field_manager = "rival"}), kube::Conflict);
  EXPECT_EQ(held(client.apply(kMaps, rival, {.field_manager = "rival", .force = true}))["data"],
            rival["data"]);
}

TEST_F(RealClient, TwoManagersKeepTheirFieldsAndAFormerOneCanLetGo) {
  const kube::Client other({.kubeconfig = cluster.admin_kubeconfig(), .user_agent = "other/1"});
  const auto data = [&] { return held(client.get(kMaps, key))["data"].dump(); };
  client.apply(kMaps, map("a", R"({"old":"0","x":"0","y":"2"})"), {.field_manager = "reconq"});
  EXPECT_THROW(client.apply(kMaps, map("a", R"({"x":"1"})")), kube::Conflict);
  client.apply(kMaps, map("a", R"({"x":"1"})"), {.force = true});
  other.apply(kMaps, map("a", R"({"y":"2"})"));
  EXPECT_EQ(data(), R"({"old":"0","x":"1","y":"2"})");
  client.apply(kMaps, map("a").merged(Object::parse(R"({"data":null})")),
               {.field_manager = "reconq"});
  EXPECT_EQ(data(), R"({"x":"1","y":"2"})");
  other.apply(kMaps, map("a", R"({"y":"3"})"));
  EXPECT_EQ(data(), R"({"x":"1","y":"3"})");
}

TEST_F(RealClient, AMisspeltFieldIsLoggedOrRefused) {
  const CapturedLog log;
  const Object made = client.create(kMaps, map("a"));
  EXPECT_TRUE(log.records().empty());
  const Object typo = Object::parse(R"({"dtaa":{"x":"1"}})");
  client.patch(kMaps, key, typo);
  ASSERT_EQ(log.records().size(), 1U);
  const LogRecord record = log.records()[0];
  EXPECT_EQ(record.key, key);
  EXPECT_TRUE(record.message.ends_with(R"(unknown field "dtaa")")) << record.message;

  constexpr auto strict = kube::FieldValidation::strict;
  for (const auto& write : std::initializer_list<std::function<void()>>{
           [&] { client.create(kMaps, map("b").merged(typo), {.field_validation = strict}); },
           [&] { client.update(kMaps, made.merged(typo), {.field_validation = strict}); },
           [&] { client.patch(kMaps, key, typo, {.field_validation = strict}); },
           [&] { client.apply(kMaps, map("a").merged(typo), {.field_validation = strict}); }}) {
    const kube::Error error = error_of(write);
    EXPECT_NE(std::string_view(error.what()).find("dtaa"), std::string_view::npos) << error.what();
  }
  client.patch(kMaps, key, typo, {.field_validation = kube::FieldValidation::ignore});
  EXPECT_EQ(log.records().size(), 1U);
}

TEST_F(RealClient, AnEvictionThatABudgetRefusesIsSentOnce) {
  const kube::Resource pods{"v1", "pods"};
  const kube::Resource budgets{"policy/v1", "poddisruptionbudgets"};
  const auto named = [&](const std::string& members) {
    return Object::parse(R"({"metadata":{"name":"a","namespace":")" + namespace_name + "\"}," +
                         members + "}");
  };
  client.create(pods, named(R"("spec":{"containers":[{"name":"c","image":"i"}]})"));
  client.patch(
      pods, key,
      Object::parse(
          R"({"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}})"),
      {.subresource = "status"});
  client.create(budgets, named(R"("spec":{"minAvailable":1,"selector":{}})"));
  const auto evict = [&](Duration timeout) {
    return error_of([&] {
      client.create(pods, named(R"("apiVersion":"policy/v1","kind":"Eviction")"),
                    {.subresource = "eviction", .timeout = timeout});
    });
  };
  // Until the budget's controller has seen it, the server asks for a wait, which here does not fit.
  EXPECT_EQ(evict(9s).retry_after(), 10s);
  client.patch(budgets, key,
               Object::parse(R"({"status":{"observedGeneration":1,"disruptionsAllowed":0,)"
                             R"("currentHealthy":1,"desiredHealthy":1,"expectedPods":1}})"),
               {.subresource = "status"});
  const kube::Error refusal = evict(30s);
  EXPECT_TRUE(says(refusal, "TooManyRequests", {"429", "disruption budget"}));
  EXPECT_EQ(refusal.retry_after(), 0s);
  const kube::RequestCount last = client.request_counts().back();
  EXPECT_EQ(last.code + " " + last.method + " " + std::to_string(last.count), "429 POST 2");
}

TEST_F(RealClient, AnUpdateWithNoVersionReplacesAConfigMapButNotACustomResourceOrALease) {
  client.create(kMaps, map("a"));
  EXPECT_EQ(held(client.update(kMaps, map("a", R"({"x":"1"})")))["data"]["x"].string(), "1");

  const std::string group = namespace_name + ".example.com";
  client.create(
      {"apiextensions.k8s.io/v1", "customresourcedefinitions"},
      Object::parse(
          R"({"metadata":{"name":"things.)" + group + R"("},"spec":{"group":")" + group +
          R"(","scope":"Namespaced","names":{"plural":"things","kind":"Thing"},"versions":[{"name":"v1",)"
          R"("served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}})"));
  for (const auto& [kind, resource] : std::map<std::string, kube::Resource>{
           {"Thing", {group + "/v1", "things"}}, {"Lease", {"coordination.k8s.io/v1", "leases"}}}) {
    const kube::Resource& things = resource;
    const Object bare = map("a").merged(Object::parse(
        R"({"data":null,"apiVersion":")" + things.api_version + R"(","kind":")" + kind + "\"}"));
    // A new resource is served a moment after it is defined.
    ASSERT_TRUE(
        comes_true([&] { return error_of([&] { client.create(things, bare); }).status() == -1; }));
    EXPECT_TRUE(says(error_of([&] { client.update(things, bare); }), "Invalid",
                     {"422", "resourceVersion", "must be specified"}));
    EXPECT_EQ(client.update(things, client.get(things, key)).key(), key);
  }
}

TEST_F(RealClient, AnyTextSurvivesEachWrite) {
  // The server reads an apply as YAML, which gives some of these a meaning that JSON does not.
  for (const std::string& text :
       {std::string("\"\\/\t\n\x01 #: \xC2\xA0\xE2\x82\xAC\xC3\xA9\xF0\x9F\x98\x80"),
        std::string("a\x7F"), std::string("a \xC2\x85 b"), std::string("\xC2\x9F"),
        std::string("a \xE2\x80\xA8 b \xE2\x80\xA9 c"),
        std::string("\xEF\xBB\xBF\xEF\xBF\xBE\xEF\xBF\xBF"), std::string(900'000, 'x')}) {
    const Object object = map("a", R"({"x":)" + kube::quote(text) + "}");
    EXPECT_EQ(held(client.apply(kMaps, object))["data"]["x"].string(), text);
    client.remove(kMaps, key);
    EXPECT_EQ(held(client.create(kMaps, object))["data"]["x"].string(), text);
    client.remove(kMaps, key);
  }
}

TEST_F(RealClient, WritesStatusOnlyThroughItsSubresource) {
  const kube::Resource quotas{"v1", "resourcequotas"};
  const Object bare = Object::parse(
      R"({"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"a","namespace":")" +
      namespace_name + R"("}})");
  const auto status = [](const std::string& pods) {
    return Object::parse(R"({"status":{"used":{"pods":")" + pods + R"("}}})");
  };
  const auto used = [](const Object& quota) { return quota["status"]["used"]["pods"].dump(); };
  client.create(quotas, bare);
  EXPECT_EQ(used(client.patch(quotas, key, status("1"))), "null");
  EXPECT_EQ(used(client.patch(quotas, key, status("2"), {.subresource = "status"})), R"("2")");
  EXPECT_EQ(used(client.update(quotas, bare.merged(status("3")), {.subresource = "status"})),
            R"("3")");
  client.apply(quotas, bare.merged(status("4")), {.subresource = "status", .force = true});
  EXPECT_EQ(used(client.get(quotas, key, {.subresource = "status"})), R"("4")");
}

TEST_F(RealClient, RemovesOnlyIfItsPreconditionsHold) {
  const Object made = client.create(kMaps, map("a"));
  EXPECT_THROW(client.remove(kMaps, key, {.uid = "other"}), kube::Conflict);
  EXPECT_THROW(client.remove(kMaps, key, {.resource_version = "1"}), kube::Conflict);
  EXPECT_TRUE(client.remove(
      kMaps, key,
      {.uid = std::string(made.uid()), .resource_version = std::string(made.resource_version())}));
  EXPECT_FALSE(client.remove(kMaps, key));
  EXPECT_FALSE(client.remove(kMaps, "no-such-namespace/a"));
  EXPECT_THROW(client.remove({"v1", "configmap"}, key), kube::NotFound);
  EXPECT_THROW(client.remove({"absent.test/v1", "things"}, key), kube::NotFound);
  EXPECT_THROW(client.remove(kMaps, "a"), kube::Error);

  client.create(kMaps, map("a"));
  EXPECT_TRUE(client.remove(kMaps, key, {.propagation = kube::Propagation::foreground}));
  EXPECT_EQ(held(client.get(kMaps, key))["metadata"]["finalizers"].dump(),
            R"(["foregroundDeletion"])");
}

TEST_F(RealClient, HandlesAClusterScopedObjectWithAnOddName) {
  const kube::Resource roles{"rbac.authorization.k8s.io/v1", "clusterroles"};
  const std::string name = namespace_name + ": a?b#c&d+\xC3\xA9";
  client.create(roles, Object::parse(R"({"metadata":{"name":)" + kube::quote(name) + "}}"));
  EXPECT_EQ(client.update(roles, client.get(roles, name)).key(), name);
  EXPECT_TRUE(client.remove(roles, name));
  EXPECT_FALSE(client.remove(roles, name));
}

TEST_F(RealClient, LogsInByTokenCertificateAndPlugin) {
  EXPECT_EQ(held(identity_of(client))["username"].string(), "admin");
  EXPECT_EQ(held(identity_of(log_in("client-certificate: " + cluster.client_certificate_file() +
                                    ", client-key: " + cluster.client_key_file())))["username"]
                .string(),
            "certified");
  const auto plugin = [&](const std::string& status) {
    const std::string output = files.write(
        "output",
        R"({"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1","status":{)" +
            status + "}}");
    return identity_of(
        log_in("exec: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: [" +
               output + "]}"));
  };
  EXPECT_EQ(held(plugin(R"("token":)" + kube::quote(cluster.nobody_token())))["username"].string(),
            "nobody");
  EXPECT_EQ(held(plugin(R"("clientCertificateData":)" +
                        kube::quote(contents_of(cluster.client_certificate_file())) +
                        R"(,"clientKeyData":)" +
                        kube::quote(contents_of(cluster.client_key_file()))))["username"]
                .string(),
            "certified");
  EXPECT_TRUE(says(get_error(log_in("token: s3cret")), "Unauthorized", {"401"}));
  EXPECT_THROW(client_of(cluster.nobody_kubeconfig()).create(kMaps, map("a")), kube::Forbidden);
}

TEST_F(RealClient, Impersonates) {
  EXPECT_EQ(identity_of(log_in(
                "token: '" + cluster.admin_token() +
                "', as: you, as-uid: 7, as-groups: [g], as-user-extra: {x.io/team: [a, b]}")),
            Object::parse(R"({"username":"you","uid":"7","groups":["g","system:authenticated"],)"
                          R"("extra":{"x.io/team":["a","b"]}})"));
}

TEST_F(RealClient, AWriteSucceedsAtOnceAfterTheServerRestarts) {
  client.create(kMaps, map("a"));
  cluster.start_server();
  EXPECT_EQ(held(client.create(kMaps, map("b"))).name(), "b");
}

struct ApplyCall {
  static constexpr std::string_view type = "apply";
  kube::Client client;
  Object object;

  Result execute(Context& context) const {
    try {
      client.apply(kMaps, object, {.stop = context.stop_token()});
      return Result::done();
    } catch (const kube::Error& error) {
      return error.result();
    }
  }
};

struct CreateCall {
  static constexpr std::string_view type = "create";
  kube::Client client;
  Object object;

  Result execute(Context& /*context*/) const {
    client.create(kMaps, object);
    return Result::done();
  }
};

TEST_F(RealClient, AWriteServesAsADispatcherCall) {
  Dispatcher<std::string> dispatcher({.max_retries = 2});
  dispatcher.start();
  const auto outcome = [&](auto call) {
    return dispatcher.add_with_future(key, std::move(call)).get();
  };
  EXPECT_EQ(outcome(ApplyCall{client, map("a", R"({"x":"1"})")}).status, CallStatus::succeeded);
  EXPECT_EQ(held(client.get(kMaps, key))["data"]["x"].string(), "1");

  const CallOutcome invalid = outcome(ApplyCall{client, map("Not_A_Name")});
  EXPECT_EQ(invalid.status, CallStatus::failed);
  EXPECT_EQ(invalid.attempts, 3U);
  EXPECT_EQ(outcome(ApplyCall{client_of(cluster.nobody_kubeconfig()), map("a")}).attempts, 3U);
  const CallOutcome taken = outcome(CreateCall{client, map("a")});
  ASSERT_TRUE(taken.error);
  EXPECT_THROW(std::rethrow_exception(taken.error), kube::Conflict);
}

}  // namespace
}  // namespace reconq::test
