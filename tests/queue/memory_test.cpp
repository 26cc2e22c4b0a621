// Resident memory follows live keys. Each test wants a process of its own, which ctest gives it.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "support/helpers.hpp"
#include "support/keys.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

constexpr int kMillion = 1'000'000;

/// A key of the user's own type, with no memory outside itself.
struct RouteKey {
  struct Hash {
    std::size_t operator()(const RouteKey& key) const { return static_cast<std::size_t>(key.id); }
  };
  bool operator==(const RouteKey&) const = default;

  int id;
  std::array<char, 60> prefix{};
};

enum class Time : std::uint8_t { real, manual };

std::string padded_key(int id, int length) {
  std::string key = std::to_string(id);
  key.resize(static_cast<std::size_t>(length), 'x');
  return key;
}

class Memory : public testing::TestWithParam<Time> {
 protected:
  void SetUp() override {
    if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer keeps memory of its own";
  }

  QueueOptions options() { return {.clock = GetParam() == Time::manual ? &clock_ : nullptr}; }

  [[nodiscard]] std::int64_t growth() const { return resident_bytes() - baseline_; }

  /// Lets a manual clock's housekeeping run. The real clock's runs when it sees fit.
  void let_time_pass() { clock_.advance(1s); }

  /// The growth that is left once housekeeping has had its turn, with no call on the queue.
  std::int64_t growth_at_rest(std::int64_t goal) {
    let_time_pass();
    // Nothing tells a user that the housekeeping thread has finished, so watch for the effect.
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (GetParam() == Time::real && growth() > goal &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(50ms);
    }
    return growth();
  }

  void expect_given_back(std::int64_t peak) {
    EXPECT_GT(peak, 10 * kMegabyte) << "the measure does not see the keys";
    EXPECT_LE(growth_at_rest(peak / 10), peak / 10);
  }

  /// Of a burst, one key in a hundred stays on a timer.
  template <class Key, class Hash = std::hash<Key>>
  void expect_survivors_to_keep_little(int keys, const auto& make_key) {
    Queue<Key, Hash> queue(options());
    for (int id = 0; id < keys; ++id) queue.add(make_key(id));
    const std::int64_t peak = growth();
    for (int id = 0; id < keys; ++id) {
      take(queue).finish(id % 100 == 0 ? Result::after(1h) : Result::done());
    }
    expect_given_back(peak);
    for (int id = 0; id < keys; id += 100) ASSERT_TRUE(queue.cancel(make_key(id))) << id;
  }

  /// Ten million keys would take hundreds of megabytes if anything of them stayed.
  void expect_flat_when_cancelling(std::chrono::hours delay) {
    Queue<int> queue(options());
    std::int64_t peak = 0;
    for (int key = 1; key <= 10 * kMillion; ++key) {
      queue.add_after(key, delay);
      queue.cancel(key);
      if (key % 100'000 == 0) {
        peak = std::max(peak, growth());
        let_time_pass();
      }
    }
    EXPECT_EQ(gauges(queue), Gauges{});
    EXPECT_LT(peak, 40 * kMegabyte);
  }

 private:
  ManualClock clock_;
  std::int64_t baseline_ = resident_bytes();
};

TEST_P(Memory, StaysFlatWhenReadyKeysAreCancelledWithNoConsumer) {
  expect_flat_when_cancelling(0h);
}

TEST_P(Memory, StaysFlatWhenDelayedKeysAreCancelled) { expect_flat_when_cancelling(1h); }

