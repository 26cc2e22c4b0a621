// The series of Kubernetes clients and leader elections. The replicator's cluster test has a
// leader.
#include <optional>
#include <string>

#include <reconq/kube/client.hpp>
#include <reconq/kube/leader_election.hpp>

#include "kube/fake_server.hpp"
#include "metrics/scrape.hpp"

namespace reconq::test {
namespace {

struct KubeSeries : testing::Test {
  [[nodiscard]] kube::Client new_client() const {
    return kube::Client({.kubeconfig = server.kubeconfig()});
  }

  static void be_refused(const kube::Client& client) {
    EXPECT_THROW(static_cast<void>(client.get({"v1", "configmaps"}, "a/b")), kube::Error);
  }

  [[nodiscard]] double refusals() const {
    return Scrape(metrics)[R"(rest_client_requests_total{code="403",host="127.0.0.1:)" +
                           std::to_string(server.port()) + R"(",method="GET"})"];
  }

  const FakeServer server{
      [](const FakeRequest&, FakeReply& reply) { reply.fail(403, "Forbidden", "no"); }};
  Metrics metrics;
};

TEST_F(KubeSeries, RequestsAreSummedOverClientsAndACopyCountsOnce) {
  const kube::Client first = new_client();
  const kube::Client second = new_client();
  metrics.add(first);
  metrics.add(kube::Client(first));
  metrics.add(second);
  be_refused(first);
  be_refused(first);
  be_refused(second);
  EXPECT_EQ(refusals(), 3);
}

TEST_F(KubeSeries, AClientThatHasGoneKeepsItsCountsAndNotItsConnections) {
  const kube::Client lasting = new_client();
  metrics.add(lasting);
  {
    const kube::Client brief = new_client();
    metrics.add(brief);
    be_refused(brief);
  }
  EXPECT_EQ(refusals(), 1);
  EXPECT_TRUE(server.await_open_connections(0));
  be_refused(lasting);
  EXPECT_EQ(refusals(), 2);
}

TEST_F(KubeSeries, AnElectionIsNamedByItsLeaseUntilItGoes) {
  const Queue<int> queue;
  metrics.add("shop", queue);
  const kube::LeaseOptions lease{.name = "shop"};
  std::optional<kube::LeaderElection> election(std::in_place, new_client(), lease);
  metrics.add(*election);
  EXPECT_EQ(Scrape(metrics)[R"(leader_election_master_status{name="shop"})"], 0);

  const kube::LeaderElection rival(new_client(), lease);
  EXPECT_TRUE(rejects("shop", [&] { metrics.add(rival); }));
  election.reset();
  EXPECT_TRUE(Scrape(metrics).after("leader_election_").empty());
  metrics.add(rival);
  EXPECT_EQ(Scrape(metrics).after("leader_election_").size(), 1U);
}

}  // namespace
}  // namespace reconq::test
