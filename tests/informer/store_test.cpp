// The store and its indexes, and what a reader sees while they change.
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <thread>

#include "informer/support.hpp"
#include "support/keys.hpp"

namespace reconq::test {
namespace {

using Objects = InformerTest;
using Indexes = InformerTest;

TEST_F(Objects, AreFoundByKeyAndListed) {
  EXPECT_EQ(informer.store().get("a"), nullptr);
  EXPECT_TRUE(informer.store().list().empty());
  const PodPointer a = pod(1);
  const std::string odd("\0/\n", 3);
  const std::string huge(100'000, 'k');
  start_with({{"a", a}, {" ", pod(2)}, {odd, pod(3)}, {huge, pod(4)}});
  EXPECT_EQ(informer.store().get(std::string_view("abc").substr(0, 1)), a);
  EXPECT_EQ(informer.store().get(" ")->version, 2);
  EXPECT_EQ(informer.store().get({}), nullptr);
  EXPECT_EQ(informer.store().get(odd)->version, 3);
  EXPECT_EQ(informer.store().get(huge)->version, 4);
  EXPECT_EQ(informer.store().size(), 4);
  EXPECT_EQ(sorted(informer.store().keys()), (Lines{odd, " ", "a", huge}));
  EXPECT_EQ(std::ranges::count(informer.store().list(), a), 1);
}

TEST_F(Objects, StayReadableAfterStop) {
  informer.add_index("node", &Pod::node);
  start_with({{"a", pod(1, "n")}});
  informer.stop();
  EXPECT_TRUE(informer.has_synced());
  EXPECT_EQ(informer.store().keys("node", "n"), Lines{"a"});
}

TEST_F(Objects, AreDestroyedUnderNoLockThatAReaderTakes) {
  int destroyed = 0;
  const auto reading = [&](int version) {
    return PodPointer(new Pod{version}, [&](const Pod* object) {
      std::thread([&] { EXPECT_LE(informer.store().list().size(), 3); }).join();
      ++destroyed;
      delete object;
    });
  };
  informer.start();
  sink().replace(snapshot_of({{"a", reading(1)}, {"b", reading(1)}, {"c", reading(1)}}));
  sink().upsert("a", pod(2));
  sink().erase("b");
  sink().replace({});
  EXPECT_EQ(destroyed, 3);
}

TEST(LastObjects, FindTheStoreEmptyAsTheInformerIsDestroyed) {
  int destroyed = 0;
  {
    auto source = std::make_shared<MemorySource<std::string, Pod>>();
    PodInformer informer(source);
    informer.add_index("node", &Pod::node);
    const auto reading = [&destroyed, &store = informer.store()](const Pod* object) {
      EXPECT_EQ(store.keys(), Lines{});
      EXPECT_EQ(store.keys("node", ""), Lines{});
      ++destroyed;
      delete object;
    };
    informer.start();
    ASSERT_TRUE(informer.wait_for_sync());
    for (const char* key : {"a", "b", "c"}) source->upsert(key, PodPointer(new Pod, reading));
    source->disconnect();
    source->erase("a");
    source->erase("b");
    source.reset();  // The store has the last references to those two, and the source to "c".
  }
  EXPECT_EQ(destroyed, 3);
}

TEST(PointerKeys, AreNotListedAsObjects) {
  const auto source = std::make_shared<MemorySource<PodPointer, Pod>>();
  source->upsert(pod(1), pod(2));
  Informer<PodPointer, Pod> informer(source);
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());
  EXPECT_EQ(informer.store().keys().at(0)->version, 1);
  EXPECT_EQ(informer.store().list().at(0)->version, 2);
}

TEST_F(Indexes, FollowAddsUpdatesAndDeletes) {
  informer.add_index("node", &Pod::node);
  start_with({{"a", pod(1, "n1")}, {"b", pod(1, "n1")}});
  const Store<std::string, Pod>& store = informer.store();
  EXPECT_EQ(sorted(store.keys("node", "n1")), (Lines{"a", "b"}));
  const PodPointer moved = pod(2, "n2");
  sink().upsert("a", moved);
  EXPECT_EQ(store.keys("node", "n1"), Lines{"b"});
  EXPECT_EQ(store.list("node", "n2"), std::vector{moved});
  sink().erase("b");
  EXPECT_TRUE(store.list("node", "n1").empty());
  sink().replace(snapshot_of({{"c", pod(1, "n1")}}));
  EXPECT_EQ(store.keys("node", "n1"), Lines{"c"});
  EXPECT_TRUE(store.keys("node", "n2").empty());
}

TEST_F(Indexes, TakeZeroOrMoreValuesInAnyShape) {
  informer.add_index("tags", &Pod::tags);
  informer.add_index("scheduled", [](const Pod& object) {
    return object.node.empty() ? std::nullopt : std::optional(object.node);
  });
  informer.add_index("namespace",
                     [](std::string_view key, const Pod&) { return key.substr(0, key.find('/')); });
  informer.add_index("all", [](const auto&) { return "yes"; });
  start_with({{"x/a", pod(1, "", {"red", "red", "", "big"})}, {"y/b", pod(1, "n", {})}});
  const Store<std::string, Pod>& store = informer.store();
  EXPECT_EQ(store.keys("tags", "red"), Lines{"x/a"});
  EXPECT_EQ(store.keys("tags", "big"), Lines{"x/a"});
  EXPECT_EQ(store.keys("tags", ""), Lines{"x/a"});
  EXPECT_EQ(store.keys("scheduled", ""), Lines{});
  EXPECT_EQ(store.keys("scheduled", "n"), Lines{"y/b"});
  EXPECT_EQ(store.keys("namespace", "x"), Lines{"x/a"});
  EXPECT_EQ(store.keys("all", "yes").size(), 2);
}

TEST_F(Indexes, AddedLaterCoverStoredObjects) {
  informer.add_index("node", &Pod::node);
  start_with({{"a", pod(1, "n", {"red"})}, {"b", pod(1, "n")}});
  informer.add_index("tags", &Pod::tags);
  EXPECT_EQ(informer.store().keys("tags", "red"), Lines{"a"});
  sink().erase("a");
  EXPECT_EQ(informer.store().keys("tags", "red"), Lines{});
  EXPECT_EQ(informer.store().keys("node", "n"), Lines{"b"});
}

TEST_F(Indexes, RejectUnknownDuplicateAndEmptyNames) {
  informer.add_index("node", &Pod::node);
  EXPECT_TRUE(rejects("\"node\"", [&] { informer.add_index("node", &Pod::tags); }));
  EXPECT_TRUE(rejects("name", [&] { informer.add_index("", &Pod::tags); }));
  EXPECT_TRUE(rejects("\"zone\"", [&] { static_cast<void>(informer.store().list("zone", "z")); }));
  start_with({{"a", pod(1, "n", {"red"})}});
  EXPECT_EQ(informer.store().keys("node", "n"), Lines{"a"});
  EXPECT_EQ(informer.store().keys("node", "red"), Lines{});
}

TEST_F(Indexes, ThatThrowLeaveOutOnlyThatVersionOfTheObject) {
  struct Tag {
    // NOLINTNEXTLINE(google-explicit-constructor): it throws halfway through a range.
    operator std::string_view() const {
      return text == "bad" ? throw std::runtime_error("bad") : text;
    }
    std::string_view text;
  };
  informer.add_index("tags", [](const Pod& object) {
    std::vector<Tag> tags;
    tags.reserve(object.tags.size());
    for (const std::string& tag : object.tags) tags.push_back({tag});
    return tags;
  });
  informer.add_index("node", &Pod::node);
  informer.add_handler(journal.handler());
  start_with({{"a", pod(1, "n", {"red"})}});
  sink().upsert("a", pod(2, "n", {"red", "bad"}));
  EXPECT_EQ(errors.take(), Lines{"index tags a: bad"});
  EXPECT_EQ(informer.stats().index_errors, 1);
  EXPECT_EQ(informer.store().keys("tags", "red"), Lines{});
  EXPECT_EQ(informer.store().list("node", "n").at(0)->version, 2);
  EXPECT_EQ(events(), (Lines{"add a 1 initial", "update a 1 2"}));
  sink().upsert("a", pod(3, "n", {"red"}));
  EXPECT_EQ(informer.store().keys("tags", "red"), Lines{"a"});
}

TEST_F(Indexes, RunWhileReadersSeeAllOfTheOldSnapshot) {
  informer.add_index("node", [&](const Pod& object) {
    if (object.node == "slow") gate.pass();
    return object.node;
  });
  start_with({{"a", pod(1, "n")}, {"b", pod(1, "n")}});
  std::thread relist([&] { sink().replace(snapshot_of({{"a", pod(2)}, {"c", pod(2, "slow")}})); });
  gate.await_arrival();
  EXPECT_EQ(sorted(informer.store().keys("node", "n")), (Lines{"a", "b"}));
  EXPECT_EQ(informer.store().get("a")->version, 1);
  gate.open();
  relist.join();
  EXPECT_EQ(sorted(informer.store().keys()), (Lines{"a", "c"}));
}

// Change number v puts key v with version v, and then erases key v - kWindow. So the store always
// holds consecutive versions, and a list that mixed two moments would show a hole or a twin.
TEST(LongLists, ShowOneMomentThoughTheWriterGoesOn) {
  constexpr int kWindow = 3000;
  const auto source = std::make_shared<MemorySource<int, int>>();
  for (int version = 0; version < kWindow; ++version) source->upsert(version, version);
  Informer<int, int> informer(source);
  informer.add_index("parity", [](int version) { return version % 2 == 0 ? "even" : "odd"; });
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());

