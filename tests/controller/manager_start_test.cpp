// How a Manager starts, and what it does when that fails.
#include <chrono>
#include <cstddef>
#include <latch>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <reconq/informer.hpp>
#include <reconq/manager.hpp>

#include "support/captured_log.hpp"
#include "support/manager_helpers.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

Result succeed(int, Context&) { return Result::done(); }

/// Two informers, and a controller that has one key ready.
class ManagerStart : public testing::Test {
 protected:
  Manager& make(const ManagerOptions& options = {}) {
    manager.emplace(options);
    manager->add_informer("nodes", nodes);
    manager->add_informer("pods", pods);
    manager->add_controller("pods", controller);
    controller.add(1);
    return *manager;
  }

  void expect_no_worker_started() {
    EXPECT_EQ(threads.value(), 0);
    EXPECT_EQ(controller.stats().runs, 0U);
    EXPECT_EQ(controller.add(2), Added::closed);
  }

  FakeInformer nodes{true};
  FakeInformer pods{false};
  Counter threads;
  std::latch ran{1};
  Controller<int> controller{
      [this](int, Context&) {
        ran.count_down();
        return Result::done();
      },
      {.queue = {.on_thread_start = [this](ThreadRole, std::size_t) { threads.bump(); }}}};
  std::optional<Manager> manager;
  std::stop_source stop;
};

TEST_F(ManagerStart, StartsAllInformersAndThenWorkersOnceAllHaveSynced) {
  nodes.on_wait = [&] { EXPECT_EQ(pods.starts, 1); };
  BackgroundRun run(make());
  pods.awaited.wait();
  EXPECT_TRUE(others_fall_asleep());
  EXPECT_EQ(threads.value(), 0);
  pods.sync();
  ran.wait();
  const ManagerReport report = run.finish();
  EXPECT_TRUE(report.started);
  EXPECT_EQ(report.controllers.at("pods"), ShutdownSummary{});
  EXPECT_EQ((Ints{nodes.starts, nodes.stops, pods.starts, pods.stops}), (Ints{1, 1, 1, 1}));
  EXPECT_EQ(controller.running_workers(), 0U);
}

TEST_F(ManagerStart, CancelledWhileWaitingForSyncItStartsNoWorker) {
  BackgroundRun run(make());
  pods.awaited.wait();
  const ManagerReport report = run.finish();
  EXPECT_FALSE(report.started);
  EXPECT_EQ(report.controllers.at("pods"), ShutdownSummary{.dropped_ready = 1});
  EXPECT_EQ((Ints{nodes.stops, pods.stops}), (Ints{1, 1}));
  expect_no_worker_started();
}

TEST_F(ManagerStart, CancelledAsTheLastInformerSyncsItStartsNoWorker) {
  pods.sync();
  pods.on_wait = [&] { stop.request_stop(); };
  EXPECT_FALSE(make().run(stop.get_token()).started);
  expect_no_worker_started();
}

TEST_F(ManagerStart, CancelledBeforehandItStartsNothing) {
  stop.request_stop();
  EXPECT_FALSE(make().run(stop.get_token()).started);
  EXPECT_EQ((Ints{nodes.starts, nodes.stops, pods.starts, pods.stops}), (Ints{0, 0, 0, 0}));
  EXPECT_FALSE(nodes.awaited.try_wait());
  expect_no_worker_started();
}

TEST_F(ManagerStart, ASyncTimeoutNamesTheInformer) {
  EXPECT_EQ(
      error_of<std::runtime_error>([&] { make({.sync_timeout = 5ms}).run(stop.get_token()); }),
      "reconq: Manager::run: informer \"pods\" did not sync within ManagerOptions::sync_timeout");
  EXPECT_EQ((Ints{nodes.stops, pods.stops}), (Ints{1, 1}));
  expect_no_worker_started();
}

TEST(ManagerSync, AnInformerThatDoesNotSyncIsReportedWithItsLastError) {
  struct Forbidden : Source<int, int> {
    void run(Sink<int, int>& /*sink*/, std::stop_token /*stop*/) override {
      throw std::domain_error("403 Forbidden");
    }
  };
  // Stopped by its first error, so that the test needs no timeout.
  Informer<int, int> pods(std::make_shared<Forbidden>(),
                          {.on_error = [&](const auto&) { pods.stop(); }});
  Manager manager;
  manager.add_informer("pods", pods);
  try {
    manager.run({});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(
        error.what(),
        "reconq: Manager::run: informer \"pods\" stopped before it synced; its last error: "
        "403 Forbidden");
    EXPECT_THROW(std::rethrow_if_nested(error), std::domain_error);
  }
}