TEST_P(Memory, ComesBackAfterAMillionKeysFailOnceAndThenSucceed) {
  Queue<int> queue(options());
  for (int key = 0; key < kMillion; ++key) queue.add(key);
  const std::int64_t peak = growth();
  for (int i = 0; i < 2 * kMillion; ++i) {
    if (i == kMillion) let_time_pass();
    Claim<int> claim = must(queue.get_for(kPatience));
    claim.finish(queue.failures(claim.key()) == 0 ? Result::retry() : Result::done());
  }
  expect_given_back(peak);
  EXPECT_EQ(queue.stats().retries, static_cast<std::uint64_t>(kMillion));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_P(Memory, ComesBackWhileAnOldClaimIsStillOpen) {
  Queue<std::string> queue(options());
  queue.add("slow");
  const Claim<std::string> slow = take(queue);
  for (int key = 0; key < kMillion / 2; ++key) queue.add("namespace/pod-" + std::to_string(key));
  const std::int64_t peak = growth();
  while (auto claim = queue.try_get()) claim->done();
  expect_given_back(peak);
  EXPECT_EQ(slow.key(), "slow");
}

TEST_P(Memory, ComesBackAfterAMassCancel) {
  Queue<int> queue(options());
  for (int key = 0; key < kMillion; ++key) queue.add_after(key, key % 2 * 1h);
  let_time_pass();
  const std::int64_t peak = growth();
  for (int key = 0; key < kMillion; ++key) queue.cancel(key);
  expect_given_back(peak);
}

TEST_P(Memory, TenBurstsOfFreshKeysPeakWithinAQuarterOfTheFirst) {
  constexpr int kBurst = kMillion / 2;
  {
    Queue<TrackedKey> queue(options());
    std::int64_t first = 0;
    for (int burst = 0; burst < 10; ++burst) {
      for (int i = 0; i < kBurst; ++i) queue.add(TrackedKey((burst * kBurst) + i));
      std::int64_t peak = growth();
      while (auto claim = queue.try_get()) claim->finish(Result::done());
      peak = std::max(peak, growth());
      if (burst == 0) first = peak;
      EXPECT_LE(peak, first + (first / 4)) << "burst " << burst;
      let_time_pass();
    }
  }
  EXPECT_EQ(TrackedKey::alive(), 0);
}

TEST_P(Memory, ComesBackAfterAHundredThousandTenantsHaveComeAndGone) {
  QueueOptions capped = options();
  capped.max_running.tenant = 1;
  Queue<int> queue(capped);
  const std::string prefix(100, 't');
  for (int key = 0; key < 100'000; ++key) queue.add(key, {.tenant = prefix + std::to_string(key)});
  take(queue).done();
  const std::int64_t peak = growth();
  while (auto claim = queue.try_get()) claim->done();
  expect_given_back(peak);
  EXPECT_EQ(queue.stats().runs, 100'000U);
}

TEST_P(Memory, ComesBackAfterAMillionTenants) {
  Queue<int> queue(options());
  for (int key = 0; key < kMillion; ++key) queue.add(key, {.tenant = std::to_string(key)});
  const std::int64_t peak = growth();
  EXPECT_LT(peak, 400 * kMegabyte);
  for (int key = 0; key < kMillion; ++key) take(queue).done();
  expect_given_back(peak);
}

// The longest are too large for the slabs.
TEST_P(Memory, FollowsTheBytesOfLongKeysAndComesBack) {
  constexpr std::int64_t kBytes = 40 * kMegabyte;
  Queue<std::string> queue(options());
  for (const int length : {1'021, 20'000, 100'000}) {
    SCOPED_TRACE(length);
    for (int id = 0; id < kBytes / length; ++id) queue.add(padded_key(id, length));
    const std::int64_t peak = growth();
    EXPECT_LT(peak, kBytes * 3 / 2);
    while (auto claim = queue.try_get()) claim->done();
    expect_given_back(peak);
  }
}

TEST_P(Memory, StaysFlatWhileLongKeysPassThroughOneAtATime) {
  for (const int length : {1'021, 20'000, 100'000}) {
    Queue<std::string> queue(options());
    const PeakGrowth peak;
    for (int id = 0; id < 200 * kMegabyte / length; ++id) {
      queue.add(padded_key(id, length));
      take(queue).done();
    }
    EXPECT_LT(peak.bytes(), 16 * kMegabyte) << "keys of " << length << " bytes";
  }
}

TEST_P(Memory, ComesBackThoughAFewStringKeysSurvive) {
  expect_survivors_to_keep_little<std::string>(kMillion / 2,
                                               [](int id) { return padded_key(id, 62); });
}

TEST_P(Memory, ComesBackThoughAFewLongKeysSurvive) {
  expect_survivors_to_keep_little<std::string>(40'000,
                                               [](int id) { return padded_key(id, 1'021); });
}

TEST_P(Memory, ComesBackThoughAFewStructKeysSurvive) {
  expect_survivors_to_keep_little<RouteKey, RouteKey::Hash>(kMillion / 2,
                                                            [](int id) { return RouteKey{id}; });
}

// On the manual clock no time passes, so the calls must free the records themselves.
TEST_P(Memory, StaysFlatWhileOneKeyFlipsBetweenTenants) {
  Queue<int> queue(options());
  const PeakGrowth peak;
  for (int flip = 0; flip < kMillion; ++flip) {
    queue.add(0, {.tenant = flip % 2 == 0 ? "even" : "odd"});
    if (flip < kMillion / 2) {
      queue.cancel(0);
    } else {
      take(queue).done();
    }
  }
  EXPECT_LT(peak.bytes(), 4 * kMegabyte);
}

INSTANTIATE_TEST_SUITE_P(, Memory, testing::Values(Time::real, Time::manual), [](const auto& test) {
  return test.param == Time::real ? "RealClock" : "ManualClock";
});

// On a manual clock alone: on the real one, the peak depends on how many keys the machine gets
// through between two rounds of housekeeping, and only a far longer run would show a leak.
class ScheduledMemory : public Memory {
 protected:
  /// Each `step` must leave the gauges as they were. Keeping 8 bytes for each is enough to fail.
  void expect_flat(const Queue<int>& queue, const std::function<void(int key)>& step) {
    const Gauges before = gauges(queue);
    std::int64_t peak = 0;
    for (int key = 1; key <= 400'000; ++key) {
      step(key);
      if (key % 5'000 == 0) {
        peak = std::max(peak, growth());
        let_time_pass();
      }
    }
    EXPECT_EQ(gauges(queue), before);
    EXPECT_LT(peak, 3 * kMegabyte);
  }
};

TEST_P(ScheduledMemory, StaysFlatWhenEachKeyRunsUnderANewTenant) {
  Queue<int> queue(options());
  expect_flat(queue, [&](int key) {
    queue.add(key, {.tenant = std::to_string(key)});
    must(queue.get_for(kPatience)).done();
  });
}

TEST_P(ScheduledMemory, StaysFlatWhenKeysWithTenantsAreRaisedAndCancelledWithNoConsumer) {
  Queue<int> queue(options());
  queue.add(0, {.priority = Priority::low, .tenant = "stays"});
  expect_flat(queue, [&](int key) {
    queue.add(key, {.priority = Priority::low, .tenant = std::to_string(key)});
    queue.add(key, {.priority = Priority::high});
    queue.cancel(key);
  });
}

TEST_P(ScheduledMemory, StaysFlatWhenKeysBehindACapAreRaisedOrCancelled) {
  QueueOptions capped = options();
  capped.max_running.low = 1;
  Queue<int> queue(capped);
  queue.add_many(Ints{-1, 0}, {.priority = Priority::low, .tenant = "busy"});
  const Claim<int> fills_the_cap = take(queue);
  expect_flat(queue, [&](int key) {
    queue.add(key, {.priority = Priority::low, .tenant = "busy"});
    EXPECT_FALSE(queue.try_get());
    if (key % 2 == 0) {
      queue.cancel(key);
    } else {
      queue.add(key, {.priority = Priority::high});
      must(queue.get_for(kPatience)).done();
    }
  });
}

TEST_P(ScheduledMemory, StaysFlatWhenKeysOfATenantAtItsCapAreCancelled) {
  QueueOptions capped = options();
  capped.max_running.tenant = 1;
  Queue<int> queue(capped);
  queue.add_many(Ints{-1, 0}, {.tenant = "busy"});
  const Claim<int> fills_the_cap = take(queue);
  expect_flat(queue, [&](int key) {
    queue.add(key, {.tenant = "busy"});
    EXPECT_FALSE(queue.try_get());
    queue.cancel(key);
  });
}

TEST_P(ScheduledMemory, GoesBackAfterAddsThatNameTenantsAndOnlyMerge) {
  Queue<int> queue(options());
  queue.add(1);
  let_time_pass();
  const std::int64_t before = growth();
  for (int tenant = 0; tenant < 8'000; ++tenant) {
    queue.add(1, {.tenant = std::string(1'000, 'x') + std::to_string(tenant)});
  }
  EXPECT_LT(growth_at_rest(before + kMegabyte), before + kMegabyte);
}

TEST_P(ScheduledMemory, StaysFlatWhenOneKeysDebounceAndDeadlineKeepMoving) {
  QueueOptions debounced = options();
  debounced.debounce.quiet = 1h;
  Queue<int> queue(debounced);
  queue.add(0);
  expect_flat(queue, [&](int step) {
    queue.add(0);
    queue.add_after(0, 24h + (step * 1ms), {.deadline = Deadline::replace});
  });
}

INSTANTIATE_TEST_SUITE_P(, ScheduledMemory, testing::Values(Time::manual),
                         [](const auto& /*test*/) { return "ManualClock"; });

}  // namespace
}  // namespace reconq::test
