// Batch reconcilers under run_ready, where every call is in a known order.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>

#include "support/batches.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class BatchCall : public testing::Test {
 protected:
  Hooks<int> noting_hooks() {
    return {.on_error = [this](int key, const std::exception_ptr&) { errors.push_back(key); },
            .on_give_up = [this](int key, std::uint32_t failures) { given_up[key] = failures; }};
  }

  ManualClock clock;
  ControllerOptions options{.queue = {.clock = &clock}};
  Batches batches;
  Ints errors;
  std::map<int, std::uint32_t> given_up;
};

TEST_F(BatchCall, GetsUpToMaxSizeRunsInOrder) {
  options.batch.max_size = 3;
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(1, 7));
  controller.add(2);
  EXPECT_EQ(controller.run_ready(), 7U);
  EXPECT_EQ(controller.run_ready(), 0U);
  EXPECT_EQ(batches, (Batches{{1, 2, 3}, {4, 5, 6}, {7}}));
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(BatchCall, HasAtMost256RunsByDefault) {
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(0, 300));
  controller.run_ready();
  EXPECT_EQ(batches, (Batches{keys_from(0, 256), keys_from(256, 44)}));
}

TEST_F(BatchCall, DoesNotLingerInRunReady) {
  options.batch.linger = 1h;
  Controller<int> controller(note_batches(batches), options);
  controller.add(1);
  EXPECT_EQ(controller.run_ready(), 1U);
}

TEST_F(BatchCall, TakesStringKeysAndAStdFunction) {
  std::vector<std::string> keys;
  const std::function<void(std::span<AsyncRun<std::string>>)> reconcile = [&](auto runs) {
    for (AsyncRun<std::string>& run : runs) {
      keys.emplace_back(run.key());
      run.finish(Result::done());
    }
  };
  Controller<std::string> controller(reconcile, options);
  const std::vector<std::string> added{"a", "", std::string(5000, 'x')};
  controller.add_many(added);
  controller.run_ready();
  EXPECT_EQ(keys, added);
}

TEST_F(BatchCall, EachRunHasItsOwnResultAndIsCountedByIt) {
  const std::vector results{Result::done(), Result::retry().because("no room"), Result::after(1s),
                            Result::give_up(), Result::done()};
  Controller<int> controller(
      note_batches(batches, [&](int key) { return results[static_cast<std::size_t>(key)]; }),
      options, noting_hooks());
  controller.add_many(keys_from(0, 5));
  const Barrier barrier = controller.barrier();
  controller.run_ready();

  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 2, .tracked = 2}));
  EXPECT_EQ(info(controller.queue(), 1).due, moment(5ms));
  EXPECT_EQ(info(controller.queue(), 1).last_error, "no room");
  EXPECT_EQ(info(controller.queue(), 2).due, moment(1s));
  EXPECT_EQ(given_up, (decltype(given_up){{3, 0}}));
  EXPECT_EQ(barrier.status(), (BarrierStatus{.succeeded = 3, .failed = 2}));
  const detail::RunResults counted = detail::Access::core(controller).read().results;
  EXPECT_EQ((std::vector{counted.done, counted.retry, counted.after, counted.give_up}),
            (std::vector<std::uint64_t>{2, 1, 1, 1}));
  EXPECT_EQ(controller.stats().runs, 5U);
}

TEST_F(BatchCall, IsTimedRunByRun) {
  options.queue.measure_times = true;
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(0, 5));
  clock.advance(2s);
  controller.run_ready();
  const auto times = detail::Access::core(controller.queue()).read().times;
  ASSERT_TRUE(times);
  EXPECT_NEAR(times->waits.seconds, 10, 0.01);
  std::uint64_t runs = 0;
  for (const std::uint64_t count : times->runs.counts) runs += count;
  EXPECT_EQ(runs, 5U);
}

