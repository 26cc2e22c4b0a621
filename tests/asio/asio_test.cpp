// Driver::caller on Asio, whose reactor is edge-triggered.
#include <unistd.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include <gtest/gtest.h>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include <reconq/controller.hpp>

#include "support/batches.hpp"

namespace reconq::test {
namespace {

class OnAsio : public testing::Test {
 protected:
  /// Calls `serve` whenever `fd` is readable.
  void watch(int fd, std::function<void()> serve) {
    work_.assign(dup(fd));
    serve_ = std::move(serve);
    wait_for_work();
  }

  void run_until(const std::function<bool()>& done) {
    while (!done()) ASSERT_EQ(io.run_one_for(kPatience), 1U) << "the loop was not woken";
  }

  asio::io_context io;
  ControllerOptions options{.queue = {.driver = Driver::caller}};
  Batches batches;

 private:
  void wait_for_work() {
    work_.async_wait(asio::posix::stream_descriptor::wait_read, [this](std::error_code error) {
      ASSERT_FALSE(error);
      serve_();
      wait_for_work();
    });
  }

  asio::posix::stream_descriptor work_{io};
  std::function<void()> serve_;
};

TEST_F(OnAsio, AQueueHandsOutKeysAndTimersFromAnotherThread) {
  Queue<int> queue(options.queue);
  Ints keys;
  watch(queue.fd(), [&] {
    queue.poll(1ms);
    for (const int key : drain(queue)) keys.push_back(key);
  });
  // Each add waits for the last, so that none can hide a lost wake-up.
  const std::jthread producer([&] {
    for (int key = 0; key < 100; ++key) {
      queue.add_after(key, key % 10 == 0 ? 1ms : 0ms);
      await([&] { return !queue.inspect(key); });
    }
  });
  run_until([&] { return keys.size() == 100; });
  EXPECT_EQ(keys, keys_from(0, 100));
}

TEST_F(OnAsio, OtherHandlersRunBetweenThePollsOfABacklog) {
  options.batch.max_size = 10;
  Controller<int> controller(note_batches(batches), options);
  controller.add_many(keys_from(0, 1000));
  std::size_t turns = 0;
  watch(controller.fd(), [&] {
    EXPECT_EQ(turns, batches.size());
    if (controller.poll(0s) != 0) asio::post(io, [&] { ++turns; });
  });
  run_until([&] { return turns == 100; });
  EXPECT_EQ(gauges(controller), Gauges{});
}

TEST_F(OnAsio, AnIdleControllerRunsNoHandler) {
  ManualClock clock;
  options.queue.clock = &clock;
  Controller<int> controller(note_batches(batches), options);
  watch(controller.fd(), [&] { controller.poll(kPatience); });
  controller.add(1);
  controller.add_after(2, 1h);
  EXPECT_EQ(io.poll(), 1U);
  EXPECT_EQ(io.poll(), 0U);
  clock.advance(1h);
  EXPECT_EQ(io.poll(), 1U);
  EXPECT_EQ(batches, (Batches{{1}, {2}}));
}

class AsyncOnAsio : public OnAsio {
 protected:
  AsyncOnAsio() {
    options.max_async_runs = 4;
    options.batch = {.max_size = 4, .linger = 1ms};
    controller.emplace(
        [this](RunSpan runs) { write_later(runs); }, options,
        Hooks<int>{.on_dropped = [this](int key, const KeyInfo&) { dropped.push_back(key); }});
    watch(controller->fd(), [this] { controller->poll(1ms); });
    controller->add_many(keys_from(0, 30));
    controller->add_after(99, 1h);
  }

  /// A backend that answers on the loop, a millisecond later.
  void write_later(RunSpan span) {
    Runs runs;
    for (AsyncRun<int>& run : span) runs.push_back(std::move(run));
    auto timer = std::make_shared<asio::steady_timer>(io, 1ms);
    timer->async_wait([this, timer, runs = std::move(runs)](std::error_code) mutable {
      written += runs.size();
      finish_all(runs);
    });
  }

  std::size_t written = 0;
  Ints dropped;
  std::optional<Controller<int>> controller;
};

TEST_F(AsyncOnAsio, BeginShutdownDrainsRunsThatFinishOnTheSameLoop) {
  controller->begin_shutdown(Shutdown::drain, kPatience);
  run_until([&] { return !dropped.empty(); });
  EXPECT_EQ(written, 30U);
  EXPECT_EQ(dropped, Ints{99});
  EXPECT_EQ(controller->shutdown(Shutdown::drain, 0s).stuck, Ints{});
}

TEST_F(AsyncOnAsio, AShutdownFromAnotherThreadLeavesTheLoopFreeToFinishThem) {
  ShutdownReport<int> report;
  bool stopped = false;
  {
    const std::jthread stopper([&] {
      report = controller->shutdown(Shutdown::drain, kPatience / 2);
      asio::post(io, [&] { stopped = true; });
    });
    await([&] { return controller->add(29) == Added::closed; });
    run_until([&] { return stopped; });
  }
  EXPECT_EQ(report.stuck, Ints{});
  EXPECT_EQ(written, 30U);
}

}  // namespace
}  // namespace reconq::test
