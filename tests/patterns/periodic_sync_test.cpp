// The loop of examples/periodic_sync.hpp, rule by rule.
#include "periodic_sync.hpp"

#include <barrier>
#include <chrono>
#include <functional>
#include <latch>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "patterns/timeline.hpp"

namespace reconq::test {
namespace {

using example::PeriodicSync;
using example::Service;

/// A sync succeeds only at the address "up".
Service service_at(std::string address) { return {.name = "a", .address = std::move(address)}; }

class Periodic : public testing::Test {
 protected:
  void until(std::chrono::seconds end) { play(services.controller(), clock, end); }

  ManualClock clock;
  std::function<void()> during_next_sync;
  Seconds syncs;
  std::vector<std::string> addresses;
  PeriodicSync services{[this](const Service& service, const std::stop_token&) {
                          syncs.push_back(seconds_on(clock));
                          if (const auto action = std::exchange(during_next_sync, {})) action();
                          addresses.push_back(service.address);
                          return service.address == "up";
                        },
                        &clock};
};

TEST_F(Periodic, ARemoteServiceSyncsAfterASecondAndThenEachMinute) {
  services.add(service_at("up"));
  until(200s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 121, 181}));
}

TEST_F(Periodic, ALocalServiceSyncsEachSecond) {
  services.add({.name = "a", .address = "up", .local = true});
  until(4s);
  EXPECT_EQ(syncs, (Seconds{1, 2, 3, 4}));
}

TEST_F(Periodic, ThePeriodCountsFromTheEndOfASync) {
  during_next_sync = [&] { clock.advance(10s); };
  services.add(service_at("up"));
  until(100s);
  EXPECT_EQ(syncs, (Seconds{1, 71}));
}

TEST_F(Periodic, FailuresBackOffFromAMinuteToAnHour) {
  services.add(service_at("down"));
  until(184min);
  Seconds expected{1};
  for (const int wait : {1, 2, 4, 8, 16, 32, 60, 60})
    expected.push_back(expected.back() + wait * 60);
  EXPECT_EQ(syncs, expected);
}

TEST_F(Periodic, AnExceptionIsAFailureAndASuccessClearsIt) {
  during_next_sync = [] { throw std::runtime_error("no route"); };
  services.add({.name = "a", .address = "up", .local = true});
  until(61s);
  during_next_sync = [] { throw std::runtime_error("no route"); };
  until(122s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 62, 122}));
}

TEST_F(Periodic, AnUpdateCutsABackoffShortAndRestartsIt) {
  services.add(service_at("down"));
  until(200s);  // The retry is due at 421 s.
  EXPECT_TRUE(services.update(service_at("still down")));
  until(500s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 181, 201, 261, 381}));
  EXPECT_EQ(addresses.at(3), "still down");
}

TEST_F(Periodic, AnUpdateOfAHealthyServiceKeepsItsSchedule) {
  services.add(service_at("up"));
  until(10s);
  EXPECT_TRUE(services.update(service_at("moved")));
  until(100s);
  EXPECT_EQ(syncs, (Seconds{1, 61}));
  EXPECT_EQ(addresses.back(), "moved");
}

TEST_F(Periodic, AnUpdateDuringTheFirstFailingSyncSavesTheBackoff) {
  during_next_sync = [&] { services.update(service_at("up")); };
  services.add(service_at("down"));
  until(100s);
  EXPECT_EQ(syncs, (Seconds{1, 2, 62}));
  EXPECT_EQ(addresses, (std::vector<std::string>{"down", "up", "up"}));
}

TEST_F(Periodic, AFailureOfTheOldDefinitionIsNotCounted) {
  services.add(service_at("down"));
  until(180s);
  during_next_sync = [&] { services.update(service_at("still down")); };
  until(400s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 181, 182, 242, 362}));
}

TEST_F(Periodic, AnUpdateEarlyInALongSyncIsSyncedWhenThatEnds) {
  during_next_sync = [&] {
    services.update(service_at("up"));
    clock.advance(10s);
  };
  services.add(service_at("down"));
  until(100s);
  EXPECT_EQ(syncs, (Seconds{1, 11, 71}));
}

TEST_F(Periodic, AnUpdateWhileARetryIsReadyAddsNoSync) {
  services.add(service_at("down"));
  until(60s);
  clock.advance(1s);
  services.update(service_at("up"));
  until(130s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 121}));
}

TEST_F(Periodic, AddingAgainReplacesTheServiceAndKeepsOneSchedule) {
  services.add(service_at("down"));
  until(100s);
  services.add(service_at("up"));
  until(230s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 101, 161, 221}));
}