TEST_F(BatchCall, EachRunHasItsOwnContext) {
  std::map<int, std::pair<std::uint32_t, int>> seen;
  Controller<int> controller(
      [&](RunSpan runs) {
        for (auto& run : runs) {
          seen[run.key()] = {run.context().failures(), run.context().reasons()};
        }
      },
      options);
  controller.add(1, {.reasons = 1});
  controller.run_ready();
  controller.add(2, {.reasons = 2});
  clock.advance(5ms);
  controller.run_ready();
  EXPECT_EQ(seen, (decltype(seen){{1, {1, 1}}, {2, {0, 2}}}));
}

TEST_F(BatchCall, AnUnfinishedRunIsARetryWithNoErrorLeftFromAnEarlierBatch) {
  Controller<int> controller(
      [](RunSpan runs) {
        if (runs[0].key() == 1) runs[0].finish(Result::after(1h).because("old"));
      },
      options, noting_hooks());
  controller.add(1);
  controller.run_ready();
  controller.add(2);
  controller.run_ready();
  EXPECT_EQ(info(controller.queue(), 2).state, KeyPhase::backing_off);
  EXPECT_EQ(info(controller.queue(), 2).last_error, "");
  EXPECT_EQ(controller.failures(2), 1U);
  EXPECT_EQ(errors, Ints{});
}

TEST_F(BatchCall, MayReorderItsRuns) {
  Controller<int> controller(
      [](RunSpan runs) {
        std::ranges::sort(runs, std::greater(), [](const auto& run) { return run.key(); });
        runs.front().finish(Result::after(1h));
        finish_all(runs);
      },
      options);
  controller.add_many(keys_from(0, 100));
  controller.run_ready();
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 1, .tracked = 1}));
  EXPECT_EQ(info(controller.queue(), 99).due, moment(1h));
}

TEST_F(BatchCall, AnExceptionFailsOnlyTheRunsStillInTheSpan) {
  Runs kept;
  Controller<int> controller(
      [&](RunSpan runs) {
        runs[0].finish(Result::done());
        kept.push_back(std::move(runs[1]));
        throw std::runtime_error("broken pipe");
      },
      options, noting_hooks());
  controller.add_many(keys_from(0, 4));
  controller.run_ready();
  EXPECT_EQ(errors, (Ints{2, 3}));
  EXPECT_EQ(controller.stats().exceptions, 2U);
  EXPECT_EQ(info(controller.queue(), 3).last_error, "broken pipe");
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 2, .running = 1, .tracked = 3}));
  finish_all(kept);
  EXPECT_FALSE(controller.inspect(1));
}

TEST_F(BatchCall, AnExceptionAfterTheLastFinishIsLoggedForTheFirstKey) {
  const CapturedLog log;
  Controller<int> controller(
      [](RunSpan runs) {
        finish_all(runs);
        throw std::runtime_error("too late");
      },
      options);
  controller.add_many(keys_from(7, 3));
  controller.run_ready();
  EXPECT_EQ(gauges(controller), Gauges{});
  const std::vector<LogRecord> records = log.records();
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].key, "7");
  EXPECT_TRUE(records[0].message.ends_with("too late")) << records[0].message;
}

TEST_F(BatchCall, FailCallsOnErrorForThatRunAlone) {
  Controller<int> controller(
      [](RunSpan runs) {
        runs[1].fail(std::make_exception_ptr(std::runtime_error("refused")));
        finish_all(runs);
      },
      options, noting_hooks());
  controller.add_many(keys_from(0, 3));
  controller.run_ready();
  EXPECT_EQ(errors, Ints{1});
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 1, .tracked = 1}));
}

TEST_F(BatchCall, MaxRetriesCountsForEachKey) {
  options.max_retries = 1;
  Controller<int> controller([](RunSpan) {}, options, noting_hooks());
  controller.add(1);
  controller.run_ready();
  controller.add(2);
  clock.advance(5ms);
  EXPECT_EQ(controller.run_ready(), 2U);
  EXPECT_EQ(given_up, (decltype(given_up){{1, 2}}));
  EXPECT_EQ(controller.failures(2), 1U);
}

