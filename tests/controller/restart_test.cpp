// Hooks::on_dropped: each key that a shutdown leaves undone is handed over once, for restore.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/manager.hpp>

#include "support/backlog.hpp"
#include "support/captured_log.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

Result always_done(int /*key*/, Context& /*context*/) { return Result::done(); }

class Restart : public UnderPolicy {
 protected:
  Hooks<int> hooks() {
    return {.on_dropped = [this](int key, const KeyInfo& undone) {
      EXPECT_TRUE(dropped_.emplace(key, fields(undone)).second) << key << " came twice";
    }};
  }

  ControllerOptions settings() {
    return {.queue = options({.backoff = Backoff::exponential(1h, 10h)})};
  }

  /// What a key with labels(key) has in that state.
  static std::string expected(int key, KeyInfo undone) {
    undone.priority = labels(key).priority.value_or(Priority::normal);
    undone.tenant = labels(key).tenant;
    return fields(undone);
  }

  /// Leaves 0 backing off, 1 delayed, 2 ready, 3 ready and delayed, and 4 with only a failure
  /// count. Returns those that have work undone.
  FieldsByKey leave_work(Queue<int>& queue) {
    queue.add(0, labels(0, 1));
    take_in_time(queue, clock_).finish(Result::retry().because("refused"));
    queue.add_after(1, 2h, labels(1, 2));
    queue.add(2, labels(2, 4));
    queue.add(3, labels(3));
    clock_.advance(2ms);
    queue.add_after(3, 3h);
    FieldsByKey undone = backlog_of(queue);
    queue.restore(4, {.state = KeyPhase::failed, .failures = 1});
    return undone;
  }

  AsyncRun<int> start(Controller<int>& controller, int key) {
    controller.add(key, labels(key, 1));
    clock_.advance(2ms);
    controller.run_ready();
    return mailbox_.only();
  }

  FieldsByKey dropped_;
  Mailbox mailbox_;
};

INSTANTIATE_TEST_SUITE_P(, Restart, every_policy(), testing::PrintToStringParamName());

TEST_P(Restart, FinishRunningHandsOverEachUndoneKeyOnceAndReportsAsWithNoHook) {
  for (const Hooks<int>& chosen : {Hooks<int>{}, hooks()}) {
    Controller<int> controller(always_done, settings(), chosen);
    const FieldsByKey undone = leave_work(controller.queue());
    const ShutdownReport<int> report = controller.shutdown(Shutdown::finish_running, kPatience);
    EXPECT_EQ(dropped_, chosen.on_dropped ? undone : FieldsByKey{});
    EXPECT_EQ(report.dropped_ready, 2U);
    EXPECT_EQ(report.dropped_delayed, 3U);
    EXPECT_EQ(gauges(controller), (Gauges{.tracked = 2})) << "only failure counts stay";
    controller.shutdown(Shutdown::drain, kPatience);
  }
  EXPECT_EQ(dropped_.size(), 4U);
}

TEST_P(Restart, TheDestructorHandsThemOverWhetherOrNotItWasStarted) {
  for (const bool started : {false, true}) {
    FieldsByKey undone;
    {
      Controller<int> controller(always_done, settings(), hooks());
      undone = leave_work(controller.queue());
      controller.pause();
      if (started) controller.start();
    }
    EXPECT_EQ(std::exchange(dropped_, {}), undone);
  }
}

TEST_P(Restart, ADrainHandsOverOnlyWhatItDoesNotRun) {
  Controller<int> controller(always_done, settings(), hooks());
  FieldsByKey undone = leave_work(controller.queue());
  controller.cancel(3);
  controller.pause();
  controller.start();
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_ready, 0U);
  undone.erase(2);
  undone.erase(3);
  EXPECT_EQ(dropped_, undone);
}

TEST_P(Restart, ARunThatEndsDuringTheShutdownLeavesItsKeyAsItAsks) {
  const CapturedLog log;  // For the give-up.
  Controller<int> controller(mailbox_.reconciler(), settings(), hooks());
  Runs runs;
  for (int key = 0; key < 4; ++key) runs.push_back(start(controller, key));
  controller.begin_shutdown(Shutdown::finish_running, kPatience);
  runs[0].finish(Result::retry().because("refused"));
  runs[1].finish(Result::after(5s));
  runs[2].finish(Result::give_up());
  runs[3].finish(Result::done());
  EXPECT_EQ(controller.shutdown(Shutdown::finish_running, kPatience).dropped_delayed, 2U);
  EXPECT_EQ(
      dropped_,
      (FieldsByKey{{0, expected(0, {.state = KeyPhase::backing_off,
                                    .due = clock_.now() + 1h,
                                    .failures = 1,
                                    .reasons = 1,
                                    .last_error = "refused"})},
                   {1, expected(1, {.state = KeyPhase::delayed, .due = clock_.now() + 5s})}}));
}

