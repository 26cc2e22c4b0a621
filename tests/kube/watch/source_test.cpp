// The source against a server that follows a script.
#include <set>
#include <stdexcept>

#include "kube/watch/scripted_source.hpp"

namespace reconq::test {
namespace {

using Steady = std::chrono::steady_clock;

TEST_F(ScriptedSource, ListsInPagesAndResumesFromEachKindOfEvent) {
  serve({page(5, item("a", 1), "x&y="), page(5, "", "z"), page(5, item("b", 2)),
         sends(added("c", 6)), sends(line("MODIFIED", item("a", 7))),
         sends(line("DELETED", item("b", 8))),
         sends(bookmark(9) + added("cut", 10).substr(0, 40))});
  options.page_size = 2;
  Following following(kube::make_source(*client, things, {"n", "a in (b)", "c!=d"}, options));
  EXPECT_EQ(requests(), (Texts{"list", "list next=x&y=", "list next=z", "watch 5", "watch 6",
                               "watch 7", "watch 8", "watch 9"}));
  EXPECT_EQ(following.events(),
            (Texts{"add n/a", "add n/b", "add n/c", "update n/a", "delete n/b"}));
  EXPECT_EQ(following.errors(), Texts{});
  EXPECT_EQ(waits(), Ints{});

  std::set<int> timeouts;
  for (const FakeRequest& request : server->requests()) {
    EXPECT_EQ(request.path(), "/api/v1/namespaces/n/things");
    EXPECT_EQ(request.query("labelSelector") + request.query("fieldSelector"), "a in (b)c!=d");
    EXPECT_EQ(request.query("limit"), request.index < 3 ? "2" : "");
    if (request.index < 3) continue;
    EXPECT_EQ(request.query("allowWatchBookmarks"), "true");
    timeouts.insert(std::stoi(request.query("timeoutSeconds")));
  }
  EXPECT_GT(timeouts.size(), 1);
  EXPECT_GE(*timeouts.begin(), 300);
  EXPECT_LT(*timeouts.rbegin(), 600);
}

TEST_F(ScriptedSource, ResumesAfterFailuresThatLoseNothing) {
  serve({page(5), fails(429, "TooManyRequests"), sends(error_line(429, "TooManyRequests")),
         fails(403, "Forbidden"), fails(503, "ServiceUnavailable"),
         drops_after(added("a", 6) + "{\"type\""), drops_after("{"), [](FakeReply&) {}});
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "watch 5", "watch 5", "watch 5", "watch 5",
                               "watch 6", "watch 6", "watch 6"}));
  EXPECT_EQ(following.errors(),
            (Texts{"429 TooManyRequests", "429 TooManyRequests", "403 Forbidden",
                   "503 ServiceUnavailable", "0 Connection", "0 Connection", "0 Connection"}));
  EXPECT_EQ(waits(), (Ints{1, 2, 3, 4, 1, 2, 3}));
}

TEST_F(ScriptedSource, WaitsForRetryAfterInHeadersEventsAndLists) {
  const Step busy = fails(429, "TooManyRequests", "Retry-After: 1\r\n");
  const Steady::time_point start = Steady::now();
  serve({page(5, item("a", 1), "x"), busy, page(5), busy,
         sends(error_line(429, "TooManyRequests", R"(,"details":{"retryAfterSeconds":1})"))});
  Following following(source());
  EXPECT_EQ(requests(),
            (Texts{"list", "list next=x", "list next=x", "watch 5", "watch 5", "watch 5"}));
  EXPECT_GE(Steady::now() - start, 3s);
  EXPECT_EQ(following.keys(), Texts{"n/a"});
}

TEST_F(ScriptedSource, ListsAgainWhenEventsMayBeMissing) {
  const std::vector<std::pair<Step, std::string>> cases{
      {fails(410, "Gone"), "410 Gone"},
      {stalls_after(error_line(410, "Expired")), "410 Expired"},
      {too_large(), "504 Timeout"},
      {fails(400, "BadRequest"), "400 BadRequest"},
      {stalls_after(error_line(503, "ServiceUnavailable")), "503 ServiceUnavailable"},
      {stalls_after(error_line(504, "Timeout")), "504 Timeout"},
      {stalls_after("garbage"), "0 BadReply"},
      {stalls_after(added("", 6) + added("x", 7)), "0 BadReply"},
      {stalls_after(added(std::string(5000, 'x'), 6)), "0 BadReply"}};
  for (const auto& [step, error] : cases) {
    SCOPED_TRACE(error);
    serve({page(5, item("a", 1) + ',' + item("b", 2) + ',' + item("c", 3) + ',' + item("d", 4)),
           step, page(9, item("b", 2) + ',' + item("c", 8) + ',' + item("d", 4, "another"))},
          {.max_object_bytes = 500});
    Following following(source());
    EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list 5", "watch 9"}));
    EXPECT_EQ(following.errors(), Texts{error});
    EXPECT_EQ(following.events(),
              (Texts{"add n/a", "add n/b", "add n/c", "add n/d", "tombstone n/a", "resync n/b",
                     "update n/c", "tombstone n/d", "add n/d"}));
  }
}

