// Housekeeping moves the records of a few waiting keys together, so that their chunks can go.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <reconq/detail/access.hpp>
#include <reconq/queue.hpp>

#include "queue/engine.hpp"
#include "support/helpers.hpp"
#include "support/hold.hpp"
#include "support/keys.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

template <class Key, class Hash>
std::set<Handle> records_of(const Queue<Key, Hash>& queue) {
  std::set<Handle> records;
  Access::core(queue).engine().for_each_key(
      [&](ThreadContext&, const Index::Lookup& key) { records.insert(key.record.handle()); });
  return records;
}

/// A burst of delayed keys, of which every 16th is left. Key N is due after an hour and N seconds.
template <class Key, class Hash = std::hash<Key>>
struct Survivors {
  static constexpr int kSpacing = 16;

  explicit Survivors(std::function<Key(int)> key_of, bool with_tenants = false, int count = 2'048)
      : make_key(std::move(key_of)), has_tenants(with_tenants), keys(count) {
    for (int id = 0; id < keys; ++id) {
      queue.add_after(make_key(id), 1h + id * 1s, {Priority::low, tenant_of(id)});
    }
    for (int id = 0; id < keys; ++id) {
      if (id % kSpacing != 0) queue.cancel(make_key(id));
    }
    records = records_of(queue);
  }

  [[nodiscard]] std::string tenant_of(int id) const {
    return has_tenants ? "tenant-" + std::to_string(id % 5) : "";
  }

  /// How many keys have another record than at first.
  [[nodiscard]] std::size_t moved() const {
    return static_cast<std::size_t>(std::ranges::count_if(
        records_of(queue), [&](Handle record) { return !records.contains(record); }));
  }

  void expect_most_to_move() {
    clock.advance(1s);
    EXPECT_GT(moved(), records.size() / 2);
  }

  void expect_each_to_run_once_on_time() {
    for (int id = 0; id < keys; id += kSpacing) {
      const Key key = make_key(id);
      const KeyInfo info = queue.inspect(key).value();
      ASSERT_EQ(info.due->time_since_epoch(), 1h + id * 1s);
      ASSERT_EQ(info.priority, Priority::low);
      ASSERT_EQ(info.tenant, tenant_of(id));
      clock.advance(*info.due - clock.now() - 1ms);
      ASSERT_EQ(queue.size(), 0U) << id;
      clock.advance(1ms);
      Claim<Key> claim = test::take(queue);
      if constexpr (alignof(Key) > alignof(std::max_align_t)) {
        ASSERT_EQ(reinterpret_cast<std::uintptr_t>(&claim.key()) % alignof(Key), 0U);
      }
      ASSERT_TRUE(claim.key() == key) << id;
      claim.done();
    }
    clock.advance(24h);
    EXPECT_EQ(queue.stats().runs, records.size());
    EXPECT_EQ(test::gauges(queue), test::Gauges{});
  }

  void expect_a_move_that_changes_nothing() {
    expect_most_to_move();
    expect_each_to_run_once_on_time();
  }

  std::function<Key(int)> make_key;
  bool has_tenants;
  int keys;
  ManualClock clock;
  Queue<Key, Hash> queue{{.clock = &clock}};
  std::set<Handle> records;
};

/// It points to itself, so a copy of its bytes is not equal to it.
template <std::size_t Bytes>
struct alignas(128) AlignedKey {
  struct Hash {
    std::size_t operator()(const AlignedKey& key) const { return key.tracked.hash(); }
  };

  explicit AlignedKey(int id) : tracked(id) {}
  AlignedKey(const AlignedKey& other) : tracked(other.tracked) {}
  bool operator==(const AlignedKey& other) const {
    return tracked == other.tracked && self == this && other.self == &other;
  }