TEST_F(ManagerStart, InformersShareOneTimeoutOfTwoMinutes) {
  nodes.on_wait = [] { std::this_thread::sleep_for(10ms); };  // The time that it takes to sync.
  pods.on_wait = [&] { stop.request_stop(); };
  make().run(stop.get_token());
  EXPECT_GT(nodes.allowed, 2min - kPatience);
  EXPECT_LE(nodes.allowed, 2min);
  EXPECT_LE(pods.allowed, nodes.allowed - 10ms);
}

TEST_F(ManagerStart, AnInformerThatCannotStartStopsThoseBeforeIt) {
  pods.on_start = [] { throw std::runtime_error("no source"); };
  EXPECT_EQ(error_of<std::runtime_error>([&] { make().run(stop.get_token()); }), "no source");
  EXPECT_EQ((Ints{nodes.stops, pods.stops}), (Ints{1, 0}));
  expect_no_worker_started();
}

TEST_F(ManagerStart, AWaitThatThrowsStopsAllAndTheFirstErrorStands) {
  const CapturedLog log;
  nodes.on_wait = [] { throw std::runtime_error("first"); };
  pods.on_stop = [] { throw std::runtime_error("second"); };
  EXPECT_EQ(error_of<std::runtime_error>([&] { make().run(stop.get_token()); }), "first");
  ASSERT_EQ(log.records().size(), 1U);
  EXPECT_EQ(log.records()[0].message, "a further step failed: second");
  EXPECT_EQ((Ints{nodes.stops, pods.stops}), (Ints{1, 1}));
  expect_no_worker_started();
}

TEST_F(ManagerStart, AControllerThatCannotStartStopsTheRest) {
  const auto refuse = [](ThreadRole, std::size_t) { throw std::runtime_error("no thread"); };
  Controller<int> broken(succeed, {.queue = {.on_thread_start = refuse}});
  Controller<int> last(succeed);
  last.add(1);
  make().add_controller("broken", broken);
  manager->add_controller("last", last);
  pods.sync();
  EXPECT_EQ(error_of<std::runtime_error>([&] { manager->run(stop.get_token()); }), "no thread");
  EXPECT_EQ((Ints{nodes.stops, pods.stops}), (Ints{1, 1}));
  EXPECT_EQ(controller.running_workers(), 0U);
  EXPECT_EQ(last.stats().runs, 0U);
  for (Controller<int>* each : {&controller, &broken, &last}) {
    EXPECT_EQ(each->add(2), Added::closed);
  }
}

TEST_F(ManagerStart, NamesMustBeGivenAndDifferWithinAKind) {
  FakeInformer informer;
  Controller<int> other(succeed);
  make();
  EXPECT_TRUE(rejects("name is empty", [&] { manager->add_informer("", informer); }));
  EXPECT_TRUE(rejects("name is empty", [&] { manager->add_controller("", other); }));
  EXPECT_TRUE(rejects("\"nodes\" is taken", [&] { manager->add_informer("nodes", informer); }));
  EXPECT_TRUE(rejects("\"pods\" is taken", [&] { manager->add_controller("pods", other); }));
  pods.on_wait = [&] { stop.request_stop(); };
  EXPECT_EQ(manager->run(stop.get_token()).controllers.size(), 1U);
  EXPECT_EQ(informer.starts, 0);
  EXPECT_EQ(other.add(1), Added::queued);
}

TEST_F(ManagerStart, DuringAndAfterARunItRefusesAddsAndAnotherRun) {
  FakeInformer informer;
  Controller<int> other(succeed);
  const auto expect_refusals = [&] {
    EXPECT_EQ(error_of<std::logic_error>([&] { manager->add_informer("late", informer); }),
              "reconq: Manager::add_informer: run has been called");
    EXPECT_EQ(error_of<std::logic_error>([&] { manager->add_controller("late", other); }),
              "reconq: Manager::add_controller: run has been called");
    EXPECT_EQ(error_of<std::logic_error>([&] { manager->run(stop.get_token()); }),
              "reconq: Manager::run: already called");
  };
  BackgroundRun run(make());
  pods.awaited.wait();
  expect_refusals();
  pods.sync();
  ran.wait();
  EXPECT_TRUE(run.finish().started);
  expect_refusals();
  EXPECT_EQ(pods.stops, 1);
}

TEST(ManagerOptions, HaveDefaultsAndAreChecked) {
  EXPECT_EQ(ManagerOptions().grace_period, Duration(30s));
  EXPECT_TRUE(rejects("sync_timeout", [] { Manager({.sync_timeout = 0s}); }));
  EXPECT_TRUE(rejects("grace_period", [] { Manager({.grace_period = -1ns}); }));
  EXPECT_TRUE(rejects("shutdown", [] { Manager({.shutdown = static_cast<Shutdown>(2)}); }));
}

}  // namespace
}  // namespace reconq::test
