// The source and Client::list against a real API server.
#include <atomic>
#include <random>
#include <ranges>
#include <sstream>

#include "kube/cluster.hpp"
#include "kube/watch/following.hpp"

namespace reconq::test {
namespace {

using kube::Object;

constexpr std::chrono::seconds kLong(300);

/// While it is closed, a source with its backoff waits there.
struct Gap {
  std::atomic<bool> closed = false;
  std::atomic<int> waiting = 0;
  const Backoff backoff = Backoff::custom([this](std::uint32_t) {
    waiting += closed ? 1 : 0;
    comes_true([this] { return !closed; }, kLong);
    return 200ms;
  });
};

class RealSource : public ClusterTest {
 protected:
  [[nodiscard]] Object config_map(const std::string& name, const std::string& labels = "{}") const {
    return Object::parse(R"({"metadata":{"name":")" + name + R"(","namespace":")" + namespace_name +
                         R"(","labels":)" + labels + "}}");
  }
  [[nodiscard]] std::string key(const std::string& name) const {
    return namespace_name + '/' + name;
  }

  /// How many requests to list config maps the server has answered.
  [[nodiscard]] int lists_served() const {
    std::istringstream metrics(cluster.request("GET", "/metrics").body);
    int count = 0;
    for (std::string line; std::getline(metrics, line);) {
      if (line.starts_with("apiserver_request_total{") &&
          line.find(R"(resource="configmaps",scope="namespace")") != std::string::npos &&
          line.find(R"(verb="LIST")") != std::string::npos) {
        count += std::stoi(line.substr(line.rfind(' ')));
      }
    }
    return count;
  }

  /// Against a list that the fixture fetched, so that no reader under test has seen it.
  [[nodiscard]] bool equals_server(const Store<std::string, Object>& store) const {
    const Object list = Object::parse(
        cluster.request("GET", "/api/v1/namespaces/" + namespace_name + "/configmaps").body);
    const Object type = Object::parse(R"({"apiVersion":"v1","kind":"ConfigMap"})");
    const auto items = list["items"].items();
    return std::cmp_equal(std::ranges::distance(items), store.size()) &&
           std::ranges::all_of(items, [&](kube::Json item) {
             const Object expected = Object::parse(item.dump()).merged(type);
             const auto stored = store.get(expected.key());
             return stored && *stored == expected;
           });
  }

  const kube::Resource maps{"v1", "configmaps"};
  const kube::Client client{{.kubeconfig = cluster.admin_kubeconfig()}};
  /// Sources get a client of their own, so that every change must reach them by list or watch.
  const kube::Client watcher{{.kubeconfig = cluster.admin_kubeconfig()}};
};

TEST_F(RealSource, FollowsASelectionAndDropsWhatCeasesToMatch) {
  const std::string match = R"({"example.com/tier":"web"})";
  client.create(maps, config_map("a", match));
  client.create(maps, config_map("other-tier", R"({"example.com/tier":"db"})"));
  client.create(maps, config_map("skipped", R"({"example.com/tier":"web","skip":""})"));
  client.create(maps, config_map("by-name", match));
  client.create(maps, config_map("a", match)
                          .merged(Object::parse(R"({"metadata":{"namespace":")" +
                                                cluster.fresh_namespace() + "\"}}")));
  const kube::Selection selection{namespace_name, "example.com/tier in (web, api),!skip",
                                  "metadata.name!=by-name,metadata.name!=x&y+z%#"};
  EXPECT_EQ(client.list(maps, selection), std::vector{client.get(maps, key("a"))});
  EXPECT_EQ(client.list(maps, {.labels = selection.labels, .fields = selection.fields}).size(), 2);

  Following following(kube::make_source(watcher, maps, selection));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));
  const Object made = client.create(maps, config_map("b", R"({"example.com/tier":"api"})"));
  client.create(maps, config_map("unlabelled"));
  client.patch(maps, key("a"), config_map("a", R"({"skip":"now"})"));
  client.patch(maps, key("skipped"), config_map("skipped", R"({"skip":null})"));
  EXPECT_EQ(following.events(4), (Texts{"add " + key("a"), "add " + key("b"), "delete " + key("a"),
                                        "add " + key("skipped")}));
  EXPECT_EQ(*following.informer.store().get(key("b")), made);
  EXPECT_EQ(following.messages(), Texts{});
}

