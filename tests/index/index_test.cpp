#include "index/index.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <new>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "support/helpers.hpp"
#include "support/hold.hpp"
#include "support/slabs.hpp"

namespace reconq::detail {
namespace {

/// An index of integers with a hash of the test's choosing, and two clients.
class TestIndex {
 public:
  using Hash = std::uint32_t (*)(std::uint64_t);
  using Keys = std::vector<std::uint64_t>;

  static std::uint32_t spread(std::uint64_t key) {
    key = (key + 1) * 0x9e3779b97f4a7c15U;
    return upper_half((key ^ (key >> 32U)) * 0xd6e8feb86659fd93U) | 1U;
  }

  struct User {
    User(SlabAllocator& slabs, Index& index)
        : cache(slabs), client(cache, index.records, index.hazards) {
      index.hazards.join(client.hazards, pin);
    }
    Pin pin;
    SlabCache cache;
    IndexClient client;
  };

  explicit TestIndex(Hash hash = spread, std::size_t expected_keys = 0)
      : index(slabs, {.kind = KeyKind::integer}, 1, expected_keys), hash_(hash) {}

  Index::Lookup find(std::uint64_t key) { return find(key, main); }
  Index::Lookup find(std::uint64_t key, User& user) { return look_up(key, user).first; }
  /// The key's record, or else where it would go.
  std::pair<Index::Lookup, Index::Vacancy> look_up(std::uint64_t key, User& user) {
    using Found = std::optional<std::pair<Index::Lookup, Index::Vacancy>>;
    for (;;) {
      const Found found = index.search<KeyKind::integer>(
          user.client, {nullptr, key}, hash_(key),
          [](Record record, KeyState state) { return Found({{record, state}, {}}); },
          [](Index::Vacancy vacancy) { return Found({{}, vacancy}); });
      if (found) return *found;
    }
  }

  /// Makes the key live, and returns its record's handle.
  Handle add(std::uint64_t key) { return add(key, main); }
  Handle add(std::uint64_t key, User& user) {
    const KeyState live = KeyState::idle(false).added();
    NewRecord fresh(index.records);
    for (;;) {
      const auto [found, vacancy] = look_up(key, user);
      if (found.record) {
        if (found.record.replace(found.state, live)) return found.record.handle();
        continue;
      }
      if (!fresh.record) {
        user.client.recycle();
        fresh.record = index.records.make<KeyKind::integer>(user.cache, {nullptr, key}, false);
      }
      fresh.record.store(live);
      if (index.insert(user.client, vacancy, hash_(key), fresh.record)) {
        return std::exchange(fresh.record, {}).handle();
      }
    }
  }

  void add_range(std::uint64_t first, std::uint64_t end) {
    for (std::uint64_t key = first; key < end; ++key) add(key);
  }

  void make_idle(std::uint64_t key) {
    const Index::Lookup found = find(key);
    EXPECT_TRUE(found.record && found.record.replace(found.state, KeyState::idle(false))) << key;
  }

  void sweep() { sweep(main); }
  void sweep(User& user) {
    Index::Cursor cursor = 0;
    do {
      EXPECT_TRUE(index.sweep(user.client, cursor));
    } while (cursor != 0);
  }

  /// The keys that a walk lists, sorted. `between` runs after each batch.
  Keys walk(const std::function<void()>& between = [] {}) {
    Keys keys;
    Index::Cursor cursor = 0;
    do {
      Index::Batch batch;
      for (const KeyId id : index.list_live(main.client, cursor, batch)) {
        keys.push_back(index.find(main.client, id).record.number());
      }
      between();
    } while (cursor != 0);
    std::ranges::sort(keys);
    return keys;
  }

  SlabAllocator slabs;
  Index index;
  User main{slabs, index};
  User other{slabs, index};

