// How a Manager waits for its token, and then stops.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <latch>
#include <map>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/enqueue.hpp>
#include <reconq/manager.hpp>
#include <reconq/memory_source.hpp>

#include "support/captured_log.hpp"
#include "support/manager_helpers.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using Summaries = std::map<std::string, ShutdownSummary>;

void sleep_until_fired(const std::stop_token& token) {
  std::latch fired(1);
  const std::stop_callback callback(token, [&] { fired.count_down(); });
  fired.wait();
}

TEST(ManagerStop, DrainsControllersOfAnyKeyTypeAndThenStopsInformersInReverse) {
  Counter runs;
  std::stop_source stop;
  const auto reconcile = [&](const auto&, Context& context) {
    runs.bump();
    EXPECT_FALSE(context.stop_token().stop_requested());
    return Result::done();
  };
  // Only the drain ends this debounce.
  Controller<int> numbers(reconcile, {.queue = {.debounce = {.quiet = 1h}}});
  Controller<std::string> names(reconcile);
  FakeInformer first;
  FakeInformer second;
  second.on_stop = [&] {
    EXPECT_EQ(first.stops, 0);
    EXPECT_EQ(runs.value(), 2);
  };
  Manager manager({.sync_timeout = std::chrono::hours::max(),
                   .grace_period = std::chrono::hours::max(),
                   .on_started = [&] { stop.request_stop(); }});
  manager.add_informer("first", first);
  manager.add_informer("second", second);
  manager.add_controller("numbers", numbers);
  manager.add_controller("names", names);
  numbers.add(1);
  names.add("now");
  names.add_after("later", 1h);

  EXPECT_EQ(manager.run(stop.get_token()).controllers,
            (Summaries{{"names", {.dropped_delayed = 1}}, {"numbers", {}}}));
  EXPECT_EQ((Ints{first.stops, second.stops}), (Ints{1, 1}));
  EXPECT_EQ(numbers.running_workers() + names.running_workers(), 0U);
}

class ManagedInformer : public testing::Test {
 protected:
  /// Stops the manager as soon as `on_started` returns.
  ManagerReport run(Controller<int>& controller, const std::function<void()>& on_started,
                    Duration grace_period = kPatience) {
    std::stop_source stop;
    Manager manager({.grace_period = grace_period, .on_started = [&] {
                       on_started();
                       stop.request_stop();
                     }});
    manager.add_informer("pods", pods);
    manager.add_controller("pods", controller);
    return manager.run(stop.get_token());
  }

  CapturedLog log;
  std::shared_ptr<MemorySource<int, int>> source = std::make_shared<MemorySource<int, int>>();
  Informer<int, int> pods{source};
};

TEST_F(ManagedInformer, EventsThatWaitForAHandlerAreRunBeforeItStops) {
  constexpr int kEvents = 2'000;
  Counter runs;
  Controller<int> controller([&](int, Context&) {
    runs.bump();
    return Result::done();
  });
  std::latch all_sent(1);
  pods.add_handler({.on_add = [&](const auto& event) {
    all_sent.wait();
    controller.add(event.key);
  }});
  const ManagerReport report = run(controller, [&] {
    for (int key = 0; key < kEvents; ++key) source->upsert(key, key);
    all_sent.count_down();
  });
  EXPECT_EQ(runs.value(), kEvents);
  EXPECT_EQ(report.informers.at("pods"), InformerSummary{});
  EXPECT_TRUE(log.records().empty());
}

TEST_F(ManagedInformer, TheCacheFollowsDuringTheDrainAndRefusedKeysAreReported) {
  bool saw_own_write = false;
  Controller<int> controller(
      [&](int, Context&) {
        source->upsert(2, 0);
        saw_own_write = pods.store().get(2) != nullptr;
        return Result::done();
      },
      {.queue = {.debounce = {.quiet = 1h}}});
  enqueue_key(pods, controller);
  const ManagerReport report = run(controller, [&] { source->upsert(1, 0); });
  EXPECT_TRUE(saw_own_write);
  EXPECT_EQ(report.informers.at("pods"), InformerSummary{.refused_adds = 1});
  EXPECT_TRUE(log.records().empty());
}

TEST_F(ManagedInformer, EventsThatAHandlerHadNoTimeForAreReported) {
  Controller<int> controller([](int, Context&) { return Result::done(); });
  std::latch handling(1);
  pods.add_handler({.on_add = [&](const auto&) {
    handling.count_down();
    await([&] { return pods.stats().handlers == 0; });
  }});
  const auto send = [&] {
    source->upsert(0, 0);
    handling.wait();
    for (int key = 1; key <= 10; ++key) source->upsert(key, key);
  };
  EXPECT_EQ(run(controller, send, 20ms).informers.at("pods"),
            InformerSummary{.dropped_events = 10});
}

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

// Neither run ends until both have been told to, so one shutdown after the other leaves one stuck.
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
  const CapturedLog log;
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
  ASSERT_EQ(log.records().size(), std::size_t{kControllers});
  EXPECT_EQ(log.records()[7].source, "7");
  EXPECT_EQ(log.records()[7].message,
            "the grace period ended; runs still going: 1, ready keys dropped: 0");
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

TEST(ManagerStop, APausedControllerStandsByAndRunsNoneOfItsKeys) {
  for (const Shutdown mode : {Shutdown::drain, Shutdown::finish_running}) {
    Controller<int> standby([](int, Context&) { return Result::done(); }, {.workers = 2});
    std::latch started(1);
    Controller<int> active([&](int, Context&) {
      started.count_down();
      return Result::done();
    });
    Manager manager({.shutdown = mode});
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
}

TEST(ManagerStop, APauseDuringTheDrainEndsItAndStopsNoRun) {
  std::stop_source stop;
  Controller<int> controller(
      [&](int, Context& context) {
        controller.pause();
        EXPECT_FALSE(context.stop_token().stop_requested());
        return Result::done();
      },
      {.queue = {.debounce = {.quiet = 1h}}});
  Manager manager({.on_started = [&] { stop.request_stop(); }});
  manager.add_controller("controller", controller);
  controller.add_many(keys_from(0, 100));
  EXPECT_EQ(manager.run(stop.get_token()).controllers.at("controller"),
            ShutdownSummary{.dropped_ready = 99});
  EXPECT_EQ(controller.stats().runs, 1U);
}

TEST(ManagerStop, AnUnnamedControllerLogsUnderTheManagersNameForIt) {
  const CapturedLog log;
  const auto gives_up = [](int, Context&) { return Result::give_up(); };
  Controller<int> unnamed(gives_up);
  Controller<int> named(gives_up, {.name = "own"});
  Manager manager;
  manager.add_controller("first", unnamed);
  manager.add_controller("second", named);
  for (Controller<int>* controller : {&unnamed, &named}) {
    controller->add(1);
    controller->run_ready();
  }
  ASSERT_EQ(log.records().size(), 2U);
  EXPECT_EQ(log.records()[0].source + " " + log.records()[1].source, "first own");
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
