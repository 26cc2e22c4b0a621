// Which runs a barrier waits for, how it counts them, and what wakes its waiters.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <latch>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

class Barriers : public testing::Test {
 protected:
  /// Starts the keys that are ready, and leaves them in flight.
  Runs start_ready(Controller<int>& subject) {
    subject.run_ready();
    return mailbox.collect();
  }

  /// Checks that `event` wakes two threads that sleep in the barrier's wait.
  static void expect_woken_by(const Barrier& barrier, const std::function<void()>& event) {
    Counter woken;
    std::array<std::jthread, 2> waiters;
    for (std::jthread& waiter : waiters) {
      waiter = std::jthread([&] {
        if (barrier.wait(2 * kPatience)) woken.bump();
      });
    }
    await([&] {
      return woken.value() != 0 || std::ranges::all_of(other_threads(), &ThreadStatus::asleep);
    });
    EXPECT_EQ(woken.value(), 0);
    event();
    await([&] { return woken.value() == 2; });
  }

  ManualClock clock;
  Mailbox mailbox;
  Controller<int> controller{mailbox.reconciler(), {.queue = {.clock = &clock}}};
};

TEST_F(Barriers, CompletesWhenEachListedKeyHasRunOnceThoughOthersKeepArriving) {
  constexpr int kListed = 1'000;
  std::atomic<int> next{kListed};
  Ints runs(kListed);  // Plain data, which the barrier must publish.
  Controller<int> busy(
      [&](int key, Context&) {
        if (key >= kListed) {
          busy.add(next++);
          return Result::done();
        }
        ++runs.at(static_cast<std::size_t>(key));
        return key % 10 == 0 ? Result::retry() : Result::done();
      },
      {.workers = 3, .queue = {.clock = &clock}});
  busy.add_many(keys_from(0, kListed), kLow);
  const Barrier listed = busy.barrier();
  EXPECT_EQ(listed.status(), BarrierStatus{.pending = kListed});
  for (int stream = 0; stream < 10; ++stream) busy.add(next++);
  busy.start();
  ASSERT_TRUE(listed.wait(kPatience));
  EXPECT_EQ(runs, Ints(kListed, 1));
  EXPECT_EQ(listed.status(), (BarrierStatus{.succeeded = 900, .failed = 100}));
  EXPECT_FALSE(busy.wait_settled(0s));
}

TEST_F(Barriers, TakenWhileWorkersRunMissesNoKey) {
  Ints runs(50);  // Plain data, which the barrier must publish.
  Controller<int> busy(
      [&](int key, Context&) {
        ++runs.at(static_cast<std::size_t>(key));
        return Result::done();
      },
      {.workers = 3, .queue = {.clock = &clock}});
  busy.start();
  for (int round = 1; round <= rounds(300, 50); ++round) {
    busy.add_many(keys_from(0, 50));
    const Barrier barrier = busy.barrier();
    ASSERT_TRUE(barrier.wait(kPatience)) << barrier.status();
    ASSERT_EQ(runs, Ints(50, round));
  }
}

TEST_F(Barriers, DoesNotFollowDelaysRetriesOrLaterAdds) {
  controller.add_after(1, 1s);
  controller.add_rate_limited(2);
  const Barrier barrier = controller.barrier();
  controller.add(3);
  EXPECT_TRUE(barrier.wait(0s));
  finish_all(start_ready(controller));
  EXPECT_EQ(barrier.status(), BarrierStatus{});
}

TEST_F(Barriers, CountsEachKeyByHowItsRunEnded) {
  controller.add_many(keys_from(0, 7));
  const Barrier barrier = controller.barrier();
  controller.cancel(6);
  Runs runs = start_ready(controller);
  runs.at(0).finish(Result::done());
  runs.at(1).finish(Result::after(0s));
  runs.at(2).finish(Result::retry());
  runs.at(3).finish(Result::give_up());
  runs.at(4).fail(std::make_exception_ptr(std::runtime_error("no")));
  EXPECT_FALSE(barrier.wait(1ms));
  EXPECT_EQ(barrier.status(),
            (BarrierStatus{.pending = 1, .succeeded = 2, .failed = 3, .dropped = 1}));
  runs.clear();
  EXPECT_TRUE(barrier.wait(0s));

  clock.advance(1s);
  finish_all(start_ready(controller));
  EXPECT_EQ(barrier.status(), (BarrierStatus{.succeeded = 2, .failed = 4, .dropped = 1}));
}

