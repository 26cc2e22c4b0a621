// No call's work follows the number of keys, tenants, stale entries or threads. Each test counts
// the atomic accesses of its dearest call, at one size and at a far larger one.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>

#include "base/test_seam.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

class Meter {
 public:
  /// Makes one call, and returns what that does.
  auto operator()(const auto& call) {
    const std::uint64_t before = detail::seam::atomic_accesses();
    auto result = call();
    most_ = std::max(most_, detail::seam::atomic_accesses() - before);
    return result;
  }

  /// Runs one key. False if the get found none.
  bool run_one(Queue<int>& queue) {
    auto claim = (*this)([&] { return queue.try_get(); });
    return claim && (*this)([&] {
             claim->finish(Result::done());
             return true;
           });
  }

  /// A try_get may come back empty after many stale entries, so this counts the runs.
  void run(Queue<int>& queue, int keys) {
    for (int gets = 0; keys != 0; ++gets) {
      ASSERT_LT(gets, 10'000'000) << "a key is lost";
      keys -= run_one(queue) ? 1 : 0;
    }
  }

  [[nodiscard]] std::uint64_t most() const { return most_; }

 private:
  std::uint64_t most_ = 0;
};

/// The larger size is 32 times the smaller. It has more chances to meet a call in which several
/// bounded jobs coincide, so it may cost up to four times as much.
void expect_bounded(int size, const std::function<void(Queue<int>&, int, Meter&)>& workload,
                    QueueOptions options = {}) {
  const auto dearest_at = [&](int count) {
    ManualClock clock;
    options.clock = &clock;
    Queue<int> queue(options);
    Meter meter;
    workload(queue, count, meter);
    return meter.most();
  };
  const std::uint64_t small = dearest_at(size);
  EXPECT_LT(dearest_at(32 * size), 4 * small);
}

/// Threads that have each added their share of `keys`, and that stay until this goes.
class Producers {
 public:
  Producers(Queue<int>& queue, int count, int keys) : added_(count) {
    for (int first = 0; first < count; ++first) {
      threads_.emplace_back([this, &queue, first, count, keys] {
        for (int key = first; key < keys; key += count) queue.add(key);
        added_.count_down();
        leave_.wait();
      });
    }
    added_.wait();
  }
  ~Producers() { leave_.count_down(); }

 private:
  std::latch added_;
  std::latch leave_{1};
  std::vector<std::jthread> threads_;
};

class BoundedWork : public testing::Test {
 protected:
  void SetUp() override {
    if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "the counts are the same under a sanitizer";
  }
};

TEST_F(BoundedWork, WhileKeysPileUpAndDrain) {
  expect_bounded(4'000, [](Queue<int>& queue, int keys, Meter& meter) {
    for (int key = 0; key < keys; ++key) meter([&] { return queue.add(key); });
    meter.run(queue, keys);
    // These meet an index that is full of idle keys.
    for (int key = keys; key < 2 * keys; ++key) meter([&] { return queue.add(key); });
  });
}

TEST_F(BoundedWork, AfterEveryKeyHasBeenRaised) {
  expect_bounded(4'000, [](Queue<int>& queue, int keys, Meter& meter) {
    for (int key = 0; key < keys; ++key) queue.add(key, {Priority::low});
    for (int key = 0; key < keys; ++key) meter([&] { return queue.add(key, {Priority::normal}); });
    meter.run(queue, keys);
    meter.run_one(queue);
  });
}

TEST_F(BoundedWork, AfterAllButTheLastKeyHaveBeenCancelled) {
  for (const char* tenant : {"", "one"}) {
    expect_bounded(4'000, [&](Queue<int>& queue, int keys, Meter& meter) {
      for (int key = 0; key <= keys; ++key) queue.add(key, {.tenant = tenant});
      for (int key = keys; key-- != 0;) meter([&] { return queue.cancel(key); });
      meter.run(queue, 1);
    });
  }
}

TEST_F(BoundedWork, WithATenantForEachKey) {
  expect_bounded(2'000, [](Queue<int>& queue, int keys, Meter& meter) {
    for (int key = 0; key < keys; ++key) {
      meter([&] { return queue.add(key, {static_cast<Priority>(key % 3), std::to_string(key)}); });
    }
    meter.run(queue, keys);
  });
}

