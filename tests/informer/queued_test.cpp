// A queued handler that falls behind: what merges, and what it holds.
#include <cstddef>
#include <map>

#include "informer/support.hpp"

namespace reconq::test {
namespace {

struct Clashing {
  int id;
  bool operator==(const Clashing&) const = default;
};

}  // namespace
}  // namespace reconq::test

template <>
struct std::hash<reconq::test::Clashing> {
  std::size_t operator()(const reconq::test::Clashing&) const { return 1; }
};

namespace reconq::test {
namespace {

/// The handler knows "a" at version 1, and is blocked.
class Behind : public InformerTest {
 protected:
  void SetUp() override {
    informer.add_handler(gated_handler());
    start_with({{"a", pod(1)}});
    events();
    sink().upsert("gate", pod(1));
    gate.await_arrival();
  }

  Lines catch_up() {
    gate.open();
    return events();
  }
};

TEST_F(Behind, UpdatesMergeFromTheLastSeenToTheNewest) {
  sink().upsert("a", pod(2));
  sink().upsert("b", pod(1));
  sink().upsert("a", pod(3));
  sink().upsert("b", pod(2));
  EXPECT_EQ(informer.stats().backlog, 2);
  EXPECT_EQ(informer.stats().merged, 2);
  EXPECT_FALSE(informer.wait_settled(0s));
  EXPECT_EQ(catch_up(), (Lines{"update a 1 3", "add b 2"}));
  EXPECT_EQ(informer.stats().backlog, 0);
}

TEST_F(Behind, ADeleteNamesTheObjectThatTheHandlerLastSaw) {
  sink().upsert("a", pod(2));
  sink().erase("a", pod(3));
  EXPECT_EQ(catch_up(), Lines{"delete a 1 final 3"});
}

TEST_F(Behind, ASuccessorThatComesAndGoesLeavesTheFirstDeleteAsItWas) {
  sink().erase("a", pod(2));
  sink().upsert("a", pod(3));
  sink().erase("a");
  EXPECT_EQ(catch_up(), Lines{"delete a 1 final 2"});
}

TEST_F(Behind, AnObjectThatIsDeletedAndComesBackIsADeleteAndAnAdd) {
  sink().erase("a");
  sink().upsert("a", pod(5));
  sink().erase("a", pod(6));
  sink().upsert("a", pod(7));
  sink().upsert("a", pod(8));
  EXPECT_EQ(informer.stats().backlog, 2);
  EXPECT_EQ(catch_up(), (Lines{"delete a 1 stale", "add a 8"}));
}

TEST_F(Behind, AChangeBetweenResyncsIsNoResync) {
  sink().upsert("a", pod(1));
  sink().upsert("a", pod(2));
  sink().upsert("a", pod(2));
  EXPECT_EQ(catch_up(), Lines{"update a 1 2"});
}

TEST_F(Behind, ResyncsMergeIntoOne) {
  sink().upsert("a", pod(1));
  sink().upsert("a", pod(1));
  EXPECT_EQ(catch_up(), Lines{"update a 1 1 resync"});
}

TEST_F(Behind, ItHoldsOneEventForEachKnownOrLiveKeyHoweverManyComeAndGo) {
  constexpr int kLive = 10;
  const int count = rounds(50'000, 5'000);
  const Pod shape;
  const auto every_version = std::make_shared<int>();
  for (int i = 0; i < count; ++i) {
    sink().upsert(std::to_string(i), PodPointer(every_version, &shape));
    sink().upsert("a", PodPointer(every_version, &shape));
    sink().erase(std::to_string(i - kLive));
    ASSERT_LE(informer.stats().backlog, kLive + 1);
  }
  // Ours, and the store's and the backlog's for each live key.
  EXPECT_EQ(every_version.use_count(), 1 + 2 * (kLive + 1));
  EXPECT_EQ(catch_up().size(), kLive + 1);
}

TEST_F(Behind, ItHoldsUpNeitherTheSourceNorOtherHandlers) {
  Journal other;
  const Registration registration = informer.add_handler(other.handler(Delivery::queued));
  EXPECT_EQ(other.take(2).size(), 2);
  sink().upsert("a", pod(2));
  EXPECT_EQ(other.take(1), Lines{"update a 1 2"});
  informer.remove_handler(registration);
  EXPECT_EQ(catch_up(), Lines{"update a 1 2"});
}

using InitialAdds = InformerTest;

TEST_F(InitialAdds, StayInitialWhenUpdatedAndHoldUpNoSyncWhenDeleted) {
  const Registration registration = informer.add_handler(gated_handler());
  start_with({{"gate", pod(1)}, {"a", pod(1)}, {"b", pod(1)}, {"c", pod(1)}});
  gate.await_arrival();
  sink().upsert("a", pod(2));
  sink().erase("b");
  sink().erase("c");
  sink().upsert("c", pod(2));
  EXPECT_FALSE(registration.has_synced());
  gate.open();
  EXPECT_EQ(sorted(events()), (Lines{"add a 2 initial", "add c 2"}));
  EXPECT_TRUE(registration.has_synced());
}

TEST(ClashingKeys, AreDeliveredApartAndDroppingOneLosesNoOther) {
  Gate gate;
  std::map<int, int> seen;
  const auto source = std::make_shared<MemorySource<Clashing, int>>();
  source->upsert({0}, 0);
  Informer<Clashing, int> informer(source);
  informer.add_handler({.on_add = [&](const auto& event) {
    gate.pass();
    seen[event.key.id] = *event.object;
  }});
  informer.start();
  gate.await_arrival();
  for (int id = 1; id <= 4; ++id) source->upsert({id}, 10 * id);
  source->upsert({2}, 21);
  source->erase({3});
  gate.open();
  ASSERT_TRUE(informer.wait_settled(kPatience));
  EXPECT_EQ(seen, (std::map<int, int>{{0, 0}, {1, 10}, {2, 21}, {4, 40}}));
}

}  // namespace
}  // namespace reconq::test
