#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include <reconq/queue.hpp>

#include "base/test_seam.hpp"
#include "support/process.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

class AllocationFailure : public testing::Test {
 protected:
  void TearDown() override { seam::fail_allocations(false); }
};

// The token's use count says how many copies of such keys exist.
struct SharingKey {
  struct Hash {
    std::size_t operator()(const SharingKey& key) const { return static_cast<std::size_t>(key.id); }
  };
  bool operator==(const SharingKey&) const = default;

  int id;
  std::shared_ptr<int> token;
};

enum class Scheduling : std::uint8_t { none, priorities, tenants, caps };

// Runs a fixed script in which slab allocations fail from the `healthy`th on. Returns whether any
// did.
template <class Key, class MakeKey>
bool no_key_is_lost(std::uint64_t healthy, MakeKey make_key, Scheduling scheduling) {
  ManualClock clock;
  const bool capped = scheduling == Scheduling::caps;
  Queue<Key> queue({.clock = &clock, .max_running = capped ? RunCaps{.tenant = 100} : RunCaps{}});
  std::map<Key, int> owed;
  const auto run_all = [&](const Result& result, int owes_again) {
    std::vector<Claim<Key>> claims;
    queue.try_get_many(claims, 1000);
    EXPECT_TRUE(capped || queue.size() == 0);
    for (Claim<Key>& claim : claims) {
      int& runs = owed[Key(claim.key())];
      EXPECT_EQ(runs, 1);
      runs = owes_again;
      claim.finish(result);
    }
  };

  const std::uint64_t before = seam::allocations();
  seam::fail_allocations_after(healthy);
  for (int i = 0; i < 60; ++i) {
    const Key key = make_key(i);
    const std::string tenant = std::to_string(i % 7);
    AddOptions options;
    if (scheduling != Scheduling::none) options.priority = static_cast<Priority>(i / 4 % 3);
    if (scheduling >= Scheduling::tenants) options.tenant = tenant;
    owed[key] = 0;
    try {
      EXPECT_EQ(queue.add_after(key, i % 3 == 0 ? i * 9ms + 1ms : 0ms, options), Added::queued);
      owed[key] = 1;
      if (options.priority && i % 3 != 0 && i % 5 == 0) queue.add(key, {Priority::high});
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `owed` says what is left.
    }
    if (i % 2 == 1) {
      EXPECT_EQ(queue.cancel(key), owed[key] == 1);
      owed[key] = 0;
    }
  }
  run_all(Result::retry(), 1);
  clock.advance(200ms);
  run_all(Result::after(1s), 1);
  clock.advance(600ms);
  const bool failed = seam::allocations() - before > healthy;

  seam::fail_allocations(false);
  clock.advance(2s);
  run_all(Result::done(), 0);
  for (const auto& [key, runs] : owed) EXPECT_EQ(runs, 0) << key;
  EXPECT_EQ(queue.stats().tracked_keys, 0U);
  return failed;
}

template <class Key, class MakeKey>
void fail_each_allocation(MakeKey make_key, Scheduling scheduling = Scheduling::none) {
  std::uint64_t healthy = 0;
  while (no_key_is_lost<Key>(healthy, make_key, scheduling)) {
    ASSERT_FALSE(testing::Test::HasFailure()) << "failing from allocation " << healthy;
    ++healthy;
  }
  EXPECT_GT(healthy, 30U);
}

TEST_F(AllocationFailure, LosesNoIntegerKeyWhereverItBegins) {
  fail_each_allocation<int>([](int i) { return i; });
}

TEST_F(AllocationFailure, LosesNoStringKeyWhereverItBegins) {
  fail_each_allocation<std::string>([](int i) { return "key-" + std::to_string(i); });
}

TEST_F(AllocationFailure, LosesNoScheduledKeyWhereverItBegins) {
  for (const Scheduling each : {Scheduling::priorities, Scheduling::tenants, Scheduling::caps}) {
    fail_each_allocation<int>([](int i) { return i; }, each);
  }
}

TEST_F(AllocationFailure, ARetryKeepsItsTimeItsPriorityAndItsTenant) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add(1, {.priority = Priority::high, .tenant = "a"});
  auto claim = queue.try_get();
  seam::fail_allocations(true);
  claim->finish(Result::retry());
  const KeyInfo info = *queue.inspect(1);
  EXPECT_EQ(info.due, clock.now() + 5ms);
  EXPECT_EQ(info.priority, Priority::high);
  EXPECT_EQ(info.tenant, "a");
}

