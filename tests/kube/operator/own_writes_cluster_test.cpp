// Reading your own writes, and the conventions, against a real server.
#include <array>
#include <deque>
#include <map>
#include <random>

#include <reconq/kube/values.hpp>

#include "kube/fake_server.hpp"
#include "kube/held.hpp"
#include "kube/lease/lease_support.hpp"

namespace reconq::test {
namespace {

using kube::Object;
using kube::to_object;
using Cache = Informer<std::string, Object>;
using Versions = std::map<std::string, std::string>;

const kube::Resource kMaps{"v1", "configmaps"};
const kube::Resource kPods{"v1", "pods"};

class RealWrites : public LeaseTest {
 protected:
  [[nodiscard]] std::string key(const std::string& name) const {
    return namespace_name + '/' + name;
  }
  [[nodiscard]] Object named(const std::string& name, nlohmann::json body = {}) const {
    body["metadata"]["name"] = name;
    body["metadata"]["namespace"] = namespace_name;
    return to_object(body);
  }
  [[nodiscard]] Object pod(const std::string& name) const {
    return named(name, {{"spec", {{"containers", {{{"name", "c"}, {"image", "i"}}}}}}});
  }

  [[nodiscard]] Versions on_server(const kube::Resource& resource,
                                   const kube::Selection& selection) const {
    Versions versions;
    for (const Object& object : admin.list(resource, selection))
      versions[object.key()] = object.resource_version();
    return versions;
  }
  static Versions in(const Cache& cache) {
    Versions versions;
    for (const auto& object : cache.store().list())
      versions[object->key()] = object->resource_version();
    return versions;
  }
  static void sync(auto& cache) {
    cache.start();
    ASSERT_TRUE(cache.wait_for_sync({}, 60s));
  }

