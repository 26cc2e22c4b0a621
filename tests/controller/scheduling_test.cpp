// Scheduling in a controller with no threads: run_ready, and the limit on retries.
#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

class OnePass : public testing::Test {
 protected:
  std::function<Result(const int&, Context&)> recorder() {
    return [this](int key, Context&) {
      ran.push_back(key);
      return during_run ? during_run(key) : Result::done();
    };
  }

  Ints pass(Controller<int>& controller) {
    const std::size_t count = controller.run_ready();
    EXPECT_EQ(count, ran.size());
    return std::exchange(ran, {});
  }

  ManualClock clock;
  Ints ran;
  std::function<Result(int)> during_run;
};

TEST_F(OnePass, TakesKeysInTheOrderThatAQueueDoes) {
  Controller<int> controller(recorder(), {.queue = {.clock = &clock}});
  Queue<int> reference({.clock = &clock});
  for (Queue<int>* queue : {&controller.queue(), &reference}) {
    queue->add_many(keys_from(0, 30), kLow);
    queue->add_many(keys_from(100, 30), {.tenant = "a"});
    queue->add_many(keys_from(200, 30), {.tenant = "b"});
    queue->add_many(keys_from(300, 30), kHigh);
  }
  EXPECT_EQ(pass(controller), drain(reference));
}

TEST_F(OnePass, RunsAHighKeyThatRequeuesOnceAndStillReachesTheLowOnes) {
  Controller<int> controller(recorder(), {.queue = {.clock = &clock, .strict_priority = true}});
  during_run = [](int key) { return key < 3 ? Result::after(0s) : Result::done(); };
  controller.add_many(Ints{3, 4}, {.priority = Priority::low, .tenant = "a"});
  controller.add(1, kHigh);
  controller.add(2, {.priority = Priority::low, .tenant = "b"});
  EXPECT_EQ(pass(controller), (Ints{1, 3, 2, 4}));
  EXPECT_EQ(pass(controller), (Ints{1, 2}));
}

TEST_F(OnePass, LeavesAKeyThatIsRaisedMeanwhileForTheNext) {
  Controller<int> controller(recorder(), {.queue = {.clock = &clock}});
  during_run = [&](int key) {
    if (key == 1) controller.add(2, kHigh);
    return Result::done();
  };
  controller.add_many(Ints{1, 2, 3});
  EXPECT_EQ(pass(controller), (Ints{1, 3}));
  EXPECT_EQ(pass(controller), Ints{2});
}

TEST_F(OnePass, LeavesWhatTheRateHoldsBack) {
  Controller<int> controller(
      recorder(), {.queue = {.clock = &clock, .dispatch_rate = {.per_second = 1, .burst = 2}}});
  controller.add_many(keys_from(1, 4));
  EXPECT_EQ(pass(controller), (Ints{1, 2}));
  EXPECT_EQ(pass(controller), Ints{});
  clock.advance(1s);
  EXPECT_EQ(pass(controller), Ints{3});
}

TEST_F(OnePass, LeavesOnlyWhatACapHoldsBack) {
  Controller<int> controller(recorder(),
                             {.queue = {.clock = &clock, .max_running = {.tenant = 1}}});
  controller.add_many(Ints{1, 2, 3}, {.tenant = "a"});
  Claim<int> claim = take(controller.queue());
  controller.add_many(Ints{4, 5}, {.tenant = "b"});
  EXPECT_EQ(pass(controller), (Ints{4, 5}));
  claim.done();
  EXPECT_EQ(pass(controller), (Ints{2, 3}));
}

TEST_F(OnePass, EndsAtAPauseWhichDoesNotNest) {
  Controller<int> controller(recorder(), {.queue = {.clock = &clock}});
  during_run = [&](int key) {
    if (key == 2) controller.pause();
    return Result::done();
  };
  controller.add_many(Ints{1, 2, 3});
  EXPECT_EQ(pass(controller), (Ints{1, 2}));
  controller.pause();
  controller.add_after(4, 1s);
  clock.advance(1s);
  EXPECT_EQ(controller.inspect(4).value().state, KeyPhase::ready);
  EXPECT_EQ(pass(controller), Ints{});
  controller.resume();
  EXPECT_EQ(pass(controller), (Ints{3, 4}));
}

class MaxRetries : public testing::Test {
 protected:
  using GivenUp = std::vector<std::pair<int, std::uint32_t>>;

  Controller<int> make(std::uint32_t limit, const std::function<Result(Context&)>& reconcile) {
    return Controller<int>(
        [reconcile](int, Context& context) { return reconcile(context); },
        {.queue = {.clock = &clock}, .max_retries = limit},
        {.on_error = [this](int, const std::exception_ptr&) { ++errors; },
         .on_give_up = [this](int key,
                              std::uint32_t failures) { given_up.emplace_back(key, failures); }});
  }

  /// Runs passes until one finds nothing, and returns how many runs there were.
  int runs_until_idle(Controller<int>& controller) {
    int runs = 0;
    for (; runs < 100 && controller.run_ready() != 0; ++runs) clock.advance(1h);
    return runs;
  }

  ManualClock clock;
  GivenUp given_up;
  int errors = 0;
};

TEST_F(MaxRetries, AKeyThatFailsAgainIsGivenUpAndALaterAddStartsAfresh) {
  Controller<int> controller = make(2, [](Context&) { return Result::retry(); });
  for (int round = 0; round < 2; ++round) {
    controller.add(7);
    EXPECT_EQ(runs_until_idle(controller), 3);
    EXPECT_EQ(std::exchange(given_up, {}), (GivenUp{{7, 3}}));
    EXPECT_EQ(gauges(controller), Gauges{});
  }
}

