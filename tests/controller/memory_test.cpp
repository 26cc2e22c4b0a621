// Resident memory follows neither the number of threads, nor the calls on a controller that has no
// thread to do its housekeeping.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

class ThreadMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer keeps memory of its own";
  }

  /// Each run adds a new key, so 1,000 stay live. Most workers are preempted at any time, and many
  /// of them inside a call.
  static std::int64_t peak_of_busy_workers(std::size_t workers, std::size_t key_bytes, long runs,
                                           bool tenants = false) {
    constexpr long kLive = 1'000;
    const auto name_of = [&](long id) { return std::to_string(id).append(key_bytes, ' '); };
    const std::string tenant_padding(1'000, ' ');
    std::atomic<long> next = kLive;
    Controller<std::string> controller(
        [&](std::string_view, Context&) {
          const long id = next.fetch_add(1, std::memory_order_relaxed);
          const std::string tenant = tenants ? std::to_string(id) + tenant_padding : "";
          if (id < runs) controller.add(name_of(id), {.tenant = tenant});
          return Result::done();
        },
        {.workers = workers});
    controller.start();
    const PeakGrowth peak;
    for (long id = 0; id < kLive; ++id) controller.add(name_of(id));
    EXPECT_TRUE(controller.wait_settled(2 * kPatience));
    EXPECT_EQ(controller.stats().runs, static_cast<std::uint64_t>(runs));
    return peak.bytes();
  }

  OnTwoCores cores;
};

TEST_F(ThreadMemory, StaysFlatWith64BusyWorkersOnTwoCores) {
  EXPECT_LT(peak_of_busy_workers(64, 25, 3'000'000), 32 * kMegabyte);
}

TEST_F(ThreadMemory, StaysFlatWith256BusyWorkersAndLongKeys) {
  EXPECT_LT(peak_of_busy_workers(256, 1'000, 500'000), 64 * kMegabyte);
}

// A scan of this many threads' hazard pointers takes several calls. The live keys are 30 MB, and
// workers that each held one rebuild's records would take gigabytes.
TEST_F(ThreadMemory, StaysFlatWith256BusyWorkersAndVeryLongKeys) {
  EXPECT_LT(peak_of_busy_workers(256, 30'000, 200'000), 512 * kMegabyte);
}

// A dropped key keeps its tenant alive until it is freed, and here the tenant is far the larger.
TEST_F(ThreadMemory, StaysFlatWith64BusyWorkersAndATenantForEachKey) {
  EXPECT_LT(peak_of_busy_workers(64, 25, 1'000'000, true), 96 * kMegabyte);
}

TEST_F(ThreadMemory, IsSmallWhen256ThreadsEachAddAKeyAtOnce) {
  constexpr int kThreads = 256;
  Queue<std::string> queue;
  std::latch started(kThreads + 1);
  std::latch measuring(1);
  std::latch added(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int id = 0; id < kThreads; ++id) {
    threads.emplace_back([&, key = "default/pod-" + std::to_string(id)] {
      started.count_down();
      measuring.wait();
      queue.add_after(key, 1h);
      queue.add(key);
      added.arrive_and_wait();
    });
  }
  started.arrive_and_wait();
  const PeakGrowth peak;
  measuring.count_down();
  threads.clear();
  EXPECT_EQ(queue.size(), std::size_t{kThreads});
  EXPECT_LT(peak.bytes(), 16 * kMegabyte);
}

TEST_F(ThreadMemory, StaysFlatWhileThreadsComeAndGo) {
  Queue<int> queue;
  const PeakGrowth peak;
  for (int key = 0; key < 5'000; ++key) {
    std::thread([&] {
      queue.add_after(key, 1h);
      queue.add(key);
      queue.cancel(key);
    }).join();
  }
  EXPECT_LT(peak.bytes(), 4 * kMegabyte);
}

class UnstartedMemory : public ThreadMemory {
 protected:
  /// Nothing but `step` calls the controller. Keeping 8 bytes for each step is enough to fail.
  static void expect_flat(const QueueOptions& options,
                          const std::function<void(Queue<int>&, int)>& step) {
    Controller<int> controller([](int, Context&) { return Result::done(); }, {.queue = options});
    const PeakGrowth peak;
    for (int count = 0; count < 2'000'000; ++count) step(controller.queue(), count);
    EXPECT_LT(peak.bytes(), 12 * kMegabyte);
  }
};

TEST_F(UnstartedMemory, StaysFlatWhenDelaysAreCancelled) {
  expect_flat({}, [](Queue<int>& queue, int count) {
    queue.add_after(count % 1'000, 1h);
    queue.cancel(count % 1'000);
  });
}

TEST_F(UnstartedMemory, StaysFlatWhenReadyKeysAreCancelled) {
  expect_flat({}, [](Queue<int>& queue, int key) {
    queue.add(key);
    queue.cancel(key - 100);
  });
}

TEST_F(UnstartedMemory, StaysFlatWhenKeysOfNewTenantsAreCancelled) {
  expect_flat({}, [](Queue<int>& queue, int count) {
    if (count % 4 == 0) queue.add(count, {.tenant = std::to_string(count)});
    queue.cancel(count - 100);
  });
}

TEST_F(UnstartedMemory, StaysFlatWhenADeadlineIsPushedBackWithoutEnd) {
  expect_flat({}, [](Queue<int>& queue, int count) {
    queue.add_after(0, 1h + count * 1ms, {.deadline = Deadline::latest});
  });
}

TEST_F(UnstartedMemory, StaysFlatWhenADebounceIsPushedBackWithoutEnd) {
  expect_flat({.debounce = {.quiet = 1h}},
              [](Queue<int>& queue, int count) { queue.add(count % 10); });
}

TEST_F(UnstartedMemory, StaysFlatWhenDebouncesAreCancelled) {
  expect_flat({.debounce = {.quiet = 1h}}, [](Queue<int>& queue, int key) {
    queue.add(key);
    queue.cancel(key);
  });
}

}  // namespace
}  // namespace reconq::test
