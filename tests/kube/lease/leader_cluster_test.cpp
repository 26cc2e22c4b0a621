#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <future>
#include <mutex>
#include <optional>
#include <vector>

#include <reconq/controller.hpp>

#include "kube/held.hpp"
#include "kube/lease/lease_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

/// Key 0 runs until it is told to stop. Others end at once.
struct Candidate {
  Candidate(const kube::Client& client, const kube::LeaseOptions& options)
      : election(client, options) {
    election.add_controller(controller);
    controller.start();
    election.start();
  }

  Result reconcile(int key, Context& context) {
    if (key != 0) return ++short_runs, Result::done();
    const std::int64_t began = steady_nanos();
    ++long_runs;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, context.stop_token(), [] { return false; });
    cause = context.stop_cause();
    spans.emplace_back(began, steady_nanos());
    return Result::done();
  }

  auto ended_spans() {
    const std::lock_guard lock(mutex);
    return spans;
  }

  std::atomic<int> short_runs{0};
  std::atomic<int> long_runs{0};
  std::atomic<StopCause> cause{StopCause::none};
  std::mutex mutex;
  std::vector<std::pair<std::int64_t, std::int64_t>> spans;
  Controller<int> controller{std::bind_front(&Candidate::reconcile, this), {.workers = 2}};
  kube::LeaderElection election;
};

class Leader : public LeaseTest {
 protected:
  [[nodiscard]] kube::Object lease() const { return admin.get(kLeases, namespace_name + "/test"); }

  /// Waits while the holder renews for longer than a Lease lasts.
  void outlast_a_lease() const {
    const auto until = std::chrono::steady_clock::now() + 7s;
    std::string version;
    ASSERT_TRUE(comes_true([&] {
      const bool renewed = std::exchange(version, held(lease()).resource_version()) != version;
      return renewed && std::chrono::steady_clock::now() > until;
    }));
  }
};

TEST_F(Leader, AFollowerKeepsItsQueueUntilTheLeaderHandsOver) {
  const CapturedLog log;
  Candidate first(admin, lease_of("first"));
  ASSERT_TRUE(comes_true([&] { return first.election.is_leader(); }));
  // With the same identity, as a restarted pod has.
  Candidate second(admin, lease_of("first"));
  for (const int key : {1, 2, 3}) second.controller.add(key);
  outlast_a_lease();
  EXPECT_FALSE(second.election.is_leader());
  EXPECT_EQ(second.controller.stats().ready, 3U);
  EXPECT_EQ(held(lease())["spec"]["leaseDurationSeconds"].integer(), 6);

  first.election.stop();
  EXPECT_FALSE(first.election.is_leader());
  EXPECT_TRUE(comes_true([&] { return second.short_runs == 3; }));
  EXPECT_EQ(held(lease())["spec"]["leaseTransitions"].integer(), 1);
  second.election.stop();
  EXPECT_EQ(held(lease())["spec"]["holderIdentity"].string(), "");
  for (const LogRecord& record : log.records()) ADD_FAILURE() << record.message;
}

TEST_F(Leader, AFollowerRunsNothingInADrain) {
  Candidate first(admin, lease_of("first"));
  ASSERT_TRUE(comes_true([&] { return first.election.is_leader(); }));
  Candidate second(admin, lease_of("second"));
  second.controller.add(1);
  EXPECT_EQ(second.controller.shutdown(Shutdown::drain, 60s).dropped_delayed, 1U);
  EXPECT_EQ(second.short_runs, 0);
}

TEST_F(Leader, OneThatCannotRenewStopsItsRunsBeforeAnotherLeadsAndKeepsTheirKeys) {
  let_fragile_in(true);
  std::atomic<int> refusals{0};
  std::atomic<std::size_t> changes{0};
  kube::LeaseOptions options = lease_of("first");
  options.on_change = [&](std::size_t held) { EXPECT_EQ(held, ++changes % 2); };
  options.on_error = [&](const kube::LeaseError& error) {
    try {
      std::rethrow_exception(error.exception);
    } catch (const kube::Forbidden&) {
      ++refusals;
    }
  };
  Candidate first(fragile, options);
  first.controller.add(0);
  ASSERT_TRUE(comes_true([&] { return first.long_runs == 1; }));
  Candidate second(admin, lease_of("second"));
  second.controller.add(0);

  refusals = 0;
  let_fragile_in(false);
  ASSERT_TRUE(comes_true([&] { return second.long_runs == 1; }));
  EXPECT_EQ(first.cause, StopCause::lease_ending);
  EXPECT_GT(refusals, 0);
  EXPECT_EQ(changes, 2U);
  let_fragile_in(true);
  second.election.stop();
  EXPECT_LT(first.ended_spans().at(0).second, second.ended_spans().at(0).first);
  // Nobody has added it again.
  EXPECT_TRUE(comes_true([&] { return first.long_runs == 2; }));
}

TEST_F(Leader, AnAsyncRunThatBlocksOnItsStopIsAnOverrunBeforeAnotherLeads) {
  let_fragile_in(true);
  std::promise<AsyncRun<int>> begun;
  std::atomic<std::int64_t> overran{0};
  Controller<int> controller([&](AsyncRun<int> run) { begun.set_value(std::move(run)); });
  kube::LeaseOptions options = lease_of("first");
  options.on_overrun = [&] { overran = steady_nanos(); };
  kube::LeaderElection first(fragile, options);
  first.add_controller(controller);
  controller.add(1);
  controller.start();
  first.start();
  AsyncRun<int> run = begun.get_future().get();
  Candidate second(admin, lease_of("second"));
  second.controller.add(0);
  std::promise<void> unblock;
  const std::stop_callback blocks(run.context().stop_token(), [&] { unblock.get_future().wait(); });

  let_fragile_in(false);
  EXPECT_TRUE(comes_true([&] { return second.long_runs == 1; }));
  unblock.set_value();
  second.election.stop();
  EXPECT_EQ(run.context().stop_cause(), StopCause::lease_ending);
  EXPECT_NE(overran, 0);
  EXPECT_LT(overran, second.ended_spans().at(0).first);
  run.finish(Result::done());
  EXPECT_EQ(controller.stats().ready, 1U);
}

