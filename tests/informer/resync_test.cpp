// Periodic resyncs.
#include <set>

#include "informer/support.hpp"

namespace reconq::test {
namespace {

class Resyncs : public InformerTest {
 protected:
  Lines after(std::chrono::milliseconds step) {
    clock.advance(step);
    return sorted(events());
  }

  void start_with_many(int count) {
    start_with();
    for (int i = 0; i < count; ++i) sink().upsert(std::to_string(i), pod(1));
  }
};

TEST_F(Resyncs, ReplayTheStoreToEachHandlerAtItsOwnPeriod) {
  Journal slow;
  Journal never;
  informer.add_handler(journal.handler(Delivery::queued), {.resync_period = 10ms});
  informer.add_handler(slow.handler(Delivery::direct), {.resync_period = 20ms});
  informer.add_handler(never.handler(Delivery::queued));
  clock.advance(1h);  // The period begins at the first snapshot.
  start_with({{"a", pod(1)}, {"b", pod(2)}});
  EXPECT_EQ(events().size() + slow.take().size() + never.take().size(), 6);

  const Lines replay{"update a 1 1 resync", "update b 2 2 resync"};
  EXPECT_EQ(after(9ms), Lines{});
  EXPECT_EQ(after(1ms), replay);
  EXPECT_EQ(slow.take(), Lines{});
  EXPECT_EQ(after(10ms), replay);
  EXPECT_EQ(sorted(slow.take()), replay);
  EXPECT_EQ(never.take(), Lines{});
  EXPECT_EQ(informer.stats().resyncs, 3);
  EXPECT_EQ(informer.stats().snapshots, 1);
  informer.stop();
}

TEST_F(Resyncs, PassThroughTheFilterAndEndAtStop) {
  start_with({{"a", pod(1)}, {"b", pod(2)}});
  informer.add_handler(
      journal.handler(),
      {.filter = [](const Pod& object) { return object.version == 2; }, .resync_period = 1s});
  events();
  EXPECT_EQ(after(1s), Lines{"update b 2 2 resync"});
  informer.stop();
  EXPECT_EQ(after(1s), Lines{});
}

TEST_F(Resyncs, OfASlowHandlerHoldLittleAndMissNoObjectThoughOthersAreDeleted) {
  constexpr int kCount = 3000;
  std::set<int> replayed;
  informer.add_handler({.on_update =
                            [&](const auto& event) {
                              gate.pass();
                              replayed.insert(std::stoi(std::string(event.key)));
                            }},
                       {.resync_period = 1s});
  start_with_many(kCount);
  events();
  clock.advance(1s);
  gate.await_arrival();
  EXPECT_LT(informer.stats().backlog, kCount / 4);
  for (int i = 0; i < kCount; i += 2) sink().erase(std::to_string(i));
  gate.open();
  events();
  for (int i = 1; i < kCount; i += 2) ASSERT_TRUE(replayed.contains(i)) << i;
  EXPECT_EQ(informer.stats().resyncs, 1);
}

TEST_F(Resyncs, BeginTheirPeriodOnceASlowHandlerHasHadTheLastEvent) {
  informer.add_handler({.on_update = [&](const auto&) { gate.pass(); }}, {.resync_period = 1s});
  start_with_many(2);
  events();
  clock.advance(1s);
  gate.await_arrival();
  clock.advance(5s);
  gate.open();
  events();
  EXPECT_EQ(informer.stats().resyncs, 1);
  after(1s);
  EXPECT_EQ(informer.stats().resyncs, 2);
}

TEST_F(Resyncs, AreCutShortByASnapshot) {
  informer.add_handler({.on_update =
                            [&](const auto& event) {
                              gate.pass();
                              if (event.key == "only") journal.write("update");
                            }},
                       {.resync_period = 1s});
  start_with_many(2000);
  events();
  clock.advance(1s);
  gate.await_arrival();
  sink().replace(snapshot_of({{"only", pod(1)}}));
  gate.open();
  EXPECT_EQ(events(), Lines{});
  EXPECT_EQ(after(1s), Lines{"update"});
}

TEST(SteadyClock, TimesResyncs) {
  Journal journal;
  const auto source = std::make_shared<MemorySource<std::string, Pod>>();
  source->upsert("a", pod(1));
  PodInformer informer(source);
  informer.add_handler(journal.handler(), {.resync_period = 1ms});
  informer.start();
  EXPECT_EQ(journal.take(3).at(2), "update a 1 1 resync");
}

}  // namespace
}  // namespace reconq::test