  /// It passes requests on to the server, but answers no watch.
  const FakeServer deaf_server{[this](const FakeRequest& request, FakeReply& reply) {
    if (request.query("watch") == "true") return reply.stall();
    const Cluster::Reply answer = cluster.request(request.method, request.target, request.body);
    reply.send(static_cast<int>(answer.status), answer.body);
  }};
  const kube::Client deaf{{.kubeconfig = deaf_server.kubeconfig()}};
};

TEST_F(RealWrites, EachIsInEveryStoreWhenItReturnsWithTheWatchOrWithout) {
  for (const kube::Client& client : {admin, deaf}) {
    namespace_name = cluster.fresh_namespace();
    std::vector<kube::Selection> selections;
    for (const char* labels :
         {"", "a", "!a", "a=1", " a != 1 ", "a in (1, ),b notin (2)", "a>1", "a==2,b<2"}) {
      selections.push_back({namespace_name, labels});
    }
    selections.push_back({"", "", "metadata.name!=m0,metadata.namespace=" + namespace_name});
    std::deque<Cache> caches;
    for (const kube::Selection& selection : selections)
      sync(caches.emplace_back(kube::make_source(client, kMaps, selection)));

    std::mt19937 random(
        7);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed): it must repeat.
    const std::array<nlohmann::json, 4> values{nullptr, "", "1", "2"};
    for (int step = 0; step < 100; ++step) {
      const std::string name = "m" + std::to_string(random() % 3);
      const auto found = caches[0].store().get(key(name));
      const Object labelled = to_object(
          {{"metadata",
            {{"labels", {{"a", values.at(random() % 4)}, {"b", values.at(random() % 4)}}}}}});
      if (const auto choice = random() % 6; !found) {
        client.create(kMaps, named(name).merged(labelled));
      } else if (choice == 0) {
        EXPECT_TRUE(client.remove(kMaps, key(name)));
      } else if (choice == 1) {
        (found->finalizers().empty() ? kube::add_finalizer : kube::remove_finalizer)(
            client, kMaps, *found, "x.example/f", {});
      } else {
        client.update(kMaps, found->merged(labelled));  // A stale version would be a Conflict.
      }
      std::vector<Versions> cached;
      cached.reserve(caches.size());
      for (const Cache& cache : caches) cached.push_back(in(cache));
      for (std::size_t i = 0; i < caches.size(); ++i) {
        ASSERT_EQ(cached[i], on_server(kMaps, selections[i]))
            << step << ": " << selections[i].labels;
      }
    }
  }
}

TEST_F(RealWrites, PodsFollowBindingsFieldSelectorsGracePeriodsAndEvictions) {
  Cache all(kube::make_source(deaf, kPods, {namespace_name}));
  Cache pending(kube::make_source(deaf, kPods, {namespace_name, "", "spec.nodeName="}));
  Cache placed(kube::make_source(deaf, kPods, {namespace_name, "", "spec.nodeName=n1"}));
  for (Cache* cache : {&all, &pending, &placed}) sync(*cache);
  const auto sizes = [&] {
    EXPECT_EQ(in(all), on_server(kPods, {namespace_name}));
    return std::array{all.store().size(), pending.store().size(), placed.store().size()};
  };
  using Sizes = std::array<std::size_t, 3>;

  for (const char* name : {"a", "b", "c"}) deaf.create(kPods, pod(name));
  EXPECT_EQ(sizes(), (Sizes{3, 3, 0}));
  deaf.create(kPods,
              named("a", {{"kind", "Binding"}, {"apiVersion", "v1"}, {"target", {{"name", "n1"}}}}),
              {.subresource = "binding"});
  EXPECT_EQ(sizes(), (Sizes{3, 2, 1}));
  deaf.remove(kPods, key("a"));  // It has a node, so it stays for its grace period.
  EXPECT_EQ(sizes(), (Sizes{3, 2, 1}));
  EXPECT_TRUE(placed.store().get(key("a"))->deleting());
  deaf.remove(kPods, key("b"));
  EXPECT_EQ(sizes(), (Sizes{2, 1, 1}));
  deaf.create(kPods, named("c", {{"kind", "Eviction"}, {"apiVersion", "policy/v1"}}),
              {.subresource = "eviction"});
  EXPECT_EQ(sizes(), (Sizes{1, 0, 1}));
}

TEST_F(RealWrites, OtherWaysOfDeletingAreToldApart) {
  const kube::Resource accounts{"v1", "serviceaccounts"};
  const kube::Resource namespaces{"v1", "namespaces"};
  Cache account_cache(kube::make_source(deaf, accounts, {namespace_name}));
  Cache namespace_cache(kube::make_source(deaf, namespaces));
  Cache map_cache(kube::make_source(deaf, kMaps, {namespace_name}));
  admin.create(kMaps, named("m"));
  for (Cache* cache : {&account_cache, &namespace_cache, &map_cache}) sync(*cache);

  deaf.remove(accounts, key("default"));  // The reply is the object, as if it were there.
  EXPECT_EQ(account_cache.store().size(), 0U);
  admin.remove(kMaps, key("m"));
  admin.create(kMaps, named("m"));
  deaf.remove(kMaps, key("m"));  // The store has an earlier object of this name.
  EXPECT_EQ(map_cache.store().size(), 0U);
  deaf.remove(namespaces, namespace_name);  // Its spec has the finalizer.
  ASSERT_NE(namespace_cache.store().get(namespace_name), nullptr);
  EXPECT_TRUE(namespace_cache.store().get(namespace_name)->deleting());
}

TEST_F(RealWrites, NoRunReadsAVersionOlderThanItsLastWrite) {
  constexpr int kObjects = 100;
  constexpr int kSteps = 5;
  for (int n = 0; n < kObjects; ++n)
    admin.create(kMaps, named("m" + std::to_string(n), {{"data", {{"step", "0"}}}}));
  Informer<std::string, int> steps(
      kube::make_source(admin, kMaps, {namespace_name}, [](const Object& map) {
        return std::stoi(std::string(map["data"]["step"].string().value_or("")));
      }));
  std::array<int, kObjects> written{};
  Controller<std::string> controller(
      [&](std::string_view name, Context&) {
        int& last = written.at(std::stoul(std::string(name.substr(name.rfind('m') + 1))));
        EXPECT_EQ(*steps.store().get(name), last);
        if (last == kSteps) return Result::done();
        admin.patch(kMaps, name, to_object({{"data", {{"step", std::to_string(++last)}}}}));
        return Result::after(0s);
      },
      {.workers = 8});
  enqueue_key(steps, controller);
  sync(steps);
  controller.start();
  ASSERT_TRUE(controller.wait_idle(120s));
  EXPECT_EQ(steps.stats().updated, std::uint64_t{kObjects} * kSteps);
}

TEST_F(RealWrites, ConcurrentFinalizersAndEditsLoseNothing) {
  const Object stale = admin.create(kMaps, named("m", {{"data", {{"kept", "1"}}}}));
  {
    std::vector<std::jthread> threads;
    for (const char* name : {"x.example/a", "x.example/b", "x.example/c"}) {
      threads.emplace_back([&, name] { kube::add_finalizer(admin, kMaps, stale, name); });
    }
  }
  const Object trimmed =
      held(admin.get(kMaps, key("m")))
          .merged(to_object({{"data", nullptr}, {"metadata", {{"finalizers", nullptr}}}}));
  admin.edit(kMaps, trimmed,
             [](const Object& map) { return map.merged(to_object({{"data", {{"new", "2"}}}})); });
  const Object last = kube::add_finalizer(admin, kMaps, trimmed, "x.example/d");
  EXPECT_EQ(last.finalizers().size(), 4U);
  EXPECT_EQ(last["data"].dump(), R"({"kept":"1","new":"2"})");
}

TEST_F(RealWrites, TheServerTakesEventsOfAnyObjectAndCountsRepeats) {
  const kube::Resource events{"v1", "events"};
  const Object map = admin.create(kMaps, named("m"));
  const Object role =
      admin.get({"rbac.authorization.k8s.io/v1", "clusterroles"}, "system:basic-user");
  kube::EventRecorder recorder(admin, {.component = "test"});
  for (int n = 0; n < 3; ++n) {
    recorder.warning(map, "Broken", "a \"quote\", a\nline and \xff");
    ASSERT_TRUE(recorder.flush(60s));
  }
  recorder.normal(role, "Seen", std::string(5000, 'x'));
  ASSERT_TRUE(recorder.flush(60s));
  EXPECT_EQ(recorder.stats().dropped, 0U);
  const std::vector<Object> found = admin.list(events, {namespace_name});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0]["count"].integer(), 3);
  EXPECT_EQ(found[0]["message"].string(), "a \"quote\", a\nline and \uFFFD");
  EXPECT_EQ(admin.list(events, {"default", "", "reason=Seen"}).size(), 1U);
}

}  // namespace
}  // namespace reconq::test
