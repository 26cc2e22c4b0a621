// The events that a handler gets, by either delivery, and its filter.
#include <stdexcept>
#include <thread>

#include "informer/support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class Events : public InformerTest, public testing::WithParamInterface<Delivery> {
 protected:
  Registration listen(HandlerOptions<std::string, Pod> options = {}) {
    return informer.add_handler(journal.handler(GetParam()), std::move(options));
  }

  Registration listen_to_scheduled() {
    return listen({.name = "scheduled", .filter = [](const Pod& object) {
                     if (object.node == "bad") throw std::runtime_error("bad node");
                     return !object.node.empty();
                   }});
  }

  Lines after_upsert(std::string_view key, PodPointer object) {
    sink().upsert(key, std::move(object));
    return events();
  }

  Lines after_erase(std::string_view key, PodPointer final_state = nullptr) {
    sink().erase(key, std::move(final_state));
    return events();
  }
};

INSTANTIATE_TEST_SUITE_P(Either, Events, testing::Values(Delivery::queued, Delivery::direct),
                         [](const auto& test) {
                           return test.param == Delivery::queued ? "queued" : "direct";
                         });

TEST_P(Events, FollowAnObjectThroughItsLife) {
  listen();
  start_with({{"a", pod(1)}, {"b", pod(1)}});
  EXPECT_EQ(events(), (Lines{"add a 1 initial", "add b 1 initial"}));
  EXPECT_EQ(after_upsert("c", pod(1)), Lines{"add c 1"});
  EXPECT_EQ(after_upsert("c", pod(2)), Lines{"update c 1 2"});
  EXPECT_EQ(after_upsert("c", pod(2)), Lines{"update c 2 2 resync"});
  EXPECT_EQ(after_erase("c", pod(3)), Lines{"delete c 2 final 3"});
  EXPECT_EQ(after_erase("c", pod(3)), Lines{});
  EXPECT_EQ(after_erase("a"), Lines{"delete a 1 stale"});

  const InformerStats stats = informer.stats();
  EXPECT_EQ(stats.objects, 1);
  EXPECT_EQ(stats.handlers, 1);
  EXPECT_EQ(stats.snapshots, 1);
  EXPECT_EQ(stats.added, 3);
  EXPECT_EQ(stats.updated, 1);
  EXPECT_EQ(stats.unchanged, 1);
  EXPECT_EQ(stats.deleted, 2);
  EXPECT_EQ(stats.tombstones, 1);
}

TEST_P(Events, OfARelistAreTombstonesFirstAndThenEachListedObject) {
  listen();
  start_with({{"changed", pod(1)}, {"same", pod(1)}, {"gone", pod(1)}});
  events();
  const PodPointer same = pod(1);
  sink().replace(snapshot_of({{"new", pod(1)}, {"same", same}, {"changed", pod(2)}}));
  EXPECT_EQ(events(), (Lines{"delete gone 1 stale", "add new 1", "update same 1 1 resync",
                             "update changed 1 2"}));
  EXPECT_EQ(informer.store().get("same"), same);
}

TEST_P(Events, OfAnObjectThatWasMadeAgainUnseenAreATombstoneAndAnAdd) {
  listen();
  start_with({{"a", pod(1)}});
  events();
  sink().replace(snapshot_of({{"a", pod_with_uid(1, 1)}}));
  EXPECT_EQ(events(), (Lines{"delete a 1 stale", "add a 1"}));
  EXPECT_EQ(after_upsert("a", pod_with_uid(2, 2)), (Lines{"delete a 1 stale", "add a 2"}));
  EXPECT_EQ(after_upsert("a", pod_with_uid(3, 2)), Lines{"update a 2 3"});
  EXPECT_EQ(informer.stats().added, 3);
  EXPECT_EQ(informer.stats().tombstones, 2);
}

TEST_P(Events, ComeAfterTheWholeChangeIsInTheStore) {
  informer.add_index("node", &Pod::node);
  const auto look = [&](const auto&) {
    journal.write(testing::PrintToString(sorted(informer.store().keys("node", "n"))));
  };
  informer.add_handler({.on_add = look, .on_delete = look, .delivery = GetParam()});
  start_with({{"a", pod(1, "n")}});
  events();
  sink().replace(snapshot_of({{"b", pod(1, "n")}, {"c", pod(1, "n")}}));
  EXPECT_EQ(events(), Lines(3, R"({ "b", "c" })"));
  EXPECT_EQ(after_erase("b"), Lines{R"({ "c" })"});
}

TEST_P(Events, GoOnAfterAHandlerThrows) {
  const auto fail = [](const auto& event) {
    if (event.key == "a") throw std::runtime_error("no");
    throw 7;
  };
  const Registration failing = informer.add_handler(
      {.on_add = fail, .on_delete = fail, .delivery = GetParam()}, {.name = "f"});
  listen();
  start_with({{"a", pod(1)}, {"b", pod(1)}});
  EXPECT_EQ(events().size(), 2);
  EXPECT_TRUE(failing.has_synced());
  EXPECT_EQ(after_upsert("a", pod(2)), Lines{"update a 1 2"});
  EXPECT_EQ(after_erase("a"), Lines{"delete a 2 stale"});
  EXPECT_EQ(errors.take(),
            (Lines{"handler f a: no", "handler f b: an exception that is not a std::exception",
                   "handler f a: no"}));
  EXPECT_EQ(informer.stats().handler_errors, 3);
}