TEST_P(Restart, AStuckRunIsHandedOverWithItsReasonsAndItsLateEndChangesNothing) {
  Controller<int> controller(mailbox_.reconciler(), settings(), hooks());
  AsyncRun<int> run = start(controller, 0);
  controller.add(0, labels(0, 2));
  EXPECT_EQ(controller.shutdown(Shutdown::drain, 0s).stuck, Ints{0});
  run.finish(Result::retry());
  EXPECT_EQ(dropped_,
            (FieldsByKey{
                {0, expected(0, {.state = KeyPhase::running, .run_again = true, .reasons = 3})}}));
  EXPECT_EQ(controller.stats().delayed + controller.stats().ready, 0U);
}

TEST_P(Restart, TheDestructorHandsOverAnOpenAsyncRun) {
  auto controller = std::make_unique<Controller<int>>(mailbox_.reconciler(), settings(), hooks());
  const AsyncRun<int> run = start(*controller, 0);
  controller.reset();
  EXPECT_EQ(dropped_, (FieldsByKey{{0, expected(0, {.state = KeyPhase::running, .reasons = 1})}}));
}

TEST_P(Restart, ARunThatWasCancelledLeavesNoWorkUndone) {
  Controller<int> controller(mailbox_.reconciler(), settings(), hooks());
  const AsyncRun<int> run = start(controller, 0);
  controller.cancel(0);
  controller.shutdown(Shutdown::finish_running, 0s);
  EXPECT_EQ(dropped_, FieldsByKey{});
}

TEST_P(Restart, ADebouncingKeyIsHandedOverAsReady) {
  Controller<int> controller(always_done, settings(), hooks());
  controller.add(0, labels(0, 1));
  controller.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(dropped_, (FieldsByKey{{0, expected(0, {.reasons = 1})}}));
}

TEST_P(Restart, UntilTheEndDelaysStayVisibleAndNoneFires) {
  Controller<int> controller(mailbox_.reconciler(), settings(), hooks());
  AsyncRun<int> run = start(controller, 9);
  const FieldsByKey undone = leave_work(controller.queue());
  controller.begin_shutdown(Shutdown::finish_running, kPatience);
  clock_.advance(30min);
  EXPECT_EQ(controller.retry_all(), 0U);
  clock_.advance(10h);
  EXPECT_EQ(controller.run_ready(), 0U);
  EXPECT_EQ(controller.stats().delayed, 3U);
  EXPECT_EQ(controller.stats().ready, 2U);
  controller.cancel(1);
  run.finish(Result::done());
  controller.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(dropped_, (FieldsByKey{{0, undone.at(0)}, {2, undone.at(2)}, {3, undone.at(3)}}));
}

TEST_P(Restart, AnOutageLeavesEveryKeyToHandOverWithNoFailure) {
  Controller<int> controller([](int, Context&) { return Result::unavailable().because("down"); },
                             settings(), hooks());
  fill(controller.queue(), 50);
  controller.run_ready();
  const FieldsByKey undone = backlog_of(controller.queue());
  EXPECT_EQ(undone.at(0), expected(0, {.last_error = "down"}));
  controller.start();
  EXPECT_EQ(controller.shutdown(Shutdown::drain, 1ms).dropped_ready, 50U);
  EXPECT_EQ(dropped_, undone);
}

TEST_P(Restart, AManagerHandsOverBeforeItsRunReturns) {
  for (const Shutdown mode : {Shutdown::drain, Shutdown::finish_running}) {
    Controller<int> controller(always_done, settings(), hooks());
    const FieldsByKey undone = leave_work(controller.queue());
    controller.pause();
    std::stop_source stop;
    Manager manager({.shutdown = mode, .on_started = [&] { stop.request_stop(); }});
    manager.add_controller("routes", controller);
    EXPECT_EQ(manager.run(stop.get_token()).controllers.at("routes"), (ShutdownSummary{2, 3, 0}));
    EXPECT_EQ(std::exchange(dropped_, {}), undone);
  }
}

TEST_P(Restart, ABarrierCountsAKeyThatIsHandedOverAsDropped) {
  Controller<int> controller(always_done, settings(), hooks());
  leave_work(controller.queue());
  const Barrier barrier = controller.barrier();
  controller.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(barrier.status(), (BarrierStatus{.dropped = 2}));
}