TEST_F(RealSource, ListsInPages) {
  for (int n = 0; n < 10; ++n) client.create(maps, config_map("m" + std::to_string(n)));
  const int before = lists_served();
  Following following(kube::make_source(watcher, maps, {namespace_name}, {.page_size = 3}));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));
  EXPECT_TRUE(comes_true([&] { return lists_served() == before + 4; }));
  EXPECT_EQ(following.keys().size(), 10);
  EXPECT_TRUE(equals_server(following.informer.store()));
}

TEST_F(RealSource, FollowsAResourceWithNoNamespaces) {
  Following following(kube::make_source(watcher, {"v1", "namespaces"}));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));
  EXPECT_NE(following.informer.store().get(namespace_name), nullptr);
  const std::string later = cluster.fresh_namespace();
  ASSERT_TRUE(comes_true([&] { return following.informer.store().get(later) != nullptr; }));
  EXPECT_EQ(following.informer.store().get(later)->kind(), "Namespace");
}

TEST_F(RealSource, WaitsForACustomResourceAndFollowsIt) {
  const kube::Resource gadgets{"source.example.com/v1", "gadgets"};
  Following following(
      kube::make_source(watcher, gadgets, {namespace_name},
                        [](const Object& gadget) { return gadget["size"].integer().value_or(-1); },
                        {.backoff = Backoff::exponential(50ms, 200ms)}));
  EXPECT_TRUE(following.errors(1).at(0).starts_with("404"));
  client.create({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, Object::parse(R"({
    "metadata": {"name": "gadgets.source.example.com"},
    "spec": {"group": "source.example.com", "scope": "Namespaced",
      "names": {"plural": "gadgets", "kind": "Gadget", "listKind": "Gadgetry"},
      "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema":
        {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})"));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));

  const Object body =
      Object::parse(R"({"apiVersion":"source.example.com/v1","kind":"Gadget","size":3})");
  const std::vector made{client.create(gadgets, config_map("a").merged(body)),
                         client.create(gadgets, config_map("b").merged(body))};
  EXPECT_EQ(client.list(gadgets, {namespace_name}), made);
  client.remove(gadgets, key("a"));
  EXPECT_EQ(following.events(3),
            (Texts{"add " + key("a"), "add " + key("b"), "delete " + key("a")}));
  EXPECT_EQ(*following.informer.store().get(key("b")), 3);
}

TEST_F(RealSource, ReportsABadSelectorAndMissingRights) {
  Following bad(kube::make_source(watcher, maps, {.labels = "a in"}));
  EXPECT_EQ(bad.errors(1).at(0), "400 BadRequest");
  Following denied(
      kube::make_source(kube::Client({.kubeconfig = cluster.nobody_kubeconfig()}), maps));
  EXPECT_EQ(denied.errors(1).at(0), "403 Forbidden");
  EXPECT_FALSE(bad.informer.has_synced() || denied.informer.has_synced());
}

// The server passes a ControllerRevision's data through as it came.
TEST_F(RealSource, ReadsWhateverTheServerAcceptsInARawField) {
  const kube::Resource revisions{"apps/v1", "controllerrevisions"};
  const auto deep = [](std::size_t levels) {
    return std::string(levels, '[') + std::string(levels, ']');
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {deep(1100), deep(1100)},           {deep(9990), deep(9990)},
      {R"("a\ud800b")", "\"a\uFFFDb\""},  {"\"caf\xe9\"", "\"caf\uFFFD\""},
      {"100000000000000000000", "1e+20"}, {R"({"k":1,"k":2})", R"({"k":1,"k":2})"}};
  const auto create_each = [&](const std::string& prefix) {
    for (std::size_t n = 0; n < cases.size(); ++n) {
      const Cluster::Reply reply = cluster.request(
          "POST", "/apis/apps/v1/namespaces/" + namespace_name + "/controllerrevisions",
          R"({"metadata":{"name":")" + prefix + std::to_string(n) +
              R"("},"revision":1,"data":{"x":)" + cases[n].first + "}}");
      EXPECT_EQ(reply.status, 201) << n << ' ' << reply.body.substr(0, 500);
    }
  };
  create_each("listed-");
  Following following(kube::make_source(watcher, revisions, {namespace_name}));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));
  create_each("watched-");
  ASSERT_EQ(following.events(2 * cases.size()).size(), 2 * cases.size());

  const std::vector<Object> listed = client.list(revisions, {namespace_name});
  ASSERT_EQ(listed.size(), 2 * cases.size());
  for (std::size_t n = 0; n < listed.size(); ++n) {
    EXPECT_EQ(listed[n]["data"]["x"].dump(), cases[n % cases.size()].second);
    EXPECT_TRUE(*following.informer.store().get(listed[n].key()) == listed[n]) << n;
    EXPECT_TRUE(client.get(revisions, listed[n].key()) == listed[n]) << n;
    EXPECT_TRUE(client.remove(revisions, listed[n].key()));
  }
  EXPECT_TRUE(comes_true([&] { return following.keys().empty(); }));
  EXPECT_EQ(following.messages(), Texts{});
}

