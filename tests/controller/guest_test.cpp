// What reconq does to the process that hosts it: threads, wake-ups, signals and TBB.
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

Result succeed(int /*key*/, Context& /*context*/) { return Result::done(); }

TEST(Threads, AQueueHasOneAndNoneUnderAManualClock) {
  const std::size_t before = other_threads().size();
  ManualClock clock;
  Queue<int> manual({.clock = &clock});
  manual.add_after(1, 1s);
  clock.advance(1s);
  EXPECT_EQ(drain(manual), Ints{1});
  EXPECT_EQ(other_threads().size(), before);

  Queue<int> real;
  real.add_after(1, 1h);
  EXPECT_EQ(other_threads().size(), before + 1);
}

TEST(Threads, AControllerHasNoneBeforeStartAndNamesItsWorkers) {
  const std::size_t before = other_threads().size();
  Controller<int> controller(succeed, {.name = "pods", .workers = 3});
  controller.add(1);
  controller.add_after(2, 1h);
  EXPECT_EQ(controller.run_ready(), 1U);
  EXPECT_EQ(other_threads().size(), before);

  controller.start();
  const std::vector<ThreadStatus> threads = other_threads();
  EXPECT_EQ(threads.size(), before + 4);
  EXPECT_GE(std::ranges::count_if(threads, [](auto& t) { return t.name.starts_with("pods"); }), 3);
}

TEST(Threads, ANameTooLongForTheKernelIsCutShort) {
  Controller<int> controller(succeed, {.name = "horizontal-pod-autoscaler"});
  controller.start();
  EXPECT_TRUE(
      std::ranges::any_of(other_threads(), [](auto& t) { return t.name.starts_with("horizon"); }));
}

std::int64_t context_switches() {
  std::int64_t total = 0;
  for (const ThreadStatus& thread : other_threads()) {
    EXPECT_TRUE(thread.asleep) << thread.name;
    total += thread.context_switches;
  }
  return total;
}

TEST(Threads, NoneWakesWhileThereIsNothingToDo) {
  Controller<int> controller(succeed, {.workers = 4, .queue = {.spin = 50us}});
  controller.start();
  for (int key = 0; key < 10'000; ++key) controller.add_after(key, key % 3 * 1ms);
  ASSERT_TRUE(controller.wait_idle(kPatience));
  controller.add_after(0, 24h);
  Queue<int> queue;
  const std::jthread consumer([&](const std::stop_token& stop) { EXPECT_FALSE(queue.get(stop)); });

  std::this_thread::sleep_for(2500ms);  // Housekeeping follows the last call by half a second.
  const std::int64_t before = context_switches();
  std::this_thread::sleep_for(1500ms);
  EXPECT_EQ(context_switches(), before);
}

TEST(Threads, ALoneTimerWakesTheHousekeeperOnceToBeFiledAndOnceToFire) {
  constexpr int kTimers = 20;
  Queue<int> queue;
  ASSERT_TRUE(others_fall_asleep());
  const std::int64_t before = other_threads().at(0).sleeps;
  const auto start = std::chrono::steady_clock::now();
  for (int key = 0; key < kTimers; ++key) {
    queue.add_after(key, 30ms);  // On the wheel's second level.
    ASSERT_TRUE(queue.get());
  }
  const std::int64_t rounds = (std::chrono::steady_clock::now() - start) / 250ms;
  // A third would make 60. A round, the first change and a call that is seen midway add a few.
  EXPECT_LE(other_threads().at(0).sleeps - before, std::int64_t{2} * kTimers + 4 * rounds + 8);
}

TEST(Threads, OnlyTheHousekeeperGivesUpItsTimerSlack) {
  const int inherited = prctl(PR_GET_TIMERSLACK);
  Ints slack(2);
  const auto note = [&](ThreadRole role, std::size_t) {
    slack[role == ThreadRole::worker ? 1 : 0] = prctl(PR_GET_TIMERSLACK);
  };
  Controller<int> controller(succeed, {.workers = 1, .queue = {.on_thread_start = note}});
  controller.start();
  EXPECT_EQ(slack, (Ints{1, inherited}));
}

/// The signals that this thread blocks or that have a handler.
Ints signals_in_use() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  Ints signals;
  for (int number = 1; number < 32; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL || sigismember(&blocked, number) == 1) {
      signals.push_back(number);
    }
  }
  return signals;
}