TEST_P(Events, CountAsChangesIfTheVersionFunctionThrows) {
  listen();
  start_with({{"a", pod(-1)}});
  events();
  EXPECT_EQ(after_upsert("a", pod(-1)), Lines{"update a -1 -1"});
  EXPECT_EQ(errors.take(), Lines{"version pods a: no version"});
  EXPECT_EQ(informer.stats().version_errors, 1);
}

TEST_P(Events, OfALateHandlerBeginWithAnInitialAddForEachStoredObject) {
  start_with({{"a", pod(1)}, {"b", pod(1)}});
  sink().upsert("a", pod(2));
  sink().erase("b");
  sink().upsert("c", pod(1));
  const Registration late = listen();
  EXPECT_TRUE(informer.wait_for_sync());
  EXPECT_TRUE(late.has_synced());
  EXPECT_EQ(sorted(journal.take()), (Lines{"add a 2 initial", "add c 1 initial"}));
  EXPECT_EQ(after_upsert("a", pod(3)), Lines{"update a 2 3"});
}

TEST_P(Events, EndWhenTheHandlerIsRemoved) {
  const auto captured = std::make_shared<int>();
  const Registration registration = listen({.filter = [captured](const Pod&) { return true; }});
  start_with();
  informer.remove_handler(registration);
  informer.remove_handler(registration);
  EXPECT_EQ(captured.use_count(), 1);
  EXPECT_EQ(informer.stats().handlers, 0);
  EXPECT_EQ(after_upsert("a", pod(1)), Lines{});
}

TEST_P(Events, AreAddsAndDeletesWhereAnObjectCrossesTheFilter) {
  listen_to_scheduled();
  start_with({{"a", pod(1)}, {"b", pod(1, "n")}});
  EXPECT_EQ(events(), Lines{"add b 1 initial"});
  EXPECT_EQ(after_upsert("a", pod(2)), Lines{});
  EXPECT_EQ(after_upsert("a", pod(3, "n")), Lines{"add a 3"});
  EXPECT_EQ(after_upsert("a", pod(4, "m")), Lines{"update a 3 4"});
  EXPECT_EQ(after_upsert("a", pod(5)), Lines{"delete a 4"});
  EXPECT_EQ(after_erase("a"), Lines{});
  EXPECT_EQ(after_erase("b"), Lines{"delete b 1 stale"});
}

TEST_P(Events, OfADeleteAreFilteredByWhatTheHandlerKnowsAndNotByTheFinalState) {
  listen_to_scheduled();
  start_with({{"known", pod(1, "n")}, {"unknown", pod(1)}});
  events();
  EXPECT_EQ(after_erase("known", pod(2)), Lines{"delete known 1 final 2"});
  EXPECT_EQ(after_erase("unknown", pod(2, "n")), Lines{});
}

TEST_P(Events, LeaveOutAnObjectOnWhichTheFilterThrows) {
  listen_to_scheduled();
  start_with({{"a", pod(1, "n")}});
  events();
  EXPECT_EQ(after_upsert("a", pod(2, "bad")), Lines{"delete a 1"});
  EXPECT_EQ(errors.take(), Lines{"handler scheduled a: bad node"});
  EXPECT_EQ(after_upsert("a", pod(3, "n")), Lines{"add a 3"});
}

using Direct = InformerTest;

TEST_F(Direct, HandlersGetEveryChangeInOrderOnTheThreadThatMadeIt) {
  informer.add_handler(journal.handler());
  std::thread::id caller;
  informer.add_handler({.on_add = [&](const auto&) { caller = std::this_thread::get_id(); },
                        .delivery = Delivery::direct});
  start_with();
  sink().upsert("a", pod(1));
  sink().upsert("b", pod(1));
  sink().upsert("a", pod(2));
  sink().erase("a", pod(3));
  EXPECT_EQ(journal.take(), (Lines{"add a 1", "add b 1", "update a 1 2", "delete a 2 final 3"}));
  EXPECT_EQ(caller, std::this_thread::get_id());
}

TEST_F(Direct, HandlersGetAnErrorWhereTheyWouldDeadlock) {
  const CapturedLog log;
  informer.add_handler({.on_add =
                            [&](const auto&) {
                              EXPECT_THROW(sink().erase("a"), std::logic_error);
                              EXPECT_THROW(informer.add_handler({}), std::logic_error);
                              EXPECT_THROW(informer.add_index("n", &Pod::node), std::logic_error);
                              EXPECT_FALSE(informer.wait_for_sync());
                              EXPECT_FALSE(informer.wait_settled(1h));
                              journal.write(std::to_string(informer.stats().handlers));
                            },
                        .delivery = Delivery::direct});
  start_with({{"a", pod(1)}});
  EXPECT_EQ(events(), Lines{"1"});
  EXPECT_EQ(log.records().size(), 2);
}

TEST(SameVersion, IsThePointerByDefault) {
  Journal journal;
  const auto source = std::make_shared<MemorySource<std::string, Pod>>();
  const PodPointer first = pod(1);
  source->upsert("a", first);
  PodInformer informer(source);
  informer.add_handler(journal.handler());
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());
  source->upsert("a", first);
  source->upsert("a", pod(1));
  EXPECT_EQ(journal.take(), (Lines{"add a 1 initial", "update a 1 1 resync", "update a 1 1"}));
}

}  // namespace
}  // namespace reconq::test