 private:
  Hash hash_;
};

struct HashCase {
  const char* name;
  TestIndex::Hash hash;
};

class IndexWithHash : public testing::TestWithParam<HashCase> {};

TEST_P(IndexWithHash, AgreesWithAMapWhileItGrowsAndShrinks) {
  constexpr std::uint64_t kKeys = test::rounds(400, 100);
  TestIndex table(GetParam().hash);
  std::map<std::uint64_t, Handle> live;
  std::mt19937_64 random(1);
  for (int step = 0; step < 6'000; ++step) {
    const std::uint64_t key = random() % kKeys;
    const bool growing = step / 1'500 % 2 == 0;
    if ((random() % 8 != 0) == growing) {
      const Handle handle = table.add(key);
      ASSERT_EQ(live.emplace(key, handle).first->second, handle) << step;
    } else if (live.erase(key) != 0) {
      table.make_idle(key);
    } else {
      ASSERT_FALSE(table.find(key).state.live()) << step;
    }
    if (step % 500 == 0) table.sweep();
    if (step % 250 != 0) continue;
    TestIndex::Keys expected;
    for (const auto& [each, handle] : live) expected.push_back(each);
    ASSERT_EQ(table.walk(), expected) << step;
  }

  for (const auto& [key, handle] : live) table.make_idle(key);
  table.sweep();
  for (std::uint64_t key = 0; key < kKeys; ++key) ASSERT_FALSE(table.find(key).record) << key;
  EXPECT_TRUE(table.main.client.reclaim_all());
  // The directory's nodes stay.
  EXPECT_LE(bytes_in_use(table.main.cache), SizeClass::kLargest);
}

TEST_P(IndexWithHash, AWalkListsEachLastingKeyOnceWhileOthersComeAndGo) {
  constexpr std::uint64_t kLasting = 20 * tuning::kWalkBatch;
  TestIndex table(GetParam().hash);
  table.add_range(0, kLasting);
  std::uint64_t next = kLasting;
  TestIndex::Keys keys = table.walk([&] {
    if (next > 3 * kLasting) return;
    table.add_range(next, next + 8);
    for (int count = 0; count < 6; ++count) table.make_idle(next++);
    next += 2;
    if (next % 32 == 0) table.sweep();
  });
  std::erase_if(keys, [](std::uint64_t key) { return key >= kLasting; });
  EXPECT_EQ(keys.size(), kLasting);
  EXPECT_EQ(std::ranges::adjacent_find(keys), keys.end());
}

INSTANTIATE_TEST_SUITE_P(
    , IndexWithHash,
    testing::Values(
        HashCase{"Spread", TestIndex::spread},
        HashCase{"AllTheLowest", [](std::uint64_t) { return 1U; }},
        HashCase{"AllTheHighest", [](std::uint64_t) { return ~0U; }},
        HashCase{"FiveValues", [](std::uint64_t key) { return TestIndex::spread(key % 5); }},
        HashCase{"OnlyLowBits", [](std::uint64_t key) { return lower_half(key + 1); }},
        HashCase{"OnlyHighBits", [](std::uint64_t key) { return lower_half(key << 23U | 1U); }}),
    [](const auto& test) { return test.param.name; });

TEST(Index, NeitherAnInsertNorALookupGetsDearerAsItSplits) {
  TestIndex table;
  std::uint64_t keys = 0;
  const auto grow_to = [&](std::uint64_t end) {
    std::uint64_t before = seam::atomic_accesses();
    const std::uint64_t added = end - keys;
    table.add_range(std::exchange(keys, end), end);
    const std::uint64_t insert = (seam::atomic_accesses() - before) / added;
    before = seam::atomic_accesses();
    for (std::uint64_t key = 0; key < end; ++key) EXPECT_TRUE(table.find(key).record);
    return std::pair(insert, (seam::atomic_accesses() - before) / end);
  };
  const auto [insert, lookup] = grow_to(256);
  while (keys < test::rounds(100'000, 5'000)) {
    const auto [later_insert, later_lookup] = grow_to(2 * keys);
    EXPECT_LE(later_insert, insert * 3 / 2) << keys;
    EXPECT_LE(later_lookup, lookup * 3 / 2) << keys;
    EXPECT_LE(table.index.capacity(), static_cast<std::int64_t>(4 * keys));
  }
}

TEST(Index, ExpectedKeysSavesRebuildsAndCostsNoSlabsUntilTheyCome) {
  static constexpr std::size_t kKeys = 2'000;
  const auto allocations_for_the_table = [](std::size_t expected_keys) {
    TestIndex table(TestIndex::spread, expected_keys);
    EXPECT_EQ(table.slabs.bytes_held(), 0U);
    const std::uint64_t before = seam::allocations();
    table.add_range(0, kKeys);
    EXPECT_EQ(table.walk().size(), kKeys);
    return seam::allocations() - before - kKeys;
  };
  EXPECT_LT(allocations_for_the_table(kKeys), allocations_for_the_table(0));
  EXPECT_LE(allocations_for_the_table(SIZE_MAX), kKeys);
}

TEST(Index, ARecordIsNotFreedWhileAThreadInACallHasFoundIt) {
  TestIndex table;
  std::set<Handle> freed;
  table.index.records.enable_before_free();
  table.index.records.set_before_free([&](Record record) { freed.insert(record.handle()); });
  table.add_range(0, 100);
  ASSERT_TRUE(table.other.pin.try_enter());
  const Record found = table.find(7, table.other).record;
  for (std::uint64_t key = 0; key < 100; ++key) table.make_idle(key);
  table.sweep();

  // Each scan may keep a few more by chance.
  for (int scans = 0; scans < 8; ++scans) EXPECT_FALSE(table.main.client.reclaim_all());
  EXPECT_EQ(freed.size(), 99U);
  EXPECT_FALSE(freed.contains(found.handle()));
  EXPECT_EQ(found.number(), 7U);
  table.other.pin.leave();
  EXPECT_TRUE(table.main.client.reclaim_all());
  EXPECT_EQ(freed.size(), 100U);
}

TEST(Index, AnInsertReusesRetiredRecordsButNotOneThatAThreadHasFound) {
  TestIndex table;
  const Handle held = table.add(0);
  ASSERT_TRUE(table.other.pin.try_enter());
  const Record found = table.find(0, table.other).record;
  table.make_idle(0);

  std::set<Handle> used;
  for (std::uint64_t key = 1; key < 5000; ++key) {
    used.insert(table.add(key));
    table.make_idle(key);
  }
  EXPECT_LT(used.size(), 500U);
  EXPECT_FALSE(used.contains(held));
  EXPECT_FALSE(found.load().in_index());
  EXPECT_EQ(found.number(), 0U);
  table.other.pin.leave();
}

TEST(Index, AnInsertWithNoMemoryThrowsAndLosesNoKey) {
  for (std::uint64_t healthy = 0; healthy < 80; ++healthy) {
    TestIndex table;
    std::uint64_t key = 0;
    seam::fail_allocations_after(healthy);
    EXPECT_THROW(for (; key < 100; ++key) table.add(key), std::bad_alloc);
    seam::fail_allocations(false);
    ASSERT_EQ(table.walk().size(), key) << healthy;
    table.add_range(key, 100);
    ASSERT_EQ(table.walk().size(), 100U) << healthy;
  }
}

// With these numbers of keys, the held insert finds room, grows its segment or splits it.
TEST(Index, AKeyGetsOneRecordWhereverItsInsertIsHeld) {
  for (std::uint64_t keys = 0; keys < 12; ++keys) {
    bool more = true;
    for (std::uint64_t step = 0; more; step += test::rounds(1, 5)) {
      TestIndex table;
      table.add_range(0, keys);
      ASSERT_TRUE(table.other.pin.try_enter());
      Handle held = 0;
      Handle rival = 0;
      more = hold_at(
          step, [&] { held = table.add(keys, table.other); },
          [&] {
            for (std::uint64_t key = 0; key < keys; ++key) table.make_idle(key);
            table.sweep();
            table.add_range(100, 120);
            rival = table.add(keys);
          });
      ASSERT_EQ(held, rival) << keys << " keys, step " << step;
      ASSERT_EQ(table.walk().size(), 21U) << keys << " keys, step " << step;
    }
  }
}

TEST(Index, AHeldSweepDropsNoKeyThatHasComeBack) {
  bool more = true;
  for (std::uint64_t step = 0; more; step += test::rounds(1, 5)) {
    TestIndex table;
    table.add_range(0, 12);
    for (std::uint64_t key = 0; key < 12; key += 2) table.make_idle(key);
    ASSERT_TRUE(table.other.pin.try_enter());
    more = hold_at(step, [&] { table.sweep(table.other); }, [&] { table.add_range(0, 24); });
    ASSERT_EQ(table.walk().size(), 24U) << step;
  }
}

}  // namespace
}  // namespace reconq::detail
