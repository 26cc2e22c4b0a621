// A source whose server's etcd is restored from a backup, by a script.
#include "kube/watch/scripted_source.hpp"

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

// A watch is asked to end by the time that a list is due, and otherwise after 300 s or more.
TEST_F(ScriptedSource, PlansAListOnlyAfterAFailureThatCanGoWithARestore) {
  const auto plans_list = [&](const Step& failure) {
    serve({page(5), failure});
    const Following following(source());
    EXPECT_EQ(requests(), (Texts{"list", "watch 5", "watch 5"}));
    return std::stoi(server->requests().at(2).query("timeoutSeconds")) < 300;
  };
  EXPECT_FALSE(plans_list(fails(429, "TooManyRequests")));
  EXPECT_FALSE(plans_list(sends(error_line(429, "TooManyRequests"))));
  EXPECT_FALSE(plans_list(fails(403, "Forbidden")));
  EXPECT_TRUE(plans_list(fails(429, "TooManyRequests", {}, "storage is (re)initializing")));
  EXPECT_TRUE(plans_list(fails(503, "ServiceUnavailable")));
  EXPECT_TRUE(plans_list(drops_after("")));
}

// The server may have been restored, and have caught up, during the wait.
TEST_F(ScriptedSource, PlansAListAfterARefusalThatKeptItAwayForTheStallTimeout) {
  serve({page(5), fails(429, "TooManyRequests", "Retry-After: 2\r\n"), page(9)});
  options.stall_timeout = 2s;
  const Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list", "watch 5"}));
  EXPECT_LE(std::stoi(server->requests().at(3).query("timeoutSeconds")), 3);
}

TEST_F(ScriptedSource, ARelistIsAResyncOfWhatIsUnchangedWhateverTheTransformKeeps) {
  // An event has the type that a list's items leave out, and in another place.
  const std::string watched = R"({"apiVersion":"v1",)" + item("watched", 6).substr(1);
  const std::string event =
      line("ADDED", watched.substr(0, watched.size() - 1) + R"(,"kind":"Thing"})");
  const std::string reused = R"({"data":1,)" + item("reused", 2).substr(1);
  const auto events_with = [&](auto transform) {
    serve({page(5, item("same", 1) + ',' + item("reused", 2) + ',' + item("edited", 3)),
           sends(event), fails(410, "Expired"),
           page(9, item("same", 1) + ',' + reused + ',' + item("edited", 8) + ',' +
                       item("watched", 6))});
    return Following(kube::make_source(*client, things, {}, transform, options)).events(8);
  };
  const Texts expected{"add n/same",    "add n/reused",    "add n/edited",    "add n/watched",
                       "resync n/same", "update n/reused", "update n/edited", "resync n/watched"};
  EXPECT_EQ(events_with([](const Object&) { return 7; }), expected);
  EXPECT_EQ(events_with([](const Object& object) {
              return object.merged(Object::parse(R"({"metadata":{"resourceVersion":null}})"));
            }),
            expected);
}

}  // namespace
}  // namespace reconq::test