TEST_F(MaxRetries, ZeroGivesUpAtTheFirstFailureEvenIfThatIsAnException) {
  Controller<int> controller = make(0, [](Context&) -> Result { throw std::runtime_error("no"); });
  controller.add(7);
  EXPECT_EQ(runs_until_idle(controller), 1);
  EXPECT_EQ(errors, 1);
  EXPECT_EQ(given_up, (GivenUp{{7, 1}}));
}

TEST_F(MaxRetries, CountsOnlyFailuresInARow) {
  int runs = 0;
  Controller<int> controller = make(2, [&](Context& context) {
    if (++runs == 9) return Result::done();
    return context.failures() < 2 ? Result::retry() : Result::after(1s);
  });
  controller.add(7);
  EXPECT_EQ(runs_until_idle(controller), 9);
  EXPECT_EQ(given_up, GivenUp{});
}

// 15 retries, from 5 ms and doubling, take 163.835 s.
TEST_F(MaxRetries, EventsSpendNeitherTheRetriesNorTheirTime) {
  using Event = std::function<void(Controller<int>&)>;
  const std::vector<Event> events{
      [](auto& subject) { subject.add(7); },
      [](auto& subject) { subject.add(7, {.deadline = Deadline::replace}); },
      [](auto& subject) { subject.add_after(7, 1ms); },
      [](auto& subject) { subject.add_rate_limited(7); }};
  for (const PendingDelay pending_delay : {PendingDelay::keep, PendingDelay::clear}) {
    for (const Event& event : events) {
      ManualClock time;
      GivenUp ends;
      Controller<int> controller(
          [](int, Context&) { return Result::retry(); },
          {.queue = {.pending_delay = pending_delay, .clock = &time}, .max_retries = 15},
          {.on_give_up = [&](int key, std::uint32_t count) { ends.emplace_back(key, count); }});
      controller.add(7);
      auto next_event = moment(100ms);
      while (controller.run_ready() != 0 && ends.empty()) {
        while (controller.queue().size() == 0) {
          time.advance(std::min(next_event, info(controller.queue(), 7).due.value()) - time.now());
          if (time.now() != next_event) continue;
          event(controller);
          next_event += next_event < moment(900ms) ? 100ms : 30'000ms;
        }
      }
      EXPECT_EQ(ends, (GivenUp{{7, 16}}));
      EXPECT_EQ(millis(time), 163'835);
    }
  }
}

TEST_F(MaxRetries, AnEventRunsTheKeyAtOnceAndOneDuringTheLastBackoffDoesNotEndIt) {
  Controller<int> controller = make(1, [](Context&) { return Result::retry(); });
  for (int event = 0; event < 5; ++event) {
    controller.add(7);
    EXPECT_EQ(controller.run_ready(), 1U);
    EXPECT_EQ(controller.failures(7), 1U);
    clock.advance(1ms);
  }
  EXPECT_EQ(given_up, GivenUp{});
  EXPECT_EQ(controller.run_ready(), 1U);
  EXPECT_EQ(given_up, (GivenUp{{7, 2}}));
}

TEST_F(MaxRetries, AKeyIsGivenUpEvenIfAddRateLimitedCountsEachFailureFirst) {
  Controller<int> controller = make(2, [&](Context&) {
    controller.add_rate_limited(7);
    return Result::retry();
  });
  controller.add(7);
  for (int run = 0; run < 3; ++run) {
    EXPECT_EQ(given_up, GivenUp{});
    EXPECT_EQ(controller.run_ready(), 1U);
    clock.advance(1h);
  }
  EXPECT_EQ(given_up, (GivenUp{{7, 4}}));
}

TEST_F(MaxRetries, AReconcilerThatGivesUpDuringABackoffIsHeard) {
  Controller<int> controller = make(5, [](Context& context) {
    return context.failures() == 0 ? Result::retry() : Result::give_up();
  });
  for (int event = 0; event < 2; ++event) {
    controller.add(7);
    controller.run_ready();
  }
  EXPECT_EQ(given_up, (GivenUp{{7, 1}}));
}

TEST_F(MaxRetries, AFailureCountThatWaitsToExpireHoldsUpNoWait) {
  Controller<int> controller = make(5, [](Context& context) {
    return context.failures() == 0 ? Result::retry() : Result::done().keeping_failures();
  });
  controller.add(7);
  controller.run_ready();
  clock.advance(5ms);
  controller.run_ready();
  EXPECT_EQ(gauges(controller), Gauges{.tracked = 1});
  EXPECT_TRUE(controller.wait_idle(0s));
  EXPECT_EQ(controller.shutdown(Shutdown::drain, kPatience).dropped_delayed, 0U);
}

TEST_F(MaxRetries, GivingUpLeavesARunThatIsOwed) {
  Controller<int> controller = make(0, [&](Context& context) {
    EXPECT_EQ(context.failures(), 0U);
    if (given_up.empty()) controller.add(7);
    return Result::retry();
  });
  controller.add(7);
  EXPECT_EQ(runs_until_idle(controller), 2);
}

TEST_F(MaxRetries, ASupersededOrCancelledRunIsNotGivenUp) {
  int runs = 0;
  Controller<int> controller = make(0, [&](Context&) {
    if (++runs == 1) {
      controller.add(7, kSupersede);
    } else {
      controller.cancel(7);
    }
    return Result::retry();
  });
  controller.add(7);
  EXPECT_EQ(runs_until_idle(controller), 2);
  EXPECT_EQ(given_up, GivenUp{});
}

}  // namespace
}  // namespace reconq::test