TEST_P(Restart, WhateverItRacesWithEachAcceptedKeySucceedsOrIsHandedOver) {
  constexpr int kKeys = 300;
  for (int round = 0; round < rounds(20, 6); ++round) {
    std::vector<std::atomic<int>> ends(kKeys);
    const auto end_of = [&](int key) -> auto& { return ends.at(static_cast<std::size_t>(key)); };
    Counter calls;
    const auto reconcile = [&](int key, Context&) {
      const int call = calls.bump();
      if (call % 16 == 0) return Result::unavailable();
      if (call % 4 == 1) return Result::retry().because("refused");
      if (call % 4 == 2) return Result::after(1ms).keeping_failures();
      ++end_of(key);
      return Result::done();
    };
    QueueOptions real_time = options({.outage_backoff = Backoff::exponential(100us, 1ms)});
    real_time.clock = nullptr;
    Controller<int> controller(reconcile, {.workers = 3, .queue = real_time},
                               {.on_dropped = [&](int key, const KeyInfo& undone) {
                                 EXPECT_EQ(undone.reasons, 1);
                                 ++end_of(key);
                               }});
    controller.start();
    const auto stop = [&] {
      await([&] { return calls.value() > round * 5; });
      controller.shutdown(round % 2 == 0 ? Shutdown::drain : Shutdown::finish_running, kPatience);
    };
    std::array stoppers{std::jthread(stop), std::jthread(stop)};
    for (int key = 0; key < kKeys; ++key) {
      if (controller.add(key, labels(key, 1)) == Added::closed) ++end_of(key);
    }
    stoppers[0].join();
    for (int key = 0; key < kKeys; ++key) ASSERT_EQ(end_of(key), 1) << key << " in round " << round;
  }
}

TEST(OnDropped, AHookThatThrowsIsLoggedAndStillGetsTheOtherKeys) {
  const CapturedLog log;
  Controller<int> controller(
      always_done, {.name = "routes"},
      {.on_dropped = [](int, const KeyInfo&) { throw std::runtime_error("disk full"); }});
  controller.add_many(Ints{1, 2, 3});
  controller.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(controller.stats().exceptions, 3U);
  ASSERT_EQ(log.records().size(), 3U);
  EXPECT_EQ(log.records()[0].source, "routes");
  EXPECT_TRUE(log.records()[0].message.ends_with("disk full"));
}

TEST(OnDropped, TheHookMayCallItsControllerAndRestoreIntoAnother) {
  Controller<int> next(always_done);
  Controller<int> old(always_done, {}, {.on_dropped = [&](int key, const KeyInfo& undone) {
                        EXPECT_EQ(old.restore(key, undone), Added::closed);
                        EXPECT_EQ(fields(old.inspect(key)), fields(undone));
                        EXPECT_TRUE(backlog_of(old.queue()).contains(key));
                        EXPECT_FALSE(old.wait_idle(kPatience));
                        old.shutdown(Shutdown::drain, kPatience);
                        old.pause();
                        old.cancel(key);
                        next.restore(key, undone);
                      }});
  old.add_many(keys_from(0, 100));
  old.shutdown(Shutdown::finish_running, kPatience);
  EXPECT_EQ(next.run_ready(), 100U);
}

TEST(OnDropped, AShutdownFromAReconcilerStillHandsOver) {
  Ints dropped;
  Controller<int> controller(
      [&](int, Context&) {
        controller.shutdown(Shutdown::finish_running, kPatience);
        return Result::retry();
      },
      {}, {.on_dropped = [&](int key, const KeyInfo&) { dropped.push_back(key); }});
  controller.add_many(Ints{1, 2});
  controller.start();
  await([&] { return controller.stats().retries == 1; });
  controller.shutdown(Shutdown::drain, kPatience);
  std::ranges::sort(dropped);
  EXPECT_EQ(dropped, (Ints{1, 2}));
}

TEST(OnDropped, AKeyInABatchThatLingersIsHandedOverWithItsReasons) {
  for (const auto timeout : {0s, kPatience}) {
    ManualClock clock;
    Ints reasons;
    Controller<int> controller(
        [](std::span<AsyncRun<int>>) {}, {.queue = {.clock = &clock}, .batch = {.linger = 1h}},
        {.on_dropped = [&](int, const KeyInfo& undone) { reasons.push_back(undone.reasons); }});
    controller.add(1, {.reasons = 5});
    controller.start();
    await([&] { return controller.stats().running == 1; });
    controller.shutdown(Shutdown::finish_running, timeout);
    EXPECT_EQ(reasons, Ints{5});
  }
}

TEST(OnDropped, AHookThatBlocksHoldsUpNoOtherThread) {
  ManualClock clock;
  Counter calls;
  Controller<int> controller(always_done, {.queue = {.clock = &clock}},
                             {.on_dropped = [&](int, const KeyInfo&) {
                               std::jthread([&] { clock.advance(1s); }).join();
                               calls.bump();
                             }});
  controller.add_after(1, 1ms);
  controller.shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(calls.value(), 1);
}

