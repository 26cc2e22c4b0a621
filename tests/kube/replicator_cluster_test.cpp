// Runs examples/configmap_replicator, with only the rights that its manifest gives.
#include <algorithm>
#include <csignal>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "kube/deployed.hpp"
#include "kube/held.hpp"
#include "kube/lease/lease_support.hpp"

namespace reconq::test {
namespace {

using kube::Object;

const kube::Resource kConfigMaps{"v1", "configmaps"};

class Replicator : public LeaseTest {
 protected:
  Replicator() {
    apply_manifest(admin, RECONQ_EXAMPLES "/configmap_replicator.rbac.yaml");
    kubeconfig = log_in_as(cluster, admin, "configmap-replicator");
  }

  ~Replicator() override {
    replicas.clear();
    for (const char* labels : {"reconq.example/replicate", "reconq.example/copy"}) {
      for (const Object& map : admin.list(kConfigMaps, {.labels = labels})) {
        admin.remove(kConfigMaps, map.key());
      }
    }
  }

  [[nodiscard]] std::string log_path(std::size_t replica) const {
    return cluster.file(namespace_name + '-' + std::to_string(replica) + ".log");
  }

  void launch(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(),
                 {RECONQ_REPLICATOR, "--metrics-port=0", "--health-port=0", "--lease-seconds=6"});
    replicas.emplace_back(flags, log_path(replicas.size()),
                          std::vector<std::string>{"KUBECONFIG=" + kubeconfig});
  }

  void put(const std::string& name, const std::string& value, const std::string& to) const {
    admin.apply(kConfigMaps,
                Object::parse(R"({"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":")" +
                              name + R"(","namespace":")" + namespace_name +
                              R"(","labels":{"reconq.example/replicate":"true"},
                              "annotations":{"reconq.example/to":")" +
                              to + R"("}},"data":{"value":")" + value + R"("}})"));
  }

  /// The data of each copy, by its key.
  using Copies = std::map<std::string, std::string>;
  static std::string data(const std::string& value) { return R"({"value":")" + value + "\"}"; }

  [[nodiscard]] testing::AssertionResult copies_become(const Copies& wanted) const {
    Copies found;
    if (comes_true([&] {
          found.clear();
          for (const Object& copy : admin.list(kConfigMaps, {.labels = "reconq.example/copy"})) {
            found[copy.key()] = copy["data"].dump();
          }
          return found == wanted;
        })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << testing::PrintToString(found) << text_in(log_path(0));
  }

  struct Run {
    std::int64_t began;
    std::int64_t ended;
    std::size_t replica;
  };

  /// A run with no end in its log lasts until `killed`.
  [[nodiscard]] std::map<std::string, std::vector<Run>> logged_runs(std::int64_t killed) const {
    std::map<std::string, std::vector<Run>> runs;
    for (std::size_t replica = 0; replica < replicas.size(); ++replica) {
      std::istringstream log(text_in(log_path(replica)));
      for (std::string line, what, key; std::getline(log, line);) {
        std::int64_t when = 0;
        if (!(std::istringstream(line) >> what >> key >> when)) continue;
        if (what == "begin") runs[key].push_back({when, killed, replica});
        if (what == "end") runs[key].back().ended = when;
      }
    }
    return runs;
  }

  std::string kubeconfig;
  const std::string east = cluster.fresh_namespace();
  const std::string west = cluster.fresh_namespace();
  std::deque<Process> replicas;
};