TEST_F(BoundedWork, AfterTheKeysOfAllTenantsButTheLastHaveBeenCancelled) {
  expect_bounded(2'000, [](Queue<int>& queue, int keys, Meter& meter) {
    for (int key = 0; key <= keys; ++key) queue.add(key, {.tenant = std::to_string(key)});
    for (int key = 0; key < keys; ++key) meter([&] { return queue.cancel(key); });
    meter.run(queue, 1);
  });
}

// It begins at a size at which one get already passes over as many tenants as it may.
TEST_F(BoundedWork, WhenAllTenantsButTheLastAreAtTheirCap) {
  const auto workload = [](Queue<int>& queue, int tenants, Meter& meter) {
    std::vector<Claim<int>> running;
    for (int key = 0; key < tenants; ++key) {
      queue.add(key, {.tenant = std::to_string(key)});
      running.push_back(take(queue));
    }
    for (int key = 0; key <= tenants; ++key)
      queue.add(tenants + key, {.tenant = std::to_string(key)});
    meter.run(queue, 1);
  };
  expect_bounded(2'000, workload, {.max_running = {.tenant = 1}});
}

TEST_F(BoundedWork, WhileOneKeyFlipsBetweenTenants) {
  expect_bounded(4'000, [](Queue<int>& queue, int flips, Meter& meter) {
    for (int flip = 0; flip < flips; ++flip) {
      meter([&] { return queue.cancel(0); });
      meter([&] { return queue.add(0, {.tenant = flip % 2 == 0 ? "even" : "odd"}); });
    }
    meter.run(queue, 1);
  });
}

TEST_F(BoundedWork, OfAGetAfterManyThreadsHaveAdded) {
  expect_bounded(32, [](Queue<int>& queue, int threads, Meter& meter) {
    const Producers producers(queue, threads, 4'000);
    meter.run(queue, 4'000);
  });
}

TEST_F(BoundedWork, OfAnAddThatFreesRecordsWhileManyThreadsAreKnown) {
  expect_bounded(32, [](Queue<int>& queue, int threads, Meter& meter) {
    const Producers producers(queue, threads, threads);
    drain(queue);
    for (int key = 0; key < 20'000; ++key) {
      meter([&] { return queue.add(key); });
      meter.run(queue, 1);
    }
  });
}

// With no housekeeping thread, the caller gives memory back and drops stale timers.
class BoundedHousekeeping : public BoundedWork {
 protected:
  using Poll = std::function<bool(Controller<int>&)>;

  static bool by_try_get(Controller<int>& controller) {
    auto claim = controller.queue().try_get();
    if (claim) claim->done();
    return claim.has_value();
  }
  static bool by_run_ready(Controller<int>& controller) { return controller.run_ready() != 0; }

  static std::size_t bytes_held(Controller<int>& controller) {
    return detail::Access::core(controller.queue()).read().bytes;
  }

  /// Each of these walks takes millions of accesses in all. run_ready sweeps for a
  /// millisecond, in which no processor makes as many as the limit.
  void expect_no_walk_in_one_call() const { EXPECT_LT(meter.most(), 1'500'000U); }

  void give_memory_back(const Poll& poll) {
    constexpr int kKeyCount = 400'000;
    for (int key = 0; key < kKeyCount; ++key) controller.add(key);
    const std::size_t peak = bytes_held(controller);
    for (int key = 0; key < kKeyCount; ++key) controller.cancel(key);
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (bytes_held(controller) > peak / 2) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      meter([&] { return poll(controller); });
    }
    expect_no_walk_in_one_call();
  }

  void drop_stale_timers(const Poll& poll) {
    constexpr int kKeyCount = 100'000;
    for (int count = 0; count < 4 * kKeyCount; ++count) {
      controller.add_after(count % kKeyCount, 1h + count * 1ms, {.deadline = Deadline::replace});
      if (count % 4 == 0) meter([&] { return poll(controller); });
    }
    expect_no_walk_in_one_call();
  }

  Meter meter;
  Controller<int> controller{[](int, Context&) { return Result::done(); }};
};

TEST_F(BoundedHousekeeping, GetsGiveMemoryBackInSteps) { give_memory_back(by_try_get); }
TEST_F(BoundedHousekeeping, RunReadyGivesMemoryBackInSteps) { give_memory_back(by_run_ready); }
TEST_F(BoundedHousekeeping, GetsDropStaleTimersInSteps) { drop_stale_timers(by_try_get); }
TEST_F(BoundedHousekeeping, RunReadyDropsStaleTimersInSteps) { drop_stale_timers(by_run_ready); }

}  // namespace
}  // namespace reconq::test