  test::TrackedKey tracked;
  const AlignedKey* self = this;
  std::array<char, Bytes> padding{};
};

template <class Key, class Hash = std::hash<Key>>
void expect_objects_to_move() {
  {
    Survivors<Key, Hash> survivors([](int id) { return Key(id); });
    survivors.expect_most_to_move();
    survivors.clock.advance(1s);
    EXPECT_EQ(test::TrackedKey::alive(), std::ssize(survivors.records));
    survivors.expect_each_to_run_once_on_time();
    EXPECT_EQ(test::TrackedKey::alive(), 0);
  }
  Survivors<Key, Hash>([](int id) { return Key(id); }).expect_most_to_move();
  EXPECT_EQ(test::TrackedKey::alive(), 0) << "the queue's destructor missed a copy";
}

std::function<std::string(int)> strings_of(std::size_t length) {
  return [length](int id) { return std::to_string(id).append(length, 'x'); };
}

TEST(Relocation, KeepsAnIntegerKey) {
  Survivors<int>(std::identity()).expect_a_move_that_changes_nothing();
}

TEST(Relocation, KeepsAStringKey) {
  Survivors<std::string>(strings_of(40)).expect_a_move_that_changes_nothing();
}

TEST(Relocation, KeepsAKeysTenantAndLetsGoOfItInTheEnd) {
  Survivors<std::string> survivors(strings_of(41), true);
  survivors.expect_a_move_that_changes_nothing();
  Engine& engine = Access::core(survivors.queue).engine();
  const Guard guard(engine.threads);
  Index& tenants = engine.scheduler.tenants.index;
  const std::string name = survivors.tenant_of(0);
  const KeyRef key{name.data(), name.size()};
  EXPECT_FALSE(tenants.find(guard.thread.tenants, key).record);
}

TEST(Relocation, KeepsAStringTooLargeForTheSlabsAndUnmapsBothCopies) {
  const std::size_t mapped = seam::mapped_bytes();
  Survivors<std::string>(strings_of(SizeClass::kLargest)).expect_a_move_that_changes_nothing();
  Survivors<std::string>(strings_of(SizeClass::kLargest)).expect_most_to_move();
  EXPECT_EQ(seam::mapped_bytes(), mapped);
}

TEST(Relocation, CopiesAnObjectAndDestroysEachCopy) { expect_objects_to_move<test::TrackedKey>(); }

TEST(Relocation, KeepsAnObjectAligned) {
  expect_objects_to_move<AlignedKey<1>, AlignedKey<1>::Hash>();
}

TEST(Relocation, KeepsAnObjectTooLargeForTheSlabs) {
  using Key = AlignedKey<SizeClass::kLargest>;
  expect_objects_to_move<Key, Key::Hash>();
}

TEST(Relocation, LeavesAKeyWhoseCopyThrowsWhereItIs) {
  Survivors<test::TrackedKey> survivors([](int id) { return test::TrackedKey(id); });
  test::TrackedKey::arm(test::TrackedKey::Fault::copy, 3);
  survivors.clock.advance(1s);
  test::TrackedKey::arm(test::TrackedKey::Fault::none);
  EXPECT_LE(survivors.moved(), 3U);
  survivors.expect_each_to_run_once_on_time();
}

TEST(Relocation, LeavesReadyAndRunningKeysWhereTheyAre) {
  Survivors<int> survivors{std::identity()};
  for (int id = 0; id < survivors.keys; id += Survivors<int>::kSpacing) survivors.queue.add(id);
  std::vector<Claim<int>> claims;
  survivors.queue.try_get_many(claims, survivors.records.size() / 2);
  survivors.clock.advance(1s);
  EXPECT_EQ(survivors.moved(), 0U);
}

TEST(Relocation, KeepsAFailureCountAndItsExpiry) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .forget_after = 1h});
  for (int key = 0; key < 2'048; ++key) queue.add_rate_limited(key);
  clock.advance(5ms);
  while (auto claim = queue.try_get()) {
    if (claim->key() % 16 != 0) queue.forget(claim->key());
    claim->done();
  }
  const std::set<Handle> before = records_of(queue);
  clock.advance(1s);
  EXPECT_NE(records_of(queue), before);
  clock.advance(1h - 1s - 1ms);
  for (int key = 0; key < 2'048; key += 16) ASSERT_EQ(queue.failures(key), 1U) << key;
  clock.advance(1ms);
  EXPECT_EQ(test::gauges(queue), test::Gauges{});
}

/// Gives each survivor reasons and an error, which it shares with some others.
void give_errors(Survivors<int>& survivors) {
  for (int id = 0; id < survivors.keys; id += Survivors<int>::kSpacing) {
    KeyInfo info = survivors.queue.inspect(id).value();
    info.reasons = static_cast<std::uint16_t>(id);
    info.last_error = std::to_string(id % 5);
    survivors.queue.restore(id, info);
  }
}

void expect_errors(const Survivors<int>& survivors) {
  for (int id = 0; id < survivors.keys; id += Survivors<int>::kSpacing) {
    const KeyInfo info = survivors.queue.inspect(id).value();
    ASSERT_EQ(info.reasons, id);
    ASSERT_EQ(info.last_error, std::to_string(id % 5));
  }
}

TEST(Relocation, KeepsAKeysReasonsAndError) {
  Survivors<int> survivors{std::identity()};
  give_errors(survivors);
  survivors.expect_most_to_move();
  survivors.clock.advance(1s);
  expect_errors(survivors);
  survivors.expect_each_to_run_once_on_time();
}

TEST(Relocation, WaitsForTheEndOfAForEach) {
  Survivors<int> survivors{std::identity()};
  std::multiset<int> visited;
  survivors.queue.for_each([&](int key, const KeyInfo& /*info*/) {
    visited.insert(key);
    survivors.clock.advance(1s);
  });
  EXPECT_EQ(visited.size(), survivors.records.size());
  EXPECT_EQ(survivors.moved(), 0U);
  survivors.expect_a_move_that_changes_nothing();
}

TEST(Relocation, LosesNoErrorWhereverMemoryRunsOut) {
  bool ran_out = true;
  for (std::uint64_t healthy = 0; ran_out && !HasFailure(); ++healthy) {
    SCOPED_TRACE(healthy);
    Survivors<int> survivors(std::identity(), false, 512);
    give_errors(survivors);
    const std::uint64_t before = seam::allocations();
    seam::fail_allocations_after(healthy);
    survivors.clock.advance(1s);
    seam::fail_allocations(false);
    ran_out = seam::allocations() - before > healthy;
    EXPECT_TRUE(ran_out || survivors.moved() != 0);
    expect_errors(survivors);
  }
}

TEST(Relocation, LosesNoDelayWhereverMemoryRunsOut) {
  bool ran_out = true;
  for (std::uint64_t healthy = 0; ran_out && !HasFailure(); ++healthy) {
    SCOPED_TRACE(healthy);
    Survivors<std::string> survivors(strings_of(400), true, 96);
    const std::uint64_t before = seam::allocations();
    seam::fail_allocations_after(healthy);
    survivors.clock.advance(1s);
    seam::fail_allocations(false);
    ran_out = seam::allocations() - before > healthy;
    EXPECT_TRUE(ran_out || survivors.moved() != 0);
    survivors.expect_each_to_run_once_on_time();
  }
}

TEST(Relocation, HeldAtAnyStepLosesNoAddAndNoCancel) {
  constexpr int kKeys = 96;
  constexpr int kSpacing = Survivors<std::string>::kSpacing;
  bool more = true;
  for (std::uint64_t step = 0; more; step += test::rounds(5, 61)) {
    Survivors<std::string> survivors(strings_of(400), false, kKeys);
    Queue<std::string>& queue = survivors.queue;
    more = hold_at(
        step, [&] { survivors.clock.advance(1s); },
        [&] {
          for (int id = 0; id < kKeys; id += 2 * kSpacing) {
            EXPECT_EQ(queue.add(survivors.make_key(id)), Added::queued) << step;
            EXPECT_TRUE(queue.cancel(survivors.make_key(id + kSpacing))) << step;
          }
        });
    ASSERT_EQ(test::drain(queue).size(), 3U) << step;
    survivors.clock.advance(2h);
    ASSERT_EQ(test::drain(queue).size(), 3U) << step;
    ASSERT_EQ(test::gauges(queue), test::Gauges{}) << step;
  }
}

}  // namespace
}  // namespace reconq::detail