TEST_F(BatchCall, AKeyAddedDuringItsCallRunsOnceMoreInALaterCall) {
  Controller<int> controller(
      [&](RunSpan runs) {
        note_batches(batches)(runs);
        if (batches.size() > 1) return;
        EXPECT_EQ(controller.add(1), Added::queued);
        EXPECT_EQ(controller.add(1), Added::merged);
        EXPECT_EQ(info(controller.queue(), 1).state, KeyPhase::running);
      },
      options);
  controller.add_many(keys_from(1, 2));
  while (controller.run_ready() != 0) {
  }
  EXPECT_EQ(batches, (Batches{{1, 2}, {1}}));
}

TEST_F(BatchCall, SupersedeAndCancelTouchOnlyTheirOwnRuns) {
  std::vector<StopCause> causes;
  Controller<int> controller(
      [&](RunSpan runs) {
        if (runs.size() == 3 && causes.empty()) {
          controller.add(1, kSupersede);
          controller.cancel(2);
        }
        for (auto& run : runs) causes.push_back(run.context().stop_cause());
      },
      options);
  controller.add_many(keys_from(0, 3));
  controller.run_ready();
  EXPECT_EQ(causes, (std::vector{StopCause::none, StopCause::superseded, StopCause::none}));
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 1, .delayed = 1, .tracked = 2}));
  EXPECT_EQ(controller.failures(1), 0U);
}

TEST_F(BatchCall, ATimeoutStopsEachRunOfTheCallAndNoneOfTheNext) {
  options.timeout = 1s;
  options.batch.max_size = 2;
  std::vector<bool> stopped;
  Controller<int> controller(
      [&](RunSpan runs) {
        clock.advance(stopped.empty() ? 1000ms : 999ms);
        for (auto& run : runs) stopped.push_back(run.context().stop_token().stop_requested());
        finish_all(runs);
      },
      options);
  controller.add_many(keys_from(0, 4));
  controller.run_ready();
  EXPECT_EQ(stopped, (std::vector{true, true, false, false}));
  EXPECT_EQ(controller.stats().timeouts, 2U);
}

TEST_F(BatchCall, AMovedOutRunStaysOpenAndCanTimeOut) {
  options.timeout = 1s;
  BatchMailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add_many(keys_from(0, 2));
  const Barrier barrier = controller.barrier();
  controller.run_ready();
  Runs runs = mailbox.next();
  runs[0].finish(Result::done());
  controller.add(1);
  EXPECT_EQ(controller.run_ready(), 0U);
  clock.advance(1s);
  EXPECT_EQ(controller.longest_run(), 1s);
  EXPECT_EQ(runs[1].context().stop_cause(), StopCause::timeout);
  EXPECT_EQ(barrier.status(), (BarrierStatus{.pending = 1, .succeeded = 1}));
  finish_all(runs);
  EXPECT_EQ(controller.run_ready(), 1U);
  EXPECT_EQ(mailbox.finish_next(), Ints{1});
}

TEST_F(BatchCall, MaxAsyncRunsCutsABatchShort) {
  options.batch.max_size = 3;
  options.max_async_runs = 5;
  BatchMailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add_many(keys_from(0, 9));
  EXPECT_EQ(controller.run_ready(), 5U);
  EXPECT_EQ(mailbox.finish_next(), (Ints{0, 1, 2}));
  const Runs open = mailbox.next();
  EXPECT_EQ(keys_of(open), (Ints{3, 4}));
  EXPECT_EQ(controller.run_ready(), 3U);
  EXPECT_EQ(mailbox.finish_next(), (Ints{5, 6, 7}));
}

TEST_F(BatchCall, ByDefaultThereIsRoomForTwoFullBatches) {
  options.batch.max_size = 600;
  BatchMailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add_many(keys_from(0, 1300));
  EXPECT_EQ(controller.run_ready(), 1200U);
}

