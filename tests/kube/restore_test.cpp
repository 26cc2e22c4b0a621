// A source whose server's etcd is restored from a backup, by a script.
#include "kube/scripted_source.hpp"

namespace reconq::test {
namespace {

TEST_F(ScriptedSource, ListsAgainIfASilentServerHasGoneBack) {
  serve({page(10, item("a", 7) + ',' + item("b", 10)), stalls_after(""),
         page(9, item("a", 7), "more"), page(9, item("a", 7))});
  options.stall_timeout = 2s;
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 10", "list", "list", "watch 9"}));
  EXPECT_EQ(server->requests()[2].query("limit"), "1");
  EXPECT_EQ(following.keys(), Texts{"n/a"});
  EXPECT_EQ(following.messages().at(0),
            "reconq: watching /api/v1/things: bad reply: the resource version went back from 10 to "
            "9, as after a restore of etcd");
}

// The server has caught up, so the watch goes on as if nothing had happened.
TEST_F(ScriptedSource, ListsAgainSoonAfterAWatchFailsOrGoesBack) {
  const Object changed = Object::parse(item("a", 1)).merged(Object::parse(R"({"data":"other"})"));
  for (const Step& sign : {drops_after(""), sends(bookmark(4))}) {
    server.emplace([sign, changed](const FakeRequest& request, FakeReply& reply) {
      if (request.index == 0)
        return page(5, item("a", 1) + ',' + item("b", 2) + ',' + item("c", 3))(reply);
      if (request.index == 1) return sign(reply);
      if (request.query("watch").empty())
        return page(1'000'000, changed.dump() + ',' + item("b", 2))(reply);
      EXPECT_TRUE(request.query("resourceVersion").size() > 6 ||
                  std::stoi(request.query("timeoutSeconds")) <= 3);
      sends(bookmark(std::stoi(request.query("resourceVersion")) + 1))(reply);
    });
    client.emplace(kube::ClientOptions{.kubeconfig = server->kubeconfig()});
    options.stall_timeout = 2s;
    Following following(source());
    // The version of n/a was given out twice.
    EXPECT_EQ(following.events(6), (Texts{"add n/a", "add n/b", "add n/c", "tombstone n/c",
                                          "update n/a", "resync n/b"}));
  }
}

}  // namespace
}  // namespace reconq::test
