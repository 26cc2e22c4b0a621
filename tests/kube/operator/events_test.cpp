// The event recorder, on a client with no server.
#include <map>
#include <mutex>

#include <reconq/kube.hpp>
#include <reconq/kube/values.hpp>

#include "kube/watch/following.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

using kube::Object;

class Events : public testing::Test {
 protected:
  static Object pod(const std::string& name = "web") {
    return kube::to_object({{"apiVersion", "v1"},
                            {"kind", "Pod"},
                            {"metadata", {{"namespace", "n"}, {"name", name}, {"uid", name}}}});
  }

  kube::TestReply answer(const kube::TestRequest& request) {
    ++requests;
    const std::lock_guard lock(server);
    if (status != 200) return {.status = status};
    const std::string name = request.method == "POST"
                                 ? std::string(request.body.name())
                                 : request.path.substr(request.path.rfind('/') + 1);
    if (stored.contains(name) == (request.method == "POST"))
      return {.status = stored.contains(name) ? 409 : 404};
    stored[name] = stored[name].merged(request.body);
    return {.body = stored[name]};
  }

  /// The count of each message, once all are sent.
  using Counts = std::map<std::string, std::int64_t>;
  Counts counts() {
    EXPECT_TRUE(recorder.flush(kPatience));
    Counts found;
    for (const auto& [name, event] : stored) {
      found[std::string(event["message"].string().value_or(""))] +=
          event["count"].integer().value_or(0);
    }
    return found;
  }

  const CapturedLog log;
  ManualClock clock;
  std::mutex server;
  std::atomic<int> status = 200;
  std::atomic<int> requests = 0;
  std::map<std::string, Object> stored;
  const kube::Client client{
      {.user_agent = "me/1", .respond = std::bind_front(&Events::answer, this)}};
  kube::EventRecorder recorder{client, {.clock = &clock}};
};

TEST_F(Events, ARepeatRaisesTheCountEvenAfterTheEventHasExpired) {
  recorder.warning(pod(), "Failed", "no");
  EXPECT_EQ(counts(), (Counts{{"no", 1}}));
  recorder.warning(pod(), "Failed", "no");
  EXPECT_EQ(counts(), (Counts{{"no", 2}}));
  ASSERT_EQ(stored.size(), 1U);
  EXPECT_TRUE(kube::contains(
      stored.begin()->second,
      Object::parse(R"({"type":"Warning","reason":"Failed","source":{"component":"me"},
      "metadata":{"namespace":"n"},"involvedObject":{"kind":"Pod","name":"web","uid":"web"}})")));
  stored.clear();
  recorder.warning(pod(), "Failed", "no");
  EXPECT_EQ(counts(), (Counts{{"no", 3}}));
  EXPECT_THROW(recorder.normal(Object(), "Seen", ""), std::invalid_argument);
}

TEST_F(Events, FromTheTenthMessageTheyAreCombinedUntilAGap) {
  for (int n = 1; n <= 12; ++n) recorder.normal(pod(), "Step", std::to_string(n));
  EXPECT_EQ(counts().size(), 10U);
  EXPECT_EQ(counts()["(combined from similar events): 12"], 3);
  clock.advance(11min);
  recorder.normal(pod(), "Step", "13");
  EXPECT_EQ(counts()["13"], 1);
}

TEST_F(Events, AFloodIsLimitedForEachObjectAndTypeButStillCounted) {
  for (int n = 0; n < 25; ++n) recorder.normal(pod(), "Step", "flood");
  EXPECT_EQ(counts()["flood"], 25);
  for (int n = 0; n < 75; ++n) recorder.normal(pod(), "Step", "flood");
  recorder.warning(pod(), "Step", "warning");
  recorder.normal(pod("db"), "Step", "other");
  EXPECT_EQ(counts(), (Counts{{"flood", 25}, {"warning", 1}, {"other", 1}}));
  EXPECT_EQ(recorder.stats().limited, 75U);
  clock.advance(301s);
  recorder.normal(pod(), "Step", "flood");
  EXPECT_EQ(counts()["flood"], 101);
}

TEST_F(Events, AStalledServerHoldsUpNoCallerAndTheBacklogIsBounded) {
  std::unique_lock stall(server);
  recorder.normal(pod(), "Seen", "first");
  ASSERT_TRUE(comes_true([&] { return requests == 1; }));
  for (int n = 0; n < 4200; ++n) recorder.normal(pod("p" + std::to_string(n)), "Seen", "later");
  EXPECT_EQ(recorder.stats().dropped, 4201U - 4096U);
  status = 403;
  stall.unlock();
  EXPECT_EQ(counts(), Counts());
  EXPECT_EQ(requests, 4097);
  EXPECT_EQ(log.await(1).at(0).source, "event recorder");
}

TEST_F(Events, AnOutageIsWaitedOutForTwelveTries) {
  const auto advance_until = [&](const auto& done) {
    return comes_true([&] { return done() || (clock.advance(13s), false); });
  };
  status = 503;
  recorder.normal(pod(), "Seen", "lost");
  ASSERT_TRUE(advance_until([&] { return recorder.stats().dropped == 1; }));
  EXPECT_EQ(requests, 12);
  recorder.normal(pod(), "Seen", "late");
  ASSERT_TRUE(comes_true([&] { return requests == 13; }));
  status = 200;
  ASSERT_TRUE(advance_until([&] { return recorder.stats().sent == 1; }));
  EXPECT_EQ(counts(), (Counts{{"late", 1}}));
}

TEST_F(Events, TheDestructorSendsWhatWaits) {
  kube::EventRecorder(client, {.shutdown_timeout = kPatience}).normal(pod(), "Seen", "last");
  EXPECT_EQ(counts(), (Counts{{"last", 1}}));
}

}  // namespace
}  // namespace reconq::test