TEST_F(Barriers, WaitsForTheRunThatWasOwedWhenItWasTakenAndNoLaterOne) {
  controller.add(1);
  Runs runs = start_ready(controller);
  const Barrier before = controller.barrier();
  controller.add(1);
  const Barrier after = controller.barrier();
  runs.at(0).finish(Result::give_up());
  EXPECT_EQ(before.status(), BarrierStatus{.failed = 1});
  EXPECT_EQ(after.status(), BarrierStatus{.pending = 1});
  finish_all(start_ready(controller));
  EXPECT_EQ(after.status(), BarrierStatus{.succeeded = 1});
}

TEST_F(Barriers, FollowsAKeyThatIsDebouncingOrIsRaised) {
  Controller<int> debounced(mailbox.reconciler(),
                            {.queue = {.clock = &clock, .debounce = {.quiet = 1s}}});
  debounced.add(1, {.priority = Priority::low, .tenant = "a"});
  clock.advance(1s);
  debounced.add(2);
  const Barrier barrier = debounced.barrier();
  debounced.add(1, kHigh);
  finish_all(start_ready(debounced));
  EXPECT_EQ(barrier.status(), (BarrierStatus{.pending = 1, .succeeded = 1}));
  clock.advance(1s);
  finish_all(start_ready(debounced));
  EXPECT_EQ(barrier.status(), BarrierStatus{.succeeded = 2});
}

TEST_F(Barriers, DoesNotWaitForAnOwedRunThatBecomesARetry) {
  Controller<int> patient(mailbox.reconciler(),
                          {.queue = {.clock = &clock, .during_backoff = DuringBackoff::wait}});
  patient.add(1);
  Runs runs = start_ready(patient);
  patient.add(1);
  const Barrier barrier = patient.barrier();
  runs.at(0).finish(Result::retry());
  EXPECT_EQ(barrier.status(), BarrierStatus{.failed = 1});
}

TEST_F(Barriers, WaitsForTheRunAfterASupersededOneIfThatIsOwed) {
  controller.add_many(Ints{1, 2});
  Runs runs = start_ready(controller);
  const Barrier barrier = controller.barrier();
  controller.add(1, kSupersede);
  controller.add_after(2, 1h, kSupersede);
  runs.clear();
  EXPECT_EQ(barrier.status().pending, 1U);
  finish_all(start_ready(controller));
  EXPECT_EQ(barrier.status(), (BarrierStatus{.succeeded = 1, .dropped = 1}));
}

TEST_F(Barriers, ARunThatIsCancelledCountsAsDropped) {
  controller.add(1);
  Runs runs = start_ready(controller);
  const Barrier barrier = controller.barrier();
  controller.cancel(1);
  finish_all(runs);
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 1});
}

TEST_F(Barriers, TheEndOfTheLastRunWakesItsWaiters) {
  controller.add(1);
  Runs runs = start_ready(controller);
  expect_woken_by(controller.barrier(), [&] { finish_all(runs); });
}

TEST_F(Barriers, CancelWakesItsWaiters) {
  controller.add(1);
  const Barrier barrier = controller.barrier();
  expect_woken_by(barrier, [&] { controller.cancel(1); });
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 1});
}

TEST_F(Barriers, AKeyThatIsCancelledAndAddedAgainHoldsItUpForThatRunAtMost) {
  controller.add(1);
  const Barrier barrier = controller.barrier();
  controller.cancel(1);
  controller.add(1);
  Runs runs = start_ready(controller);
  controller.add(1);
  finish_all(runs);
  EXPECT_TRUE(barrier.wait(0s));
  EXPECT_EQ(barrier.status().dropped + barrier.status().succeeded, 1U);
}

TEST_F(Barriers, ShutdownWakesItsWaiters) {
  controller.pause();
  controller.start();
  controller.add_many(Ints{1, 2, 3});
  const Barrier barrier = controller.barrier();
  expect_woken_by(barrier, [&] { controller.shutdown(Shutdown::finish_running, kPatience); });
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 3});
  EXPECT_TRUE(controller.barrier().wait(0s));
}