TEST_F(ScriptedSource, FallsBackToACurrentList) {
  const Step gone = fails(410, "Expired");
  serve({page(5), gone, gone, page(6), gone, too_large(), page(3), gone,
         fails(503, "ServiceUnavailable"), fails(400, "BadRequest"), page(7, "", "x"), page(7),
         gone, page(8, "", "y"), page(8)});
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list 5", "list", "watch 6", "list 6", "list",
                               "watch 3", "list 3", "list 3", "list", "list next=x", "watch 7",
                               "list 7", "list next=y", "watch 8"}));
  EXPECT_EQ(waits(), (Ints{1, 2, 3, 4, 5, 6}));
}

TEST_F(ScriptedSource, DropsThePagesOfAListThatExpiresOrFails) {
  const Step gone = fails(410, "Expired");
  const Step first = page(1, item("dropped", 1), "x");
  serve({first, sends(R"({"kind":"ThingList","apiVersion":"v1","items":[)" + item("cut", 1)), first,
         page(1, "", "y"), first, first, gone, first, gone, page(5, item("a", 1))});
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "list next=x", "list", "list next=x", "list next=y", "list",
                               "list next=x", "list", "list next=x", "unpaged", "watch 5"}));
  EXPECT_EQ(following.events(), Texts{"add n/a"});
  EXPECT_EQ(following.errors(), (Texts{"0 BadReply", "0 BadReply"}));
  EXPECT_EQ(following.messages().at(1),
            "reconq: GET /api/v1/things: bad reply: a continue token came twice");
}

TEST_F(ScriptedSource, BacksOffFromWatchesThatBringNothingOrGoBad) {
  serve({page(5), sends(""), sends(bookmark(5)), sends("{\"ty"), sends(bookmark(6)), sends(""),
         sends(bookmark(7) + "garbage"), page(8)});
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "watch 5", "watch 5", "watch 5", "watch 6",
                               "watch 6", "list 7", "watch 8"}));
  EXPECT_EQ(waits(), (Ints{1, 2, 3, 1, 2}));
}

TEST_F(ScriptedSource, AWatchThatLastedStartsTheBackoffAfreshHoweverItEnds) {
  const Step lasts = [](FakeReply& reply) {
    reply.begin_chunks();
    std::this_thread::sleep_for(13s);  // The length under test, and time for the client to be late.
    reply.chunk("garbage");
  };
  serve({page(5), sends(""), sends(""), lasts, page(6)});
  Following following(source());
  EXPECT_EQ(requests().back(), "watch 6");
  EXPECT_EQ(waits(), (Ints{1, 2, 1}));
}

TEST_F(ScriptedSource, AStopDoesNotWaitForTheEventsInHand) {
  serve({page(5), stalls_after(added("a", 6) + added("b", 7) + added("c", 8))});
  std::atomic<Following<Object>*> running{nullptr};
  std::atomic<int> seen{0};
  const auto stops = [&](Object&& object) {
    if (comes_true([&] { return running != nullptr; })) running.load()->informer.stop();
    ++seen;
    return std::move(object);
  };
  Following following(kube::make_source(*client, things, {}, stops));
  running = &following;
  ASSERT_TRUE(comes_true([&] { return seen != 0; }));
  following.informer.stop();
  EXPECT_EQ(seen, 1);
}

TEST_F(ScriptedSource, ChecksTheServersVersionAfterASilenceAndReopensTheWatch) {
  serve({page(5), stalls_after(""), page(10, item("unseen", 6), "more"),
         fails(503, "ServiceUnavailable")});
  options.stall_timeout = 2s;
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list", "watch 5", "watch 5"}));
  EXPECT_EQ(following.errors(), Texts{"503 ServiceUnavailable"});
  EXPECT_EQ(following.events(), Texts{});
  EXPECT_NE(server->requests()[1].connection, server->requests()[2].connection);
}

TEST_F(ScriptedSource, ReportsAWatchWithNoHeaders) {
  serve({page(5), never_answers(), page(5), stalls_after(bookmark(6)), page(6)});
  options.stall_timeout = 2s;
  Following following(source());
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "list", "watch 5", "list 6", "watch 6"}));
  EXPECT_EQ(following.errors(), Texts{"0 Timeout"});
  EXPECT_EQ(waits(), Ints{1});
}