TEST_F(Replicator, CopiesRepairsAndRemoves) {
  admin.create(kConfigMaps, Object::parse(R"({"metadata":{"name":"b","namespace":")" + west +
                                          R"("},"data":{"own":"1"}})"));
  put("a", "1", east + ", " + west + ",," + namespace_name);
  put("b", "1", "missing,Bad/Name," + west + ',' + east);
  launch();
  Copies wanted{{east + "/a", data("1")}, {west + "/a", data("1")}, {east + "/b", data("1")}};
  ASSERT_TRUE(copies_become(wanted));

  for (const char* drift :
       {R"({"data":{"value":"x","extra":"y"}})", R"({"data":null})",
        R"({"metadata":{"labels":null}})", R"({"metadata":{"annotations":null},"data":null})"}) {
    admin.patch(kConfigMaps, east + "/a", Object::parse(drift));
    ASSERT_TRUE(copies_become(wanted)) << drift;
  }
  admin.remove(kConfigMaps, west + "/a");
  ASSERT_TRUE(copies_become(wanted));

  put("a", "2", west);
  admin.remove(kConfigMaps, namespace_name + "/b");
  ASSERT_TRUE(copies_become({{west + "/a", data("2")}}));
  EXPECT_EQ(held(admin.get(kConfigMaps, west + "/b"))["data"].dump(), R"({"own":"1"})");

  const auto port_after = [&](const std::string& words) {
    const std::string log = text_in(log_path(replicas.size() - 1));
    return std::to_string(std::stoi(log.substr(log.find(words) + words.size())));
  };
  const auto exports = [&](const std::string& text) {
    return page_at(port_after("metrics on port "), "/metrics").find(text) != std::string::npos;
  };
  EXPECT_TRUE(exports(R"(rest_client_requests_total{code="201",host="127.0.0.1:)"));
  EXPECT_EQ(page_at(port_after("health on port "), "/healthz"), "ok");
  EXPECT_EQ(page_at(port_after("health on port "), "/readyz"), "ok");
  replicas[0].signal(SIGTERM);
  EXPECT_EQ(replicas[0].wait(), 0);

  // A source that goes while no replica runs.
  admin.remove(kConfigMaps, namespace_name + "/a");
  launch({"--leader-elect"});
  EXPECT_TRUE(copies_become({}));
  EXPECT_TRUE(exports(R"(leader_election_master_status{name="configmap-replicator"} 1)"));
}

TEST_F(Replicator, ThreeShardedReplicasConvergeAfterOneIsKilled) {
  constexpr int kSources = 60;
  int round = 0;
  Copies wanted;
  const auto change_all = [&](int first = 0) {
    const std::string value = std::to_string(++round);
    wanted.clear();
    for (int n = first; n < kSources; ++n) {
      const std::string name = "map-" + std::to_string(n);
      put(name, value, east + ',' + west);
      wanted[east + '/' + name] = wanted[west + '/' + name] = data(value);
    }
  };
  const auto shared_among = [&](std::size_t count) {
    std::map<std::string, std::size_t> buckets;
    for (const Object& lease : admin.list(kLeases, {"configmap-replicator", "reconq/shards"})) {
      if (lease.name().find("-bucket-") == std::string_view::npos) continue;
      ++buckets[std::string(lease["spec"]["holderIdentity"].string().value_or(""))];
    }
    return buckets.size() == count && !buckets.contains("") &&
           std::ranges::all_of(buckets,
                               [&](const auto& held) { return held.second == 12 / count; });
  };

  // They join, and one dies, while every key keeps changing.
  for (std::size_t count = 1; count <= 3; ++count) {
    launch({"--shards=12"});
    ASSERT_TRUE(comes_true([&] { return change_all(), shared_among(count); })) << count;
  }
  change_all();
  ASSERT_TRUE(copies_become(wanted));
  change_all();
  replicas[1].signal(SIGKILL);
  replicas[1].wait();
  const std::int64_t killed = steady_nanos();
  // A third of these happen in buckets that nobody holds, and nothing repeats them.
  for (int n = 0; n < 20; ++n)
    admin.remove(kConfigMaps, namespace_name + "/map-" + std::to_string(n));
  change_all(20);
  ASSERT_TRUE(copies_become(wanted));
  EXPECT_TRUE(comes_true([&] { return shared_among(2); }));
  for (const std::size_t survivor : {0U, 2U}) replicas[survivor].signal(SIGTERM);
  for (const std::size_t survivor : {0U, 2U}) EXPECT_EQ(replicas[survivor].wait(), 0);

  std::size_t total = 0;
  std::size_t moves = 0;
  std::set<std::size_t> workers;
  for (auto& [key, runs] : logged_runs(killed)) {
    std::ranges::sort(runs, {}, &Run::began);
    total += runs.size();
    for (std::size_t i = 1; i < runs.size(); ++i) {
      ASSERT_LE(runs[i - 1].ended, runs[i].began) << key << " ran on two replicas at once";
      moves += runs[i - 1].replica != runs[i].replica ? 1U : 0U;
      workers.insert(runs[i].replica);
    }
  }
  EXPECT_EQ(workers.size(), 3U);
  EXPECT_GT(moves, 30U);
  std::cout << total << " runs, and " << moves << " times that a key moved\n";
}

}  // namespace
}  // namespace reconq::test