TEST_F(Periodic, ARemovalLeavesNothingOfAWaitingReadyOrFailingService) {
  services.add({.name = "waiting", .address = "up"});
  services.add({.name = "failing", .address = "down"});
  services.add({.name = "ready", .address = "up", .local = true});
  until(1s);
  clock.advance(1s);
  services.add({.name = "new", .address = "up"});
  for (const char* name : {"waiting", "failing", "ready", "new"}) {
    EXPECT_TRUE(services.remove(name));
    EXPECT_FALSE(services.remove(name));
  }
  EXPECT_EQ(gauges(services.controller()), Gauges{});
  until(200s);
  EXPECT_EQ(syncs, (Seconds{1, 1, 1}));
}

TEST_F(Periodic, ARemovalDuringASyncEndsTheLoopWhateverItsResult) {
  for (const char* address : {"up", "down"}) {
    during_next_sync = [&] { services.remove("a"); };
    services.add(service_at(address));
    clock.advance(1s);
    EXPECT_EQ(services.controller().run_ready(), 1U);
    EXPECT_EQ(gauges(services.controller()), Gauges{}) << address;
  }
}

TEST_F(Periodic, ALateUpdateDoesNotUndoARemoval) {
  during_next_sync = [&] {
    services.update(service_at("up"));
    services.remove("a");
    EXPECT_FALSE(services.update(service_at("up")));
  };
  services.add(service_at("down"));
  until(1s);
  EXPECT_FALSE(services.update(service_at("up")));
  EXPECT_EQ(gauges(services.controller()), Gauges{});
}

TEST_F(Periodic, AServiceThatIsRemovedAndAddedDuringItsSyncStartsAfresh) {
  services.add(service_at("down"));
  until(60s);
  during_next_sync = [&] {
    services.remove("a");
    services.add(service_at("still down"));
  };
  until(250s);
  EXPECT_EQ(syncs, (Seconds{1, 61, 62, 122, 242}));
}

TEST_F(Periodic, AKeyWithNoServiceIsDropped) {
  services.controller().add("gone");
  until(0s);
  EXPECT_EQ(syncs, Seconds{});
  EXPECT_EQ(gauges(services.controller()), Gauges{});
}

TEST(PeriodicThreads, ShutdownStopsASyncAndAnUpdateDoesNot) {
  EXPECT_TRUE(rejects("sync", [] { PeriodicSync(nullptr); }));
  ManualClock clock;
  std::latch syncing(1);
  std::latch stopped(1);
  PeriodicSync services(
      [&](const Service&, const std::stop_token& stop) {
        const std::stop_callback callback(stop, [&] { stopped.count_down(); });
        syncing.count_down();
        stopped.wait();
        return false;
      },
      &clock);
  services.controller().start();
  services.add(service_at("up"));
  clock.advance(1s);
  syncing.wait();
  services.update(service_at("moved"));
  EXPECT_FALSE(stopped.try_wait());
  EXPECT_TRUE(services.controller().shutdown(Shutdown::finish_running, kPatience).stuck.empty());
}

// Each round races a failing sync, a removal, and an update or an add. Whichever wins, the service
// is due in a second if it is in the table, and has left no trace if it is not.
TEST(PeriodicThreads, ARemovalRacesWithAnUpdateOrAnAdd) {
  constexpr int kRounds = rounds(2000, 400);
  ManualClock clock;
  PeriodicSync services([](const Service&, const std::stop_token&) { return false; }, &clock);
  Controller<std::string>& controller = services.controller();
  controller.start();

  std::barrier step(3);
  const auto each_round = [&](const std::function<void(int)>& action) {
    for (int round = 0; round < kRounds; ++round) {
      step.arrive_and_wait();
      action(round);
      step.arrive_and_wait();
    }
  };
  const std::jthread remover(each_round, [&](int) { EXPECT_TRUE(services.remove("a")); });
  const std::jthread writer(each_round, [&](int round) {
    if (round % 2 == 0) return services.add(service_at("new"));
    services.update(service_at("new"));
  });

  for (int round = 0; round < kRounds; ++round) {
    services.add(service_at("old"));
    clock.advance(1s);
    step.arrive_and_wait();
    step.arrive_and_wait();
    EXPECT_TRUE(controller.wait_settled(kPatience));
    const std::optional<KeyInfo> key = controller.inspect("a");
    const bool listed = services.remove("a");
    EXPECT_EQ(key.has_value(), listed) << round;
    EXPECT_FALSE(listed && round % 2 == 1) << round;
    if (key) {
      EXPECT_EQ(key->due, clock.now() + 1s) << round;
      EXPECT_EQ(key->failures, 0U) << round;
    }
  }
}

TEST(PeriodicThreads, ARemovalNeverCancelsALaterAdd) {
  ManualClock clock;
  PeriodicSync services([](const Service&, const std::stop_token&) { return true; }, &clock);
  const Service service = service_at("up");
  const std::jthread adder([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!services.update(service)) services.add(service);
    }
  });
  for (int removals = 0; removals < 200;) {
    if (services.remove("a")) ++removals;
    // Only this thread removes, so a service that is in the table stays for the inspect.
    if (services.update(service)) {
      ASSERT_TRUE(services.controller().inspect("a")) << removals;
    }
  }
}

}  // namespace
}  // namespace reconq::test
