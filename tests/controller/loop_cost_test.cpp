// What Driver::caller costs a process: threads, descriptors and wake-ups. The tiny library counts
// every queue as large, and so wakes the loop to free memory: these run on the shipped one.
#include <sys/resource.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <system_error>
#include <utility>

#include <gtest/gtest.h>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>

#include "support/batches.hpp"
#include "support/event_loop.hpp"

namespace reconq::test {
namespace {

/// Longer than the period of housekeeping.
constexpr std::chrono::milliseconds kLongIdle = 600ms;

ControllerOptions on_a_loop() { return {.queue = {.driver = Driver::caller}}; }

Result succeed_at_once(int /*key*/, Context& /*context*/) { return Result::done(); }

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// Returns how often the loop woke before every key had run.
int wake_ups_until_empty(Controller<int>& controller) {
  return Epoll(controller.fd())
      .run_until([&] { return controller.stats().tracked_keys == 0; },
                 [&] { controller.poll(kAmple); });
}

TEST(LoopCost, NoThreadStarts) {
  const std::size_t before = other_threads().size();
  ControllerOptions options = on_a_loop();
  options.timeout = 1ms;
  options.batch.linger = 1ms;
  options.queue.on_thread_start = [](ThreadRole, std::size_t) { ADD_FAILURE(); };
  Queue<int> queue(options.queue);
  queue.add_after(1, 1ms);
  EXPECT_EQ(must(queue.get()).key(), 1);

  BatchMailbox mailbox;
  Controller<int> controller(mailbox.reconciler(), options);
  controller.add_after(1, 1ms);
  Epoll(controller.fd())
      .run_until([&] { return controller.stats().timeouts == 1; },
                 [&] { controller.poll(kAmple); });
  controller.begin_shutdown(Shutdown::drain, 1h);
  EXPECT_LE(other_threads().size(), before);
}

TEST(LoopCost, NoDescriptorLeaks) {
  const std::ptrdiff_t before = open_descriptors();
  {
    const Queue<int> queue(on_a_loop().queue);
    Mailbox mailbox;  // Its run outlives the controller.
    Controller<int> controller(mailbox.reconciler(), on_a_loop());
    controller.add(1);
    controller.poll(kAmple);
    EXPECT_GT(open_descriptors(), before);
    ControllerOptions bad = on_a_loop();
    bad.workers = 2;
    EXPECT_TRUE(rejects("workers", [&] { Controller<int>(succeed_at_once, bad); }));
  }
  EXPECT_EQ(open_descriptors(), before);
}

TEST(LoopCost, WithTooFewDescriptorsTheConstructorThrowsAndLeaksNone) {
  const std::ptrdiff_t before = open_descriptors();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  int refusals = 0;
  for (rlimit few{0, usual.rlim_max}; few.rlim_cur < usual.rlim_cur; ++few.rlim_cur) {
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    try {
      const Queue<int> queue(on_a_loop().queue);
      break;
    } catch (const std::system_error& error) {
      refusals += error.code() == std::errc::too_many_files_open ? 1 : 0;
    }
  }
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_GE(refusals, 3);
  EXPECT_EQ(open_descriptors(), before);
}

TEST(LoopCost, AnIdleLoopMakesNoWakeUp) {
  const Controller<int> unused(succeed_at_once, on_a_loop());
  Controller<int> used(succeed_at_once, on_a_loop());
  used.add_many(keys_from(0, 100));
  EXPECT_EQ(wake_ups_until_empty(used), 1);
  EXPECT_FALSE(readable(used.fd(), kLongIdle));
  EXPECT_FALSE(readable(unused.fd()));
}

TEST(LoopCost, AFarTimerMakesOneWakeUp) {
  ControllerOptions options = on_a_loop();
  options.queue.tick = 100us;  // So that the timer is several levels up the wheel.
  Controller<int> controller(succeed_at_once, options);
  controller.add_after(1, kLongIdle);
  EXPECT_EQ(wake_ups_until_empty(controller), 1);

  // This one is filed by a poll for another key.
  controller.add_after(2, kLongIdle);
  controller.add(3);
  controller.poll(kAmple);
  EXPECT_LE(wake_ups_until_empty(controller), 1);
  EXPECT_FALSE(readable(controller.fd()));
}

TEST(LoopCost, ARetryALingerAndAProbeMakeOneWakeUpEach) {
  ControllerOptions options = on_a_loop();
  options.batch.linger = 20ms;
  Batches batches;
  const auto decide = [&](int) {
    if (batches.size() == 1) return Result::retry();
    return batches.size() == 2 ? Result::unavailable() : Result::done();
  };
  Controller<int> controller(note_batches(batches, decide), options);
  controller.add(1);
  // The add, its linger, the retry, its linger and the probe.
  EXPECT_LE(wake_ups_until_empty(controller), 5);
  EXPECT_EQ(batches.size(), 3U);
}

TEST(LoopCost, TheTimeoutOfAFinishedRunMakesAtMostOneWakeUp) {
  ControllerOptions options = on_a_loop();
  options.timeout = 50ms;
  Controller<int> controller(succeed_at_once, options);
  controller.add(1);
  EXPECT_EQ(wake_ups_until_empty(controller), 1);
  if (readable(controller.fd(), kLongIdle)) controller.poll(kAmple);
  EXPECT_FALSE(readable(controller.fd(), kLongIdle));
}

TEST(LoopCost, APollWithNoBudgetFiresFewOfManyDueTimers) {
  constexpr int kTimers = 200'000;
  Queue<int> queue(on_a_loop().queue);
  for (int key = 0; key < kTimers; ++key) queue.add_after(key, 1ms);
  std::size_t fired = 0;
  Epoll(queue.fd())
      .run_until([&] { return fired == kTimers; },
                 [&] {
                   queue.poll(0s);
                   EXPECT_LE(queue.size() - std::exchange(fired, queue.size()), 1024U);
                 });
}

TEST(LoopCost, ALargeQueueGivesItsMemoryBackInPollsAndThenRests) {
  Controller<int> controller(succeed_at_once, on_a_loop());
  const auto bytes = [&] { return detail::Access::core(controller.queue()).read().bytes; };
  controller.add_many(keys_from(0, 400'000));
  const std::size_t peak = bytes();
  int wake_ups = wake_ups_until_empty(controller);
  for (; readable(controller.fd(), kLongIdle) && wake_ups < 20; ++wake_ups) controller.poll(kAmple);
  EXPECT_LT(wake_ups, 20);
  EXPECT_LT(bytes(), peak / 4);
}

}  // namespace
}  // namespace reconq::test
