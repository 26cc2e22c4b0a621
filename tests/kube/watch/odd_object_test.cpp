// One object that cannot be read or transformed, against a server that follows a script.
#include <atomic>
#include <stdexcept>

#include "kube/watch/scripted_source.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

/// `data` comes before the metadata, as in a custom resource.
std::string item_with(const std::string& data, const std::string& name, int version,
                      const std::string& uid = "u") {
  return R"({"data":)" + data + ',' + item(name, version, uid).substr(1);
}

/// The ways in which one object can fail.
enum class Flaw : std::uint8_t { too_large, too_deep, transform_throws };

class OddObject : public ScriptedSource, public testing::WithParamInterface<Flaw> {
 protected:
  static std::string odd(const std::string& name, int version, const std::string& uid = "u") {
    const std::size_t size = GetParam() == Flaw::too_large ? 60'000 : 20'000;
    const std::string data = GetParam() == Flaw::transform_throws
                                 ? "true"
                                 : std::string(size, '[') + std::string(size, ']');
    return item_with(data, name, version, uid);
  }

  /// It stores each object's resource version.
  auto versions(const std::vector<Step>& steps, std::chrono::milliseconds backoff = 1h) {
    serve(steps, {.max_object_bytes = 100'000});
    const auto version_of = [](const Object& object) {
      if (object["data"].has_value()) throw std::runtime_error("no");
      return std::string(object.resource_version());
    };
    options.backoff = Backoff::exponential(backoff, 1h);
    return kube::make_source(*client, things, {}, version_of, options);
  }
};

TEST_P(OddObject, HoldsUpNoOtherInAListAndIsReportedByKey) {
  Following following(versions({page(5, item("a", 1) + ',' + odd("odd", 2) + ',' + item("b", 3)),
                                stalls_after(line("MODIFIED", item("odd", 6)))}));
  EXPECT_EQ(following.events(3), (Texts{"add n/a", "add n/b", "add n/odd"}));
  EXPECT_EQ(following.error_keys(), Texts{"n/odd"});
}

TEST_P(OddObject, KeepsItsLastGoodVersionInAWatchAndItsDeleteArrives) {
  Following following(
      versions({page(5, item("a", 1) + ',' + item("b", 2)),
                stalls_after(line("MODIFIED", odd("a", 6)) + line("MODIFIED", odd("b", 7)) +
                             line("DELETED", odd("b", 8)) + added("c", 9))}));
  EXPECT_EQ(following.events(4), (Texts{"add n/a", "add n/b", "tombstone n/b", "add n/c"}));
  EXPECT_EQ(following.error_keys(), (Texts{"n/a", "n/b", "n/b"}));
  EXPECT_EQ(*following.informer.store().get("n/a"), "1");
}

TEST_P(OddObject, LooksDeletedInARelistOnlyIfItHasAnotherUid) {
  const auto source =
      versions({page(5, item("kept", 1) + ',' + item("remade", 2)), fails(410, "Expired"),
                page(9, odd("kept", 6) + ',' + odd("remade", 8, "another") + ',' + item("c", 9))},
               1ms);
  Following following(source);
  EXPECT_EQ(following.events(5), (Texts{"add n/kept", "add n/remade", "tombstone n/remade",
                                        "resync n/kept", "add n/c"}));
  EXPECT_EQ(following.error_keys(), (Texts{"", "n/kept", "n/remade"}));
  EXPECT_EQ(*following.informer.store().get("n/kept"), "1");
}

INSTANTIATE_TEST_SUITE_P(EachFlaw, OddObject,
                         testing::Values(Flaw::too_large, Flaw::too_deep, Flaw::transform_throws));

TEST_F(ScriptedSource, CallsATransformThatThrewAgainWithNoList) {
  // A short watch ends at once, and a long one stays open. The first of those has an event.
  server.emplace([first = std::make_shared<std::atomic<bool>>(true)](const FakeRequest& request,
                                                                     FakeReply& reply) {
    if (request.query("watch").empty()) return page(5, item("listed", 1))(reply);
    const int next = std::stoi(request.query("resourceVersion")) + 1;
    if (std::stoi(request.query("timeoutSeconds")) < 300) return sends(bookmark(next))(reply);
    stalls_after(first->exchange(false) ? added("watched", next) : "")(reply);
  });
  client.emplace(kube::ClientOptions{.kubeconfig = server->kubeconfig()});
  const auto every_third = [calls = std::make_shared<int>(0)](Object&& object) {
    const Object consumed = std::move(object);
    // It must not pass for the source's own.
    if (++*calls % 3 != 0) throw kube::Error("no", 410, "Gone");
    return std::string(consumed.name());
  };
  Following following(kube::make_source(*client, things, {}, every_third, options));
  EXPECT_EQ(following.events(2), (Texts{"add n/listed", "add n/watched"}));
  EXPECT_EQ(*following.informer.store().get("n/watched"), "watched");
  EXPECT_EQ(std::ranges::count(following.error_keys(), "n/listed"), 1);
  EXPECT_EQ(std::ranges::count(following.error_keys(), "n/watched"), 1);
  EXPECT_EQ(std::ranges::count_if(
                server->requests(),
                [](const FakeRequest& request) { return request.query("watch").empty(); }),
            1);
}

TEST_F(ScriptedSource, LogsAnObjectOverTheLimitAndClientListRefusesToLeaveItOut) {
  const Step list =
      page(5, item("a", 1) + ',' + item_with(kube::quote(std::string(500, 'x')), "big", 2));
  serve({list, list}, {.max_object_bytes = 500});
  const std::string why =
      "reconq: GET /api/v1/things: bad reply: the object n/big is over "
      "ClientOptions::max_object_bytes, which is 500";
  try {
    ADD_FAILURE() << client->list(things).size() << " were listed";
  } catch (const kube::Error& error) {
    EXPECT_EQ(error.what(), why);
  }
  const CapturedLog log;
  Informer<std::string, Object> informer(source());
  informer.start();
  const LogRecord record = log.await(1).at(0);
  EXPECT_EQ(record.key, "n/big");
  EXPECT_TRUE(record.message.ends_with(why)) << record.message;
}

}  // namespace
}  // namespace reconq::test