TEST_F(BatchCall, KeepsToCapsAndTheRateAndTakesHighKeysFirst) {
  options.queue.strict_priority = true;
  options.queue.max_running.low = 2;
  options.queue.dispatch_rate = {.per_second = 1, .burst = 4};
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(0, 5), kLow);
  controller.add(9, kHigh);
  controller.run_ready();
  EXPECT_EQ(batches, (Batches{{9, 0, 1}, {2}}));
}

TEST_F(BatchCall, ALeaseLeavesRefusedRunsOutOfTheSpan) {
  Controller<int> controller(note_batches(batches), options);
  detail::Access::admit_by(controller, [](int key, Context&) {
    return key % 2 == 0 ? std::optional(Result::after(1h)) : std::nullopt;
  });
  controller.add_many(keys_from(1, 6));
  controller.run_ready();
  controller.add(8);
  controller.run_ready();
  EXPECT_EQ(batches, (Batches{{1, 3, 5}}));
  EXPECT_EQ(gauges(controller), (Gauges{.delayed = 4, .tracked = 4}));
  EXPECT_EQ(controller.stats().retries, 0U);
}

TEST_F(BatchCall, UnderALeaseAnExceptionFailsOnlyTheAdmittedRuns) {
  Controller<int> controller([](RunSpan) { throw std::runtime_error("broken pipe"); }, options,
                             noting_hooks());
  detail::Access::admit_by(controller, [](int key, Context&) {
    return key == 0 ? std::optional(Result::done()) : std::nullopt;
  });
  controller.add_many(keys_from(0, 3));
  controller.run_ready();
  EXPECT_EQ(errors, (Ints{1, 2}));
}

TEST_F(BatchCall, AnOutageIsProbedByBatchesOfOneAndThenFullOnesResume) {
  options.batch.max_size = 4;
  bool down = true;
  Controller<int> controller(
      note_batches(batches, [&](int) { return down ? Result::unavailable() : Result::done(); }),
      options);
  const auto sizes_after = [&](std::chrono::milliseconds step) {
    batches.clear();
    clock.advance(step);
    while (controller.run_ready() != 0) {
    }
    Ints sizes;
    for (const Ints& keys : batches) sizes.push_back(static_cast<int>(keys.size()));
    return sizes;
  };
  controller.add_many(keys_from(0, 9));
  EXPECT_EQ(sizes_after(0ms), Ints{4});
  EXPECT_EQ(sizes_after(9ms), Ints{});
  EXPECT_EQ(sizes_after(1ms), Ints{1});
  EXPECT_EQ(gauges(controller), (Gauges{.ready = 9, .tracked = 9}));
  down = false;
  EXPECT_EQ(sizes_after(20ms), (Ints{1, 4, 4}));
  EXPECT_EQ(controller.stats().retries, 0U);
  EXPECT_EQ(detail::Access::core(controller).read().results.unavailable, 5U);
}

TEST(BatchOptionChecks, ABadOptionIsNamed) {
  const auto batched = [](const ControllerOptions& options) {
    return [options] { const Controller<int> controller([](RunSpan) {}, options); };
  };
  EXPECT_TRUE(rejects("batch.max_size", batched({.batch = {.max_size = 0}})));
  EXPECT_TRUE(rejects("batch.max_size", batched({.batch = {.max_size = 65537}})));
  EXPECT_NO_THROW(batched({.batch = {.max_size = 65536}})());
  EXPECT_TRUE(rejects("batch.linger", batched({.batch = {.linger = -1ns}})));
  EXPECT_TRUE(rejects("max_async_runs", batched({.max_async_runs = 0})));
  EXPECT_TRUE(rejects("reconcile", [] { Controller<int>(std::function<void(RunSpan)>()); }));
}

TEST(BatchOptionChecks, OtherReconcilersRefuseThem) {
  EXPECT_TRUE(rejects("batch", [] {
    Controller<int>([](int, Context&) { return Result::done(); }, {.batch = {.max_size = 8}});
  }));
  EXPECT_TRUE(
      rejects("batch", [] { Controller<int>([](AsyncRun<int>) {}, {.batch = {.linger = 1ms}}); }));
}

}  // namespace
}  // namespace reconq::test