TEST_F(AllocationFailure, AnEndWakesAConsumerForKeysBehindAStrandedOne) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 1}});
  queue.add(0);
  auto first = queue.try_get();
  queue.add(1);
  seam::fail_allocations(true);
  EXPECT_FALSE(queue.try_get());
  seam::fail_allocations(false);
  queue.add(2);
  seam::fail_allocations(true);
  const auto consume = [&] {
    auto claim = queue.get();
    claim->done();
  };
  std::jthread one(consume);
  std::jthread other(consume);
  EXPECT_TRUE(test::others_fall_asleep());
  first->done();
  one.join();
  other.join();
  EXPECT_EQ(queue.stats().runs, 3U);
}

TEST_F(AllocationFailure, ADelayFiresOnTimeWhileTheWheelHasNoMemory) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add(1);
  auto claim = queue.try_get();
  seam::fail_allocations(true);
  claim->finish(Result::after(30ms));
  clock.advance(29ms);
  EXPECT_EQ(queue.size(), 0U);
  clock.advance(1ms);
  EXPECT_EQ(queue.size(), 1U);
}

TEST_F(AllocationFailure, AClosedQueueHandsOutKeysThatNoLaneHasRoomFor) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 50; ++key) queue.add_after(key, 1ms);
  seam::fail_allocations(true);
  clock.advance(1ms);
  queue.shutdown();
  int runs = 0;
  for (; auto claim = queue.get(); ++runs) claim->done();
  EXPECT_EQ(runs, 50);
}

TEST_F(AllocationFailure, KeysThatNoLaneHasRoomForDoNotCostAWalkEach) {
  const auto steps_for_each_get = [](int keys, Priority priority) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    for (int key = 0; key < keys; ++key) queue.add_after(key, 1ms, {priority});
    seam::fail_allocations(true);
    clock.advance(1ms);
    const std::uint64_t before = seam::atomic_accesses();
    int runs = 0;
    for (; auto claim = queue.try_get(); ++runs) claim->done();
    seam::fail_allocations(false);
    EXPECT_EQ(runs, keys);
    return (seam::atomic_accesses() - before) / static_cast<std::uint64_t>(keys);
  };
  for (const Priority priority : {Priority::normal, Priority::low}) {
    EXPECT_LT(steps_for_each_get(2000, priority), 4 * steps_for_each_get(100, priority));
  }
}

TEST_F(AllocationFailure, APriorityWithNoRoomDoesNotHoldUpTheRepairOfAnother) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 42; ++key) {
    queue.add_after(key, 1h, {key % 2 == 0 ? Priority::normal : Priority::high});
  }
  // This thread's lane has room for these three. The other thread has no lane.
  queue.add(100);
  std::thread([&] {
    queue.add_after(0, 1h);
    seam::fail_allocations(true);
    for (const int key : {2, 4, 6}) queue.add(key);
    for (int key = 1; key < 42; key += 2) queue.add(key);
  }).join();
  clock.advance(10ms);
  // A get looks for keys that are in no lane only when the lanes are empty.
  for (int gets = 0; gets < 4; ++gets) {
    auto claim = queue.try_get();
    ASSERT_TRUE(claim);
    EXPECT_EQ(claim->key() % 2, 0);
    claim->done();
  }
}

TEST_F(AllocationFailure, AGetSleepsWhileACapHoldsBackKeysThatNoLaneHasRoomFor) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .max_running = {.normal = 1}});
  for (int key = 0; key < 5; ++key) queue.add_after(key, 1ms);
  seam::fail_allocations(true);
  clock.advance(1ms);
  const auto running = queue.try_get();
  ASSERT_TRUE(running);
  const std::uint64_t before = seam::atomic_accesses();
  EXPECT_FALSE(queue.get_for(100ms));
  EXPECT_LT(seam::atomic_accesses() - before, 5'000U);
}

TEST_F(AllocationFailure, IdleKeysGoThoughTheSlabsAreFull) {
  ManualClock clock;
  const auto token = std::make_shared<int>();
  Queue<SharingKey, SharingKey::Hash> queue({.clock = &clock});
  for (int key = 0; key < 50; ++key) queue.add({key, token});
  while (auto claim = queue.try_get()) claim->done();
  EXPECT_GT(token.use_count(), 1);
  seam::fail_allocations(true);
  clock.advance(1s);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(AllocationFailure, HousekeepingRepairsARetryWithNoFurtherCall) {
  Queue<int> queue;
  queue.add(1);
  auto claim = queue.get();
  seam::fail_allocations(true);
  claim->finish(Result::retry());
  seam::fail_allocations(false);
  EXPECT_TRUE(queue.get_for(1min));
}

}  // namespace
}  // namespace reconq::detail