TEST(Host, KeepsItsSignalsAndItsTbbLimit) {
  const auto limit = [] {
    return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  };
  const std::size_t limit_before = limit();
  const Ints signals_before = signals_in_use();
  Controller<int> controller(succeed, {.workers = 32, .arena_helpers = 1});
  controller.start();
  controller.add(1);
  ASSERT_TRUE(controller.wait_idle(kPatience));
  EXPECT_EQ(limit(), limit_before);
  EXPECT_EQ(signals_in_use(), signals_before);
}

[[noreturn]] void meet_on_one_cpu() {
  constexpr int kWorkers = 64;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  if (sched_setaffinity(0, sizeof(one), &one) != 0) std::_Exit(2);

  std::latch everyone(std::ptrdiff_t{2} * kWorkers);
  Counter in_arena;
  const auto meet = [&](int, Context&) {
    if (tbb::this_task_arena::current_thread_index() >= 0 &&
        tbb::this_task_arena::max_concurrency() >= kWorkers) {
      in_arena.bump();
    }
    everyone.arrive_and_wait();
    return Result::done();
  };
  {
    Controller<int> first(meet, {.workers = kWorkers});
    Controller<int> second(meet, {.workers = kWorkers});
    first.start();
    second.start();
    for (int key = 0; key < kWorkers; ++key) {
      first.add(key);
      second.add(key);
    }
    if (!first.wait_idle(kPatience) || !second.wait_idle(kPatience)) std::_Exit(3);
  }
  std::_Exit(in_arena.value() == 2 * kWorkers ? 0 : 4);
}

// In a fresh process, because TBB counts the CPUs only once.
TEST(ArenaDeathTest, TwoControllersOf64BlockingWorkersMeetOnOneCpuInSilence) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(meet_on_one_cpu(), testing::ExitedWithCode(0), "^$");
}

TEST(Arena, ParallelForCompletesWithoutNestingOneRunInAnother) {
  if (RECONQ_THREAD_SANITIZED != 0) GTEST_SKIP() << "TSan cannot see into TBB's scheduler";
  static thread_local int depth = 0;
  for (const std::size_t helpers : {0U, 1U}) {
    Counter complete;
    Controller<int> controller(
        [&](int key, Context&) {
          EXPECT_EQ(++depth, 1);
          Counter iterations;
          try {
            tbb::parallel_for(0, 1'000, [&](int) {
              if (key % 4 == 0) throw std::runtime_error("must cancel only this loop");
              iterations.bump();
            });
          } catch (const std::runtime_error&) {
            EXPECT_EQ(key % 4, 0);
          }
          if (iterations.value() == 1'000) complete.bump();
          --depth;
          return Result::done();
        },
        {.workers = 4, .arena_helpers = helpers});
    controller.start();
    for (int key = 0; key < 200; ++key) controller.add(key);
    ASSERT_TRUE(controller.wait_idle(kPatience));
    EXPECT_EQ(complete.value(), 150);
  }
}

TEST(Arena, AHelperJoinsAParallelForAndCountsAsPartOfTheRun) {
  if (RECONQ_THREAD_SANITIZED != 0) GTEST_SKIP() << "TSan cannot see into TBB's scheduler";
  const tbb::global_control two(tbb::global_control::max_allowed_parallelism, 2);
  std::latch both_halves(2);
  Controller<int> controller(
      [&](int, Context&) {
        tbb::parallel_for(
            0, 2,
            [&](int) {
              both_halves.arrive_and_wait();
              // On either thread, this would otherwise wait for its own run.
              controller.shutdown(Shutdown::drain, 1h);
            },
            tbb::simple_partitioner());
        return Result::done();
      },
      {.arena_helpers = 1});
  controller.start();
  controller.add(1);
  EXPECT_TRUE(controller.wait_idle(kPatience));
}

}  // namespace
}  // namespace reconq::test
