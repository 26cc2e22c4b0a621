#include <gtest/gtest.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <reconq/kube/leader_election.hpp>
#include <reconq/kube/shards.hpp>

#include "kube/fake_server.hpp"

namespace reconq::test {
namespace {

using namespace std::chrono_literals;

class KubeLeases : public testing::Test {
 protected:
  std::string complaint_about(const kube::LeaseOptions& lease, std::size_t buckets = 1) try {
    const kube::Shards shards(client, {lease, buckets});
    return "none";
  } catch (const std::invalid_argument& error) {
    const std::string message = error.what();
    return message.substr(0, message.find(" must"));
  }

  FakeServer server{[](const FakeRequest&, FakeReply& reply) { reply.stall(); }};
  const kube::Client client{{.kubeconfig = server.kubeconfig()}};
};

TEST_F(KubeLeases, BadOptionsNameTheirField) {
  const std::string lease = "reconq: LeaseOptions::";
  EXPECT_EQ(complaint_about({.name = "a.b-1"}, 1024), "none");
  for (const char* name : {"", "A", "a/b", "-a", "a..b", "a,b=c"}) {
    EXPECT_EQ(complaint_about({.name = name}), lease + "name") << name;
  }
  EXPECT_EQ(complaint_about({.name = std::string(64, 'a')}), "reconq: ShardOptions::lease.name");
  EXPECT_EQ(complaint_about({.name = "a"}, 0), "reconq: ShardOptions::buckets");
  EXPECT_EQ(complaint_about({.name = "a", .namespace_name = "b/c"}), lease + "namespace_name");
  EXPECT_EQ(complaint_about({.name = "a", .identity = "\xff"}), lease + "identity");
  EXPECT_EQ(complaint_about({.name = "a", .lease_duration = 10s}), lease + "lease_duration");
  EXPECT_EQ(complaint_about({.name = "a", .lease_duration = 25h}), lease + "lease_duration");
  EXPECT_EQ(complaint_about({.name = "a", .retry_period = 0s}), lease + "retry_period");
  EXPECT_EQ(complaint_about({.name = "a", .retry_period = 9s}), lease + "renew_deadline");
  EXPECT_EQ(complaint_about({.name = "a", .renew_deadline = 1s, .retry_period = 100ms}),
            lease + "renew_deadline");
}

// Replicas of different releases must agree. The numbers are those of `xxhsum -H3`, modulo 1,000.
TEST_F(KubeLeases, AKeysBucketNeverChanges) {
  const kube::Shards shards(client, {{.name = "a"}, 1000});
  EXPECT_EQ(shards.bucket_of(""), 138U);
  EXPECT_EQ(shards.bucket_of("default/web"), 387U);
  EXPECT_EQ(shards.bucket_of(std::string(300, 'x')), 492U);
}

TEST_F(KubeLeases, StopEndsARequestThatHangs) {
  kube::LeaderElection election(client, {.name = "a", .lease_duration = 2h, .renew_deadline = 1h});
  election.start();
  ASSERT_TRUE(server.await_requests(1));
  election.stop();
  EXPECT_FALSE(election.is_leader());
  EXPECT_EQ(server.requests().size(), 1U);
}

// Each write lands, and every other one gets no answer.
TEST(KubeLeasesWithLostReplies, ALeaderKeepsItsTermAndThenReleases) {
  std::mutex mutex;
  std::condition_variable written;
  kube::Object stored;
  int writes = 0;
  FakeServer server([&](const FakeRequest& request, FakeReply& reply) {
    const std::lock_guard lock(mutex);
    if (request.method == "GET") {
      return void(writes == 0 ? reply.fail(404, "NotFound") : reply.send(200, stored.dump()));
    }
    const kube::Object lease = kube::Object::parse(request.body);
    if (lease.resource_version() != stored.resource_version())
      return void(reply.fail(409, "Conflict"));
    stored = lease.merged(kube::Object::parse(R"({"metadata":{"resourceVersion":")" +
                                              std::to_string(++writes) + "\"}}"));
    written.notify_all();
    if (writes % 2 == 1) reply.send(200, stored.dump());
  });
  std::vector<std::size_t> changes;
  kube::LeaderElection election(kube::Client({.kubeconfig = server.kubeconfig()}),
                                {.name = "a",
                                 .lease_duration = 2h,
                                 .renew_deadline = 1h,
                                 .retry_period = 1ms,
                                 .on_change = [&](std::size_t held) { changes.push_back(held); }});
  election.start();
  std::unique_lock lock(mutex);
  ASSERT_TRUE(written.wait_for(lock, 60s, [&] { return writes > 20; }));
  lock.unlock();
  election.stop();
  lock.lock();
  EXPECT_EQ(changes, (std::vector<std::size_t>{1, 0}));
  EXPECT_EQ(stored["spec"]["holderIdentity"].string(), "");
}

TEST_F(KubeLeases, AControllerThatHasStartedIsRefused) {
  Controller<std::string> controller([](std::string_view, Context&) { return Result::done(); });
  controller.start();
  kube::LeaderElection election(client, {.name = "a"});
  EXPECT_THROW(election.add_controller(controller), std::logic_error);
  controller.add("a");
  EXPECT_TRUE(controller.wait_idle(60s));
}

}  // namespace
}  // namespace reconq::test