TEST_F(RealSource, GoesOnPastAnObjectThatIsTooLargeOrMakesTheTransformThrow) {
  const kube::Client small({.kubeconfig = cluster.admin_kubeconfig(), .max_object_bytes = 5000});
  const auto name_of = [](const Object& map) {
    if (map["data"].has_value()) throw std::runtime_error("no");
    return std::string(map.name());
  };
  const auto data = [](std::size_t size) {
    return Object::parse(R"({"data":{"x":")" + std::string(size, 'x') + "\"}}");
  };
  client.create(maps, config_map("a"));
  client.create(maps, config_map("b"));
  client.create(maps, config_map("large").merged(data(1'000'000)));
  client.create(maps, config_map("throws").merged(data(1)));
  Following following(kube::make_source(small, maps, {namespace_name}, name_of));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kPatience));
  client.patch(maps, key("a"), data(1'000'000));
  client.patch(maps, key("b"), data(1));
  client.create(maps, config_map("c"));
  client.remove(maps, key("a"));
  client.remove(maps, key("b"));
  EXPECT_EQ(following.events(5), (Texts{"add " + key("a"), "add " + key("b"), "add " + key("c"),
                                        "tombstone " + key("a"), "tombstone " + key("b")}));
  EXPECT_EQ(following.error_keys(),
            (Texts{key("large"), key("throws"), key("a"), key("b"), key("a"), key("b")}));
}

TEST_F(RealSource, IsRightAgainAfterEtcdIsRestored) {
  const auto set = [&](const std::string& name, int value) {
    const Object map = client.patch(
        maps, key(name), Object::parse(R"({"data":{"n":")" + std::to_string(value) + "\"}}"));
    return std::stol(std::string(map.resource_version()));
  };
  for (const char* name : {"busy", "changed", "deleted"}) client.create(maps, config_map(name));
  cluster.back_up_etcd();
  Gap gap;
  Following behind(
      kube::make_source(watcher, maps, {namespace_name},
                        {.stall_timeout = 2s, .backoff = Backoff::exponential(200ms, 200ms)}));
  Following caught_up(kube::make_source(watcher, maps, {namespace_name},
                                        {.stall_timeout = 2s, .backoff = gap.backoff}));
  client.remove(maps, key("deleted"));
  client.create(maps, config_map("created"));
  long lost = 0;
  for (int n = 0; n < 200; ++n) lost = set("changed", n);
  ASSERT_TRUE(comes_true([&] {
    return equals_server(behind.informer.store()) && equals_server(caught_up.informer.store());
  }));

  gap.closed = true;
  cluster.restore_etcd();
  ASSERT_LT(set("busy", 0), lost);
  EXPECT_TRUE(comes_true([&] { return equals_server(behind.informer.store()); }));
  EXPECT_EQ(behind.keys(), (Texts{key("busy"), key("changed"), key("deleted")}));
  for (int n = 1; set("busy", n) < lost + 100; ++n) {
  }
  gap.closed = false;
  EXPECT_TRUE(comes_true([&] { return equals_server(caught_up.informer.store()); }));
}