  std::atomic<bool> done{false};
  const auto read = [&](int step) {
    while (!done.load()) {
      const auto list =
          step == 1 ? informer.store().list() : informer.store().list("parity", "odd");
      std::vector<int> versions;
      versions.reserve(list.size());
      for (const auto& object : list) versions.push_back(*object);
      std::sort(versions.begin(), versions.end());
      ASSERT_GE(std::ssize(versions), kWindow / step);
      ASSERT_LE(std::ssize(versions), kWindow / step + 1);
      const auto broken = [step](int left, int right) { return right != left + step; };
      ASSERT_EQ(std::adjacent_find(versions.begin(), versions.end(), broken), versions.end());
    }
  };
  const std::jthread all(read, 1);
  const std::jthread odd(read, 2);
  for (int version = kWindow; version < rounds(100'000, 20'000); ++version) {
    source->upsert(version, version);
    source->erase(version - kWindow);
    if (version % 10'000 == 0) source->reconnect();
  }
  done.store(true);
}

// The source is large enough to prefetch, and the readers often find the entry's lock taken.
TEST(Gets, OfOneBusyKeyNeverGoBackNorDisagreeWithAList) {
  constexpr int kObjects = 5000;
  const auto source = std::make_shared<MemorySource<int, int>>();
  for (int key = 0; key < kObjects; ++key) source->upsert(key, 0);
  Informer<int, int> informer(source);
  informer.add_index("busy", [](int key, int) { return key == 0 ? "yes" : "no"; });
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());