TEST_F(ScriptedSource, StopsInEachWaitAndRequest) {
  options.backoff = Backoff::exponential(std::chrono::hours::max(), std::chrono::hours::max());
  options.stall_timeout = std::chrono::hours::max();
  const std::vector<std::pair<std::vector<Step>, std::size_t>> cases{
      {{never_answers()}, 0},
      {{stalls_after("{")}, 0},
      {{fails(429, "TooManyRequests", "Retry-After: 600\r\n")}, 0},
      {{fails(500, "InternalError")}, 1},
      {{page(5), never_answers()}, 0},
      {{page(5), stalls_after("{")}, 0}};
  for (const auto& [steps, errors] : cases) {
    serve(steps, {.timeout = std::chrono::hours::max()});
    Following following(source());
    ASSERT_TRUE(server->await_requests(steps.size()));
    following.errors(errors);
    following.informer.stop();
    EXPECT_EQ(following.errors().size(), errors);
    EXPECT_EQ(server->requests().size(), steps.size());
  }
}

TEST_F(ScriptedSource, ServesTwoInformers) {
  server.emplace([](const FakeRequest& request, FakeReply& reply) {
    (request.query("watch").empty() ? page(5, item("a", 1)) : stalls_after(added("b", 6)))(reply);
  });
  client.emplace(kube::ClientOptions{.kubeconfig = server->kubeconfig()});
  options.page_size = 0;
  const auto shared = source();
  Following first(shared);
  Following second(shared);
  EXPECT_EQ(first.events(2), (Texts{"add n/a", "add n/b"}));
  EXPECT_EQ(second.events(2), (Texts{"add n/a", "add n/b"}));
  EXPECT_EQ(requests(), Texts{"unpaged"});
}

TEST_F(ScriptedSource, StoresWhatATransformReturns) {
  serve({page(5, item("a", 1) + ',' + item("b", 2, "out")),
         sends(line("MODIFIED", item("b", 6)) + line("MODIFIED", item("a", 7, "out")) +
               added("c", 8) + line("DELETED", item("c", 9)))});
  using Owned = std::unique_ptr<Object>;  // It cannot be copied.
  const auto keep = [](Object&& object) -> std::optional<Owned> {
    if (object.uid() == "out") return std::nullopt;
    return std::make_unique<Object>(std::move(object));
  };
  Following following(kube::make_source(*client, things, {}, keep, options));
  EXPECT_EQ(requests(), (Texts{"list", "watch 5", "watch 9"}));
  EXPECT_EQ(following.events(),
            (Texts{"add n/a", "add n/b", "tombstone n/a", "add n/c", "delete n/c"}));
  EXPECT_EQ(**following.informer.store().get("n/b"), Object::parse(item("b", 6)));
}

TEST_F(ScriptedSource, KeepsTheKeysAndUpdatesOfObjectsWithNoMetadataLeft) {
  serve({page(5, item("a", 1)), sends(line("MODIFIED", item("a", 6)))});
  const auto trim = [](const Object& object) {
    return object.merged(Object::parse(R"({"metadata":null})"));
  };
  Following following(kube::make_source(*client, things, {}, trim));
  EXPECT_EQ(following.events(2), (Texts{"add n/a", "update n/a"}));
}

TEST_F(ScriptedSource, TellsAnObjectThatWasMadeAgainWhateverTheTransformKeeps) {
  const auto events_with = [&](auto transform) {
    serve({page(5, item("a", 1) + ',' + item("b", 2)), fails(410, "Expired"),
           page(9, item("a", 6) + ',' + item("b", 8, "another"))});
    return Following(kube::make_source(*client, things, {}, transform, options)).events(5);
  };
  const Texts expected{"add n/a", "add n/b", "update n/a", "tombstone n/b", "add n/b"};
  EXPECT_EQ(events_with([](Object&& object) { return std::move(object); }), expected);
  EXPECT_EQ(events_with([](const Object&) { return Object(); }), expected);
  EXPECT_EQ(events_with([](const Object&) { return std::optional(7); }), expected);
}

TEST_F(ScriptedSource, RejectsBadArguments) {
  serve({});
  EXPECT_TRUE(rejects("stall_timeout",
                      [&] { kube::make_source(*client, things, {}, {.stall_timeout = 0s}); }));
  EXPECT_THROW(kube::make_source(*client, {"v1", ""}), std::invalid_argument);
  EXPECT_THROW(kube::make_source(*client, things, {"a/b"}), std::invalid_argument);
  EXPECT_EQ(server->connections(), 0);
}

}  // namespace
}  // namespace reconq::test