TEST_F(Barriers, OutlivesItsControllerWhichLeavesNoKeyPending) {
  std::optional<Controller<int>> doomed;
  doomed.emplace(mailbox.reconciler(), ControllerOptions{.queue = {.clock = &clock}});
  doomed->add(1);
  Runs runs = start_ready(*doomed);
  doomed->add(2);
  const Barrier barrier = doomed->barrier();
  expect_woken_by(barrier, [&] { doomed.reset(); });
  finish_all(runs);
  EXPECT_EQ(barrier.status(), BarrierStatus{.dropped = 2});
}

TEST_F(Barriers, EachOfSeveralSeesAWithdrawalThatAnotherNoticedFirst) {
  controller.add_many(keys_from(0, 1'000));
  const Barrier first = controller.barrier();
  const Barrier second = controller.barrier();
  for (int key = 0; key < 999; ++key) controller.cancel(key);
  EXPECT_EQ(first.status(), (BarrierStatus{.pending = 1, .dropped = 999}));
  EXPECT_EQ(second.status(), first.status());
}

TEST_F(Barriers, DoesNotWaitForTheRunOfItsCaller) {
  std::optional<bool> done;
  Controller<int> own(
      [&](int, Context&) {
        done = own.barrier().wait(1h);
        return Result::done();
      },
      {.workers = 2});
  own.start();
  own.add(1);
  ASSERT_TRUE(own.wait_idle(kPatience));
  EXPECT_EQ(done, false);
}

TEST_F(Barriers, DoesNotWaitForTheAsyncRunWhoseHookCallsIt) {
  std::optional<bool> done;
  Controller<int> own(mailbox.reconciler(), {.queue = {.clock = &clock}},
                      {.on_give_up = [&](int, std::uint32_t) { done = own.barrier().wait(1h); }});
  own.add(1);
  start_ready(own).front().finish(Result::give_up());
  EXPECT_EQ(done, false);
}

TEST_F(Barriers, AReconcilerWaitsForOtherKeysOnlyIfAnotherWorkerCanRunThem) {
  for (const std::size_t workers : {1U, 2U}) {
    std::optional<Barrier> listed;
    std::optional<bool> done;
    Controller<int> own(
        [&](int key, Context&) {
          if (key == 0) done = listed->wait(1h);
          return Result::done();
        },
        {.workers = workers});
    own.add_many(keys_from(1, 100), kLow);
    listed.emplace(own.barrier());
    own.add(0, kHigh);
    own.start();
    ASSERT_TRUE(own.wait_idle(kPatience));
    EXPECT_EQ(done, workers == 2);
  }
}

TEST_F(Barriers, TheLastFreeWorkerDoesNotWaitThoughTheOthersWaitAtAnotherBarrier) {
  std::vector<Barrier> listed;
  std::latch both_running(2);
  std::atomic<int> refusals = 0;
  Controller<int> own(
      [&](int key, Context&) {
        if (key >= 2) return Result::done();
        both_running.arrive_and_wait();
        if (!listed[static_cast<std::size_t>(key)].wait(1h)) ++refusals;
        return Result::done();
      },
      {.workers = 2, .queue = {.strict_priority = true}});
  own.add(2, kLow);
  listed = {own.barrier(), own.barrier()};
  own.add_many(Ints{0, 1}, kHigh);
  own.start();
  ASSERT_TRUE(own.wait_idle(kPatience));
  EXPECT_EQ(refusals, 1);
}

TEST_F(Barriers, TheOnlyWorkerOfAnAsyncReconcilerWaitsOnlyForRunsThatHaveStarted) {
  std::optional<Barrier> listed;
  std::optional<AsyncRun<int>> kept;
  std::jthread finisher;
  std::vector<bool> done;
  Controller<int> own(
      [&](AsyncRun<int> run) {
        if (run.key() == 1) return void(kept.emplace(std::move(run)));
        if (run.key() == 2) finisher = std::jthread([&] { kept->finish(Result::done()); });
        done.push_back(listed->wait(1h));
        run.finish(Result::done());
      },
      {.queue = {.strict_priority = true}});
  own.add(1);
  listed.emplace(own.barrier());
  own.add(0, kHigh);
  own.add(2, kLow);
  own.start();
  ASSERT_TRUE(own.wait_idle(kPatience));
  EXPECT_EQ(done, (std::vector{false, true}));
}

}  // namespace
}  // namespace reconq::test