  const int last = rounds(200'000, 20'000);
  const auto read = [&](const std::stop_token& stop) {
    for (int seen = 0; !stop.stop_requested();) {
      for (int i = 0; i < 16; ++i) {
        const int got = *informer.store().get(0);
        ASSERT_GE(got, std::exchange(seen, got));
      }
      const int listed = *informer.store().list("busy", "yes").at(0);
      ASSERT_GE(listed, std::exchange(seen, listed));
    }
  };
  const std::jthread first(read);
  const std::jthread second(read);
  for (int version = 1; version <= last; ++version) {
    source->upsert(0, version);
    ASSERT_EQ(*informer.store().get(0), version);
  }
}

class CustomKeys : public testing::Test {
 protected:
  using Fault = TrackedKey::Fault;

  void TearDown() override {
    TrackedKey::arm(Fault::none);
    informer.reset();
    EXPECT_EQ(TrackedKey::alive(), alive_before);
  }

  Sink<TrackedKey, int>& start(int keys) {
    informer->add_index("all", [](int) { return "yes"; });
    informer->start();
    Snapshot<TrackedKey, int> snapshot;
    for (int i = 0; i < keys; ++i) snapshot.upsert(TrackedKey(i), std::make_shared<int>(i));
    tap->sink().replace(std::move(snapshot));
    return tap->sink();
  }

  long alive_before = TrackedKey::alive();
  std::shared_ptr<Tap<TrackedKey, int>> tap = std::make_shared<Tap<TrackedKey, int>>();
  std::optional<Informer<TrackedKey, int>> informer{std::in_place, tap};
};

TEST_F(CustomKeys, AreKeptOnceWhateverTheIndexesAndHandlers) {
  informer->add_handler(
      {.on_add = [](const auto& event) { EXPECT_EQ(event.key.id(), *event.object); }});
  start(100);
  ASSERT_TRUE(informer->wait_settled(kPatience));
  EXPECT_EQ(TrackedKey::alive() - alive_before, 100);
  EXPECT_EQ(*informer->store().get(TrackedKey(7)), 7);
}

TEST_F(CustomKeys, ThatThrowLeaveTheStoreAsItWas) {
  Sink<TrackedKey, int>& sink = start(1000);
  const auto object = std::make_shared<int>(-1);
  TrackedKey::arm(Fault::copy);
  EXPECT_THROW(sink.upsert(TrackedKey(-1), object), TrackedKey::Error);
  TrackedKey::arm(Fault::copy, 600);
  EXPECT_THROW(static_cast<void>(informer->store().keys()), TrackedKey::Error);
  for (const Fault fault : {Fault::hash, Fault::equal}) {
    TrackedKey::arm(Fault::none);
    Snapshot<TrackedKey, int> snapshot;
    snapshot.upsert(TrackedKey(1), object);
    TrackedKey::arm(fault);
    EXPECT_THROW(sink.upsert(TrackedKey(1), object), TrackedKey::Error);
    EXPECT_THROW(sink.erase(TrackedKey(1)), TrackedKey::Error);
    EXPECT_THROW(sink.replace(std::move(snapshot)), TrackedKey::Error);
  }
  TrackedKey::arm(Fault::none);
  sink.erase(TrackedKey(0));
  EXPECT_EQ(informer->store().keys("all", "yes").size(), 999);
  EXPECT_EQ(*informer->store().get(TrackedKey(1)), 1);
}

}  // namespace
}  // namespace reconq::test
