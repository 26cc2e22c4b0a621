// Client::list against a server that follows a script.
#include "kube/watch/scripted_source.hpp"

namespace reconq::test {
namespace {

TEST_F(ScriptedSource, ClientListsTheSameWay) {
  serve({page(1, item("dropped", 1), "x"), fails(410, "Expired"), page(5, item("a", 1), "y"),
         page(5, item("b", 2))});
  const Object type = Object::parse(R"({"apiVersion":"v1","kind":"Thing"})");
  EXPECT_EQ(client->list(things), (std::vector{Object::parse(item("a", 1)).merged(type),
                                               Object::parse(item("b", 2)).merged(type)}));
}

TEST_F(ScriptedSource, ClientListThrowsWhereTheSourceReports) {
  const auto reason = [&](const std::stop_token& stop = {}) -> std::string {
    try {
      return std::to_string(client->list(things, {}, {stop}).size());
    } catch (const kube::Error& error) {
      return cause_of(error);
    }
  };
  const Step busy = fails(429, "TooManyRequests", "Retry-After: 1\r\n");
  serve({fails(410, "Gone"), sends("[]"), busy, busy, stalls_after("{")}, {.timeout = 2s});
  EXPECT_EQ(reason(), "Gone");
  EXPECT_EQ(reason(), "BadReply");
  EXPECT_EQ(reason(), "TooManyRequests");
  EXPECT_EQ(reason(), "Timeout");
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(reason(stop.get_token()), "Cancelled");
}

TEST_F(ScriptedSource, AListWithATimeoutOfItsOwnOutwaitsTheClients) {
  serve({fails(429, "TooManyRequests", "Retry-After: 1\r\n"), page(5, item("a", 1))},
        {.timeout = 1ns});
  EXPECT_EQ(client->list(things, {}, {.timeout = 1h}).size(), 1U);
}

TEST_F(ScriptedSource, AListWaitsOutTheRetryAfterOfAServerError) {
  serve({page(5, item("a", 1), "x"), fails(503, "ServiceUnavailable", "Retry-After: 1\r\n"),
         page(5, item("b", 2))});
  EXPECT_EQ(client->list(things).size(), 2U);
}

TEST_F(ScriptedSource, AListDoesNotWaitForAVersionThatIsTooLarge) {
  serve({page(5), fails(410, "Expired"),
         fails(504, "Timeout", "Retry-After: 1\r\n", "Too large resource version: 5, current: 3"),
         page(3)});
  const Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list 5", "list", "watch 3"}));
}

TEST(KubeList, NeedsNoResourceVersion) {
  FakeServer server([](const FakeRequest&, FakeReply& reply) {
    reply.send(200,
               R"({"kind":"NodeMetricsList","metadata":{},"items":[{"metadata":{"name":"a"}}]})");
  });
  const kube::Client client({.kubeconfig = server.kubeconfig()});
  EXPECT_EQ(client.list({"metrics.k8s.io/v1beta1", "nodes"}).at(0).kind(), "NodeMetrics");
}

}  // namespace
}  // namespace reconq::test
