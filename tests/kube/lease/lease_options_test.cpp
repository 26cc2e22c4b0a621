#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <future>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <reconq/kube/leader_election.hpp>
#include <reconq/kube/shards.hpp>

#include "kube/fake_server.hpp"
#include "support/captured_log.hpp"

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
  const CapturedLog log;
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
  EXPECT_FALSE(log.records().empty());
  EXPECT_EQ(stored["spec"]["holderIdentity"].string(), "");
}

/// Lets the Lease be created, and from then on shows it as another's.
void give_and_take_away(const FakeRequest& request, FakeReply& reply) {
  const auto version = kube::Object::parse(R"({"metadata":{"resourceVersion":"1"}})");
  if (request.index == 0) {
    reply.fail(404, "NotFound");
  } else if (request.method == "POST") {
    reply.send(200, kube::Object::parse(request.body).merged(version).dump());
  } else if (request.method == "PUT") {
    reply.fail(409, "Conflict");
  } else {
    reply.send(200, R"({"metadata":{"resourceVersion":"2"},"spec":{"holderIdentity":"other"}})");
  }
}

/// The first `count` records that an election logs against that server, and any that follow them.
std::multiset<std::string> logged_by(const FakeServer::Handler& handler, kube::LeaseOptions options,
                                     std::size_t count) {
  const CapturedLog log;
  const FakeServer server(handler);
  options.name = "a";
  options.namespace_name = "n";
  options.lease_duration = 2h;
  options.renew_deadline = 1h;
  options.retry_period = 1ms;
  kube::LeaderElection election(kube::Client({.kubeconfig = server.kubeconfig()}), options);
  election.start();
  EXPECT_GE(log.await(count).size(), count);
  EXPECT_TRUE(server.await_requests(10));
  election.stop();
  std::multiset<std::string> messages;
  for (const LogRecord& record : log.records()) {
    EXPECT_EQ(record.source + ' ' + record.key, "a n/a");
    messages.insert(record.message);
  }
  return messages;
}

TEST(KubeLeaseLog, HasAFailureThatNoHookTakes) {
  const auto messages =
      logged_by([](const FakeRequest&, FakeReply& reply) { reply.fail(403, "Forbidden"); }, {}, 1);
  ASSERT_FALSE(messages.empty());
  EXPECT_NE(messages.begin()->find("403 Forbidden"), std::string::npos) << *messages.begin();
}

TEST(KubeLeaseLog, HasALossAndWhatHooksThrow) {
  using Messages = std::multiset<std::string>;
  const std::string loss = "keeping the Lease failed: reconq: Lease n/a was taken or deleted";
  EXPECT_EQ(logged_by(give_and_take_away, {}, 1), Messages{loss});
  EXPECT_EQ(logged_by(give_and_take_away, {.on_error = [](const kube::LeaseError&) {}}, 0),
            Messages{});
  const auto throws = [](const auto&) { throw std::runtime_error("no"); };
  EXPECT_EQ(logged_by(give_and_take_away, {.on_change = throws, .on_error = throws}, 4),
            (Messages{"on_change threw: no", "on_change threw: no", "on_error threw: no", loss}));
}

/// Loses the Lease during a run that never ends. SIGALRM ends a process that outlives it for long.
void overrun_with_a_log_that_blocks() {
  alarm(30);
  set_log_handler([](const LogRecord& record) {
    // As a write to a full pipe would. std::terminate writes there too. So does TSan's own abort.
    if (RECONQ_THREAD_SANITIZED == 0) flockfile(stderr);
    std::fputs(record.message.c_str(), stderr);
    for (;;) pause();
  });
  std::promise<void> begun;
  const std::shared_future<void> running = begun.get_future();
  const FakeServer server([&](const FakeRequest& request, FakeReply& reply) {
    if (request.method == "PUT") running.wait();
    give_and_take_away(request, reply);
  });
  Controller<std::string> controller([&](std::string_view, Context&) -> Result {
    begun.set_value();
    for (;;) pause();
  });
  kube::LeaderElection election(kube::Client({.kubeconfig = server.kubeconfig()}),
                                {.name = "a",
                                 .lease_duration = 8s,
                                 .renew_deadline = 3s,
                                 .retry_period = 100ms,
                                 .on_error = [](const kube::LeaseError&) {}});
  std::filesystem::remove_all(server.directory().path());  // No destructor will.
  election.add_controller(controller);
  controller.add("hangs");
  controller.start();
  election.start();
  for (;;) pause();
}

TEST(KubeLeaseLog, AHandlerThatBlocksDoesNotKeepAnOverrunAlive) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(overrun_with_a_log_that_blocks(), testing::KilledBySignal(SIGABRT),
              "a run ignored its stop token");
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