TEST_F(Leader, StopKeepsTheLeaseWhileARunsHookGoesOn) {
  std::promise<void> in_hook;
  std::promise<void> leave_hook;
  const auto linger = [&](int, std::uint32_t) {
    in_hook.set_value();
    leave_hook.get_future().wait();
  };
  Controller<int> controller([](int, Context&) { return Result::give_up(); }, {},
                             {.on_give_up = linger});
  kube::LeaderElection first(admin, lease_of("first"));
  first.add_controller(controller);
  controller.add(1);
  controller.start();
  first.start();
  in_hook.get_future().wait();
  Candidate second(admin, lease_of("second"));
  first.stop();  // It gives up waiting after the time of a lease.
  EXPECT_FALSE(first.is_leader());
  EXPECT_EQ(held(lease())["spec"]["holderIdentity"].string(), "first");
  leave_hook.set_value();
  EXPECT_TRUE(comes_true([&] { return second.election.is_leader(); }));
}

TEST_F(Leader, OneWhoseLeaseIsTakenByHandStopsAndComesBack) {
  Candidate first(admin, lease_of("first"));
  first.controller.add(0);
  ASSERT_TRUE(comes_true([&] { return first.long_runs == 1; }));
  const std::int64_t taken = steady_nanos();
  admin.patch(kLeases, namespace_name + "/test",
              kube::Object::parse(R"({"spec":{"holderIdentity":"x","leaseDurationSeconds":2}})"));
  ASSERT_TRUE(comes_true([&] { return first.long_runs == 2; }));
  first.election.stop();
  EXPECT_GT(first.ended_spans().at(1).first - taken, 2'000'000'000);
}

TEST_F(Leader, OutlastsItsControllerAndARestartOfTheServer) {
  kube::LeaderElection election(admin, lease_of("first"));
  {
    Controller<int> controller([](int, Context&) { return Result::done(); });
    election.add_controller(controller);
    EXPECT_THROW(election.add_controller(controller), std::logic_error);
  }
  election.start();
  EXPECT_THROW(election.start(), std::logic_error);
  ASSERT_TRUE(comes_true([&] { return election.is_leader(); }));
  cluster.stop_server();
  ASSERT_TRUE(comes_true([&] { return !election.is_leader(); }));
  cluster.start_server();
  EXPECT_TRUE(comes_true([&] { return election.is_leader(); }));
}

// Each side loses the Lease in each way: by giving it up, and by going silent.
TEST_F(Leader, NeverLeadsTogetherWithClientGo) {
  const char* const program = std::getenv("RECONQ_GO_CANDIDATE");  // NOLINT(concurrency-mt-unsafe)
  if (program == nullptr) GTEST_SKIP() << "scripts/test kube sets RECONQ_GO_CANDIDATE, given Go";
  const std::string log = cluster.file("go-candidate.log");
  std::optional<Process> go;
  const auto start_go = [&](int number) {
    go.emplace(
        std::vector<std::string>{program, "-kubeconfig", cluster.admin_kubeconfig(), "-namespace",
                                 namespace_name, "-name", "test", "-identity",
                                 "go" + std::to_string(number), "-log", log, "-lease-duration=6s",
                                 "-renew-deadline=3s", "-retry-period=200ms", "-release-on-cancel"},
        cluster.file("go-candidate.out"));
  };
  const auto go_leads = [&](int number) {
    return comes_true(
        [&] { return text_in(log).find("gain go" + std::to_string(number)) != std::string::npos; });
  };

  let_fragile_in(true);
  Candidate ours(fragile, lease_of("ours"));
  ours.controller.add(0);
  ASSERT_TRUE(comes_true([&] { return ours.long_runs == 1; }));
  for (const int signal : {SIGKILL, SIGTERM}) {
    const int runs = ours.long_runs;
    start_go(signal);
    if (signal == SIGKILL) outlast_a_lease();
    let_fragile_in(false);
    ASSERT_TRUE(go_leads(signal)) << text_in(cluster.file("go-candidate.out"));
    let_fragile_in(true);
    if (signal == SIGKILL) outlast_a_lease();
    EXPECT_EQ(ours.long_runs, runs);
    go->signal(signal);
    go->wait();
    ASSERT_TRUE(comes_true([&] { return ours.long_runs > runs; }));
  }
  start_go(0);
  ours.election.stop();
  ASSERT_TRUE(go_leads(0));
  go.reset();

  const auto spans = ours.ended_spans();
  EXPECT_GE(spans.size(), 3U);
  std::istringstream lines(text_in(log));
  std::string what;
  std::string who;
  int count = 0;
  for (std::int64_t when = 0; lines >> what >> who >> when; ++count) {
    for (const auto& [began, ended] : spans) {
      ASSERT_FALSE(what != "loss" && when >= began && when <= ended) << what << ' ' << who;
    }
  }
  EXPECT_GT(count, 100);
}

}  // namespace
}  // namespace reconq::test