TEST(OnDropped, ShuttingDownTheQueueFirstLosesNoDelay) {
  Counter dropped;
  {
    Controller<int> controller(always_done, {},
                               {.on_dropped = [&](int, const KeyInfo&) { dropped.bump(); }});
    controller.add_after(1, 1h);
    controller.queue().shutdown();
  }
  EXPECT_EQ(dropped.value(), 1);
}

struct SavedRoute {
  struct Hash {
    std::size_t operator()(const SavedRoute& route) const { return route.table; }
  };
  bool operator==(const SavedRoute&) const = default;

  std::size_t table;
  std::string prefix;
};

KeyInfo state_for(int id) {
  constexpr std::array kStates{KeyPhase::ready, KeyPhase::backing_off, KeyPhase::delayed};
  KeyInfo saved{.state = kStates.at(static_cast<std::size_t>(id % 3)),
                .failures = static_cast<std::uint32_t>(id % 11),
                .priority = static_cast<Priority>(id / 3 % 3),
                .tenant = id % 7 == 0 ? "" : std::to_string(id % 100),
                .reasons = static_cast<std::uint16_t>(id),
                .last_error = id % 5 == 0 ? "" : std::to_string(id % 1000)};
  if (saved.state != KeyPhase::ready) saved.due = moment(1s + id * 1ms);
  return saved;
}

bool same_state(const KeyInfo& first, const KeyInfo& second) {
  return first.state == second.state && first.due == second.due &&
         first.failures == second.failures && first.priority == second.priority &&
         first.tenant == second.tenant && first.reasons == second.reasons &&
         first.last_error == second.last_error;
}

template <class Key, class Hash = std::hash<Key>>
void expect_round_trip(int keys, const auto& key_of) {
  using Subject = Controller<Key, Hash>;
  ManualClock clock;
  const auto reconcile = [](typename Subject::KeyView, Context&) { return Result::done(); };
  Subject second(reconcile, {.queue = {.clock = &clock}});
  int restored = 0;
  {
    Subject first(reconcile, {.queue = {.clock = &clock}},
                  {.on_dropped = [&](typename Subject::KeyView key, const KeyInfo& undone) {
                    restored += second.restore(key, undone) == Added::queued ? 1 : -keys;
                  }});
    for (int id = 0; id < keys; ++id) first.restore(key_of(id), state_for(id));
  }
  ASSERT_EQ(restored, keys);
  for (int id = 0; id < keys; ++id) {
    const std::optional<KeyInfo> found = second.inspect(key_of(id));
    ASSERT_TRUE(found && same_state(*found, state_for(id))) << id << ": " << fields(found);
  }
  clock.advance(1h);
  EXPECT_EQ(second.run_ready(), static_cast<std::size_t>(keys));
  EXPECT_EQ(second.stats().retries, 0U);
  EXPECT_EQ(gauges(second), Gauges{});
}

TEST(RoundTrip, AMillionIntegerKeys) {
  expect_round_trip<int>(rounds(1'000'000, 10'000), [](int id) { return id; });
}

TEST(RoundTrip, StringKeysOfManyLengths) {
  expect_round_trip<std::string>(3000, [](int id) {
    return id == 0 ? "" : std::to_string(id).append(static_cast<std::size_t>(id) * 3, '\0');
  });
}

TEST(RoundTrip, StructKeys) {
  expect_round_trip<SavedRoute, SavedRoute::Hash>(3000, [](int id) {
    return SavedRoute{static_cast<std::size_t>(id / 2), "2001:db8:0:1::/" + std::to_string(id)};
  });
}

TEST(RestartRace, ADelayThatEndsDuringTheHandOverIsNotCountedAsAReadyKey) {
  constexpr int kKeys = 50'000;
  std::atomic<int> runs = 0;
  int handed_over = 0;
  Controller<int> controller(
      [&](int, Context&) {
        ++runs;
        return Result::done();
      },
      {}, {.on_dropped = [&](int, const KeyInfo&) { ++handed_over; }});
  controller.start();
  for (int key = 0; key < kKeys; ++key) controller.add_after(key, key * 20us);
  const auto report = controller.shutdown(Shutdown::drain, kPatience);
  EXPECT_EQ(report.dropped_ready, 0U);
  EXPECT_EQ(report.dropped_delayed, static_cast<std::size_t>(handed_over));
  EXPECT_EQ(runs + handed_over, kKeys);
}

}  // namespace
}  // namespace reconq::test
