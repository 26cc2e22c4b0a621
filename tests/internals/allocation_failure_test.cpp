#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include <reconq/queue.hpp>

#include "queue/test_seam.hpp"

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

// Runs a fixed script in which slab allocations fail from the `healthy`th on. Returns whether any
// did.
template <class Key, class MakeKey>
bool no_key_is_lost(std::uint64_t healthy, MakeKey make_key) {
  ManualClock clock;
  Queue<Key> queue({.clock = &clock});
  std::map<Key, int> owed;
  const auto run_all = [&](Result result, int owes_again) {
    std::vector<Claim<Key>> claims;
    queue.try_get_many(claims, 1000);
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
    try {
      EXPECT_EQ(i % 3 == 0 ? queue.add_after(key, i * 9ms + 1ms) : queue.add(key), Added::queued);
      owed[key] = 1;
    } catch (const std::bad_alloc&) {
      owed[key] = 0;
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
void fail_each_allocation(MakeKey make_key) {
  std::uint64_t healthy = 0;
  while (no_key_is_lost<Key>(healthy, make_key)) {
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

TEST_F(AllocationFailure, IdleKeysGoOnceThereIsMemoryToSweepThem) {
  ManualClock clock;
  const auto token = std::make_shared<int>();
  Queue<SharingKey, SharingKey::Hash> queue({.clock = &clock});
  for (int key = 0; key < 50; ++key) queue.add({key, token});
  while (auto claim = queue.try_get()) claim->done();
  seam::fail_allocations(true);
  clock.advance(1s);
  EXPECT_GT(token.use_count(), 1);
  seam::fail_allocations(false);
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
