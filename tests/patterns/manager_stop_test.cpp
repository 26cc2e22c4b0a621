// How a Manager waits for its token, and then stops.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <latch>
#include <map>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/manager.hpp>

#include "patterns/manager_helpers.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using Summaries = std::map<std::string, ShutdownSummary>;

void sleep_until_fired(const std::stop_token& token) {
  std::latch fired(1);
  const std::stop_callback callback(token, [&] { fired.count_down(); });
  fired.wait();
}

TEST(ManagerStop, StopsInformersInReverseAndThenDrainsControllersOfAnyKeyType) {
  std::latch running(2);
  Counter runs;
  const auto reconcile = [&](const auto&, Context& context) {
    if (runs.bump() <= 2) running.count_down();
    EXPECT_FALSE(context.stop_token().stop_requested());
    return Result::done();
  };
  Controller<int> numbers(reconcile);
  Controller<std::string> names(reconcile);
  FakeInformer first;
  FakeInformer second;
  second.on_stop = [&] {
    EXPECT_EQ(first.stops, 0);
    numbers.pause();  // So that only a drain can run the next key.
    EXPECT_EQ(numbers.add(2), Added::queued);
  };
  first.on_stop = [&] { EXPECT_EQ(names.add_after("later", 1h), Added::queued); };
  Manager manager({.sync_timeout = std::chrono::hours::max(),  //
                   .grace_period = std::chrono::hours::max()});
  manager.add_informer("first", first);
  manager.add_informer("second", second);
  manager.add_controller("numbers", numbers);
  manager.add_controller("names", names);
  numbers.add(1);
  names.add("now");

  BackgroundRun run(manager);
  running.wait();
  EXPECT_EQ(run.finish().controllers,
            (Summaries{{"names", {.dropped_delayed = 1}}, {"numbers", {}}}));
  EXPECT_EQ(runs.value(), 3);
  EXPECT_EQ(numbers.running_workers() + names.running_workers(), 0U);
}

// Neither run ends until both have been told to, so one shutdown after the other leaves one stuck.
TEST(ManagerStop, ServicesStartLastAndOutlastTheControllers) {
  for (const bool fails : {false, true}) {
    Controller<int> controller([](int, Context&) { return Result::done(); });
    std::string story;
    FakeInformer first;
    FakeInformer second;
    first.on_start = [&] { story += controller.running_workers() == 1 ? "first " : "early "; };
    first.on_stop = [&] { story += controller.add(1) == Added::closed ? "-first" : "early"; };
    second.on_start = [&] {
      if (fails) throw std::runtime_error("no");
    };
    second.on_stop = [&] { story += "-second "; };
    std::stop_source stop;
    Manager manager({.on_started = [&] {
      story += "started ";
      stop.request_stop();
    }});
    manager.add_service("first", first);
    manager.add_service("second", second);
    manager.add_controller("controller", controller);
    EXPECT_EQ(error_of<std::runtime_error>([&] { manager.run(stop.get_token()); }),
              fails ? "no" : "nothing was thrown");
    EXPECT_EQ(story, fails ? "first -first" : "first started -second -first");
  }
}

TEST(ManagerStop, ShutsAllControllersDownAtOnce) {
  std::latch running(2);
  std::latch told(2);
  const auto reconcile = [&](int, Context& context) {
    running.count_down();
    sleep_until_fired(context.stop_token());
    told.arrive_and_wait();
    return Result::done();
  };
  Controller<int> first(reconcile);
  Controller<int> second(reconcile);
  Manager manager({.grace_period = kPatience, .shutdown = Shutdown::finish_running});
  manager.add_controller("first", first);
  manager.add_controller("second", second);
  first.add_many(Ints{1, 2});
  second.add_many(Ints{1, 2, 3});

  BackgroundRun run(manager);
  running.wait();
  EXPECT_EQ(run.finish().controllers,
            (Summaries{{"first", {.dropped_ready = 1}}, {"second", {.dropped_ready = 2}}}));
}