TEST_F(RealSource, EndsEqualToTheServerAcrossRestartsAndA410) {
  constexpr int kObjects = 5000;
  constexpr int kVictims = 100;  // Left alone by the writers, and deleted during the gap.
  constexpr int kWriters = 4;
  const auto name = [](int n) { return "m" + std::to_string(n); };

  Gap gap;
  std::atomic<int> created = 0;
  std::atomic<int> changes = 0;
  // It costs the server less than an apply.
  const auto create_unless_there = [&](const std::string& called) {
    try {
      client.create(maps, config_map(called));
    } catch (const kube::AlreadyExists&) {  // NOLINT(bugprone-empty-catch): by a faster writer.
    }
  };
  const auto write = [&](const std::stop_token& stop, int first) {
    std::mt19937 random(static_cast<unsigned>(first));
    for (int next = first; !stop.stop_requested();) {
      try {
        const std::string any = name(kVictims + static_cast<int>(random() % (kObjects - kVictims)));
        if (next < kObjects) {
          create_unless_there(name(next));
          next += kWriters;
          ++created;
        } else if (random() % 4 == 0) {
          changes += client.remove(maps, key(any)) ? 1 : 0;
        } else {
          client.apply(maps, config_map(any).merged(Object::parse(
                                 R"({"apiVersion":"v1","kind":"ConfigMap","data":{"n":")" +
                                 std::to_string(random()) + "\"}}")));
          ++changes;
        }
      } catch (const kube::Error&) {
        std::this_thread::sleep_for(50ms);  // The server is away.
      }
    }
  };
  const auto churn = [&] {
    const int goal = changes + 500;
    return comes_true([&] { return changes >= goal; }, kLong);
  };
  std::vector<std::jthread> writers;
  const auto start_writers = [&] {
    const int first = created;
    for (int n = 0; n < kWriters; ++n) writers.emplace_back(write, first + n);
  };

  start_writers();
  ASSERT_TRUE(comes_true([&] { return created >= kObjects / 2; }, kLong));
  Following following(kube::make_source(watcher, maps, {namespace_name},
                                        {.stall_timeout = 1h, .backoff = gap.backoff}));
  const Store<std::string, Object>& store = following.informer.store();
  ASSERT_TRUE(comes_true([&] { return created == kObjects; }, kLong));
  ASSERT_TRUE(following.informer.wait_for_sync({}, kLong));
  ASSERT_TRUE(churn());
  cluster.start_server();
  ASSERT_TRUE(churn());
  writers.clear();
  ASSERT_TRUE(comes_true([&] { return equals_server(store); }, kLong));
  // The first may come in a list. The second shows that a watch is open.
  for (const char* marker : {"first", "second"}) {
    client.create(maps, config_map(marker));
    ASSERT_TRUE(comes_true([&] { return store.get(key(marker)) != nullptr; }, kLong));
  }
  start_writers();

  // A server that has just started knows nothing of the changes before that.
  gap.closed = true;
  cluster.stop_server();
  ASSERT_TRUE(comes_true([&] { return gap.waiting != 0; }));
  const std::size_t earlier_errors = following.errors().size();
  cluster.start_server();
  for (int n = 0; n < kVictims; ++n) ASSERT_TRUE(client.remove(maps, key(name(n))));
  ASSERT_TRUE(churn());
  cluster.start_server();
  gap.closed = false;
  ASSERT_TRUE(comes_true([&] { return store.get(key(name(0))) == nullptr; }, kLong));
  ASSERT_TRUE(churn());
  writers.clear();

  EXPECT_TRUE(comes_true([&] { return equals_server(store); }, kLong));
  EXPECT_GT(store.size(), kObjects / 2);
  const Texts errors = following.errors();
  EXPECT_GE(std::ranges::count(errors | std::views::drop(earlier_errors), "410 Expired"), 1);
  EXPECT_EQ(std::ranges::count(errors, "0 BadReply"), 0);
  const Texts events = following.events();
  for (int n = 0; n < kVictims; ++n) {
    EXPECT_EQ(std::ranges::count(events, "tombstone " + key(name(n))), 1) << n;
  }
  const InformerStats stats = following.informer.stats();
  EXPECT_GT(stats.deleted, stats.tombstones);
  EXPECT_GT(stats.updated, 0);
  EXPECT_GT(stats.unchanged, 0);
}

TEST_F(RealSource, AnObjectThatIsMadeAgainDuringAGapIsADeleteAndAnAdd) {
  client.create(maps, config_map("a"));
  Gap gap;
  const kube::SourceOptions options{.backoff = gap.backoff};
  Following whole(kube::make_source(watcher, maps, {namespace_name}, options));
  Following named(kube::make_source(
      watcher, maps, {namespace_name}, [](const Object& map) { return std::string(map.name()); },
      options));
  ASSERT_TRUE(whole.informer.wait_for_sync({}, kPatience) &&
              named.informer.wait_for_sync({}, kPatience));
  // Its event shows that the watches are open.
  client.create(maps, config_map("b"));
  ASSERT_EQ(whole.events(2).size() + named.events(2).size(), 4);
  gap.closed = true;
  cluster.start_server({"--watch-cache=false"});
  ASSERT_TRUE(comes_true([&] { return gap.waiting == 2; }));
  client.remove(maps, key("a"));
  client.create(maps, config_map("a"));
  cluster.compact();
  gap.closed = false;
  const Texts expected{"add " + key("a"), "add " + key("b"), "tombstone " + key("a"),
                       "add " + key("a")};
  for (Texts events : {whole.events(5), named.events(5)}) {
    events.resize(expected.size());
    EXPECT_EQ(events, expected);
  }
}

}  // namespace
}  // namespace reconq::test
