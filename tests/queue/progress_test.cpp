// One thread is held at a chosen point, or two take turns there, and the rest must get on.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>
#include <vector>

#include <reconq/reconq.hpp>

#include "base/test_seam.hpp"
#include "base/tuning.hpp"
#include "support/hold.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

constexpr int kLaneBlockKeys = tuning::kBlockBytes / 8 - 2;

thread_local std::function<void()> on_key_copy;

struct HookedKey {
  struct Collide {
    std::size_t operator()(const HookedKey& /*key*/) const { return 1; }
  };

  explicit HookedKey(int number) : id(number) {}
  HookedKey(const HookedKey& other) : id(other.id) {
    if (on_key_copy) on_key_copy();
  }
  bool operator==(const HookedKey& other) const { return id == other.id; }

  int id;
};

// Each add yields to the other between finding a slot and taking it.
TEST(Progress, TwoInsertsDoNotUndoEachOtherForEver) {
  for (int queued = 0; queued < 40; ++queued) {
    ManualClock clock;
    Queue<HookedKey, HookedKey::Collide> queue({.clock = &clock});
    for (int id = 0; id < queued; ++id) queue.add(HookedKey(id));

    std::array<std::binary_semaphore, 2> turn{std::binary_semaphore(1), std::binary_semaphore(0)};
    int switches = 0;
    bool alone = false;
    const auto add = [&](std::size_t me) {
      on_key_copy = [&] {
        if (alone || ++switches > 100) return;
        turn[1 - me].release();
        turn[me].acquire();
      };
      turn[me].acquire();
      queue.add(HookedKey(100 + static_cast<int>(me)));
      alone = true;
      turn[1 - me].release();
    };
    std::thread first(add, 0);
    std::thread(add, 1).join();
    first.join();
    EXPECT_LE(switches, 8) << queued;
    EXPECT_EQ(queue.size(), static_cast<std::size_t>(queued) + 2);
  }
}

// The consumer is asleep, or nearly so. Whatever the held add has done to wake it, the next must.
TEST(Progress, AHeldAddKeepsNoOtherKeyFromRunning) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    Queue<int> queue;
    std::counting_semaphore<> ran(0);
    const std::jthread consumer([&](const std::stop_token& stop) {
      while (auto claim = queue.get(stop)) {
        if (claim->key() != 1) ran.release();
        claim->done();
      }
    });
    queue.add(0);
    ran.acquire();
    std::this_thread::sleep_for(1ms);  // Only makes it likely that the consumer sleeps.
    more = hold_at(
        step, [&] { queue.add(1); },
        [&] {
          queue.add(2);
          queue.add_after(3, 1ms);
          EXPECT_TRUE(ran.try_acquire_for(30s) && ran.try_acquire_for(30s)) << "step " << step;
        });
  }
}

// One thread keeps 40 keys queued and cancels enough others to compact its lane again and again.
TEST(Progress, CompactionGivesALaneNoHeadStart) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  int next = 0;
  while (next < 40) queue.add(next++);
  std::thread([&] { queue.add(-1); }).join();

  int runs = 0;
  for (;; ++runs) {
    for (int junk = 1; junk <= 200; ++junk) {
      queue.add(-1 - junk - (200 * runs));
      queue.cancel(-1 - junk - (200 * runs));
    }
    auto claim = queue.try_get();
    if (claim->key() == -1 || runs == 1000) break;
    claim->done();
    queue.add(next++);
  }
  EXPECT_LE(runs, 40 + 2 * kLaneBlockKeys);
}

TEST(Progress, KeysRequeuedOnAnotherThreadGoBehindTheBacklog) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 3; ++key) queue.add(key);
  std::vector<Claim<int>> claims;
  ASSERT_EQ(queue.try_get_many(claims, 3), 3U);
  // Threads that run one after another share a lane, so this leaves a block of an old era in it.
  std::thread([&] { claims[0].finish(Result::after(0s)); }).join();
  queue.try_get()->done();

  for (int key = 10; key < 1010; ++key) queue.add(key);
  std::thread([&] {
    claims[1].finish(Result::after(0s));
    claims[2].finish(Result::after(0s));
  }).join();
  for (int key = 10; key < 1010; ++key) {
    auto claim = queue.try_get();
    ASSERT_EQ(claim->key(), key);
    claim->done();
  }
}

TEST(Progress, HousekeepingFreesTheKeysOfConcurrentCancels) {
  bool more = true;
  for (std::uint64_t step = 0; more; step += 7) {
    ManualClock clock;
    const auto token = std::make_shared<int>();
    Queue<std::shared_ptr<int>> queue({.clock = &clock});
    std::vector<std::shared_ptr<int>> keys;
    keys.reserve(200);
    for (int i = 0; i < 200; ++i) {
      // Distinct pointers with one owner, whose use count then counts the queue's copies.
      keys.emplace_back(token,
                        std::bit_cast<int*>(std::uintptr_t{4} * static_cast<unsigned>(i + 1)));
    }
    queue.add_many(keys);
    for (std::size_t i = 8; i < 104; ++i) queue.cancel(keys[i]);
    more = hold_at(
        step,
        [&] {
          for (std::size_t i = 0; i < 8; ++i) queue.cancel(keys[i]);
        },
        [&] {
          for (std::size_t i = 104; i < 200; ++i) queue.cancel(keys[i]);
        });
    keys.clear();
    clock.advance(1s);
    EXPECT_LE(token.use_count(), 20) << "step " << step;
  }
}

}  // namespace
}  // namespace reconq::detail