// With a period each, these would take 40 s.
TEST(ManagerStop, ControllersShareOneGracePeriod) {
  constexpr int kControllers = 40;
  Mailbox mailbox;
  ManualClock clock;
  std::deque<Controller<int>> controllers;
  Manager manager({.grace_period = 1s});
  for (int key = 0; key < kControllers; ++key) {
    controllers.emplace_back(mailbox.reconciler(), ControllerOptions{.queue = {.clock = &clock}});
    controllers.back().add(key);
    manager.add_controller(std::to_string(key), controllers.back());
  }

  BackgroundRun run(manager);
  const Runs held = mailbox.collect(kControllers);
  const auto before = std::chrono::steady_clock::now();
  const ManagerReport report = run.finish();
  const auto took = std::chrono::steady_clock::now() - before;
  EXPECT_GE(took, 1s);
  EXPECT_LT(took, kPatience);
  for (int key = 0; key < kControllers; ++key) {
    EXPECT_EQ(report.controllers.at(std::to_string(key)), ShutdownSummary{.stuck = 1});
  }
  for (const AsyncRun<int>& stuck : held) {
    EXPECT_EQ(stuck.context().stop_cause(), StopCause::shutdown);
  }
  EXPECT_EQ(controllers[7].shutdown(Shutdown::drain, 0s).stuck, Ints{7});
}

TEST(ManagerStop, AnInformerThatFailsToStopKeepsNothingElseRunning) {
  std::latch running(1);
  Controller<int> controller([&](int, Context&) {
    running.count_down();
    return Result::done();
  });
  FakeInformer first;
  FakeInformer second;
  second.on_stop = [] { throw std::runtime_error("cannot stop"); };
  Manager manager;
  manager.add_informer("first", first);
  manager.add_informer("second", second);
  manager.add_controller("controller", controller);
  controller.add(1);

  BackgroundRun run(manager);
  running.wait();
  EXPECT_THROW(run.finish(), std::runtime_error);
  EXPECT_EQ(first.stops, 1);
  EXPECT_EQ(controller.add(1), Added::closed);
}

TEST(ManagerStop, AReconcilerMayFireTheToken) {
  std::stop_source stop;
  Controller<int> controller([&](int, Context&) {
    stop.request_stop();
    return Result::retry();
  });
  Manager manager;
  manager.add_controller("controller", controller);
  controller.add(1);
  const ManagerReport report = manager.run(stop.get_token());
  EXPECT_TRUE(report.started);
  EXPECT_EQ(report.controllers.at("controller").stuck, 0U);
}

TEST(ManagerStop, APausedControllerStandsByAndFinishRunningRunsNoneOfItsKeys) {
  Controller<int> standby([](int, Context&) { return Result::done(); }, {.workers = 2});
  std::latch started(1);
  Controller<int> active([&](int, Context&) {
    started.count_down();
    return Result::done();
  });
  Manager manager({.shutdown = Shutdown::finish_running});
  manager.add_controller("standby", standby);
  manager.add_controller("active", active);
  standby.pause();
  standby.add(1);
  active.add(1);

  BackgroundRun run(manager);
  started.wait();
  EXPECT_EQ(standby.running_workers(), 2U);
  EXPECT_EQ(run.finish().controllers.at("standby"), ShutdownSummary{.dropped_ready = 1});
  EXPECT_EQ(standby.stats().runs, 0U);
}

// TSan has a thread of its own that wakes regularly.
#if !RECONQ_THREAD_SANITIZED
TEST(ManagerStop, SleepsWithoutWakingUntilTheTokenFires) {
  const auto switches = [] {
    std::int64_t total = 0;
    for (const ThreadStatus& thread : other_threads()) total += thread.context_switches;
    return total;
  };
  FakeInformer informer;
  Manager manager;
  manager.add_informer("informer", informer);
  BackgroundRun run(manager);
  informer.awaited.wait();
  await_others_asleep();
  const std::int64_t before = switches();
  std::this_thread::sleep_for(300ms);
  // One thread may have been marked asleep, and not yet switched out.
  EXPECT_LE(switches() - before, 1);
  EXPECT_TRUE(run.finish().started);
}
#endif

}  // namespace
}  // namespace reconq::test
