// What a source may do, what happens when it fails, and MemorySource.
#include <array>
#include <stdexcept>
#include <thread>

#include "informer/support.hpp"
#include "support/keys.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using Sinks = InformerTest;

TEST_F(Sinks, RejectChangesBeforeTheFirstSnapshotAndNullObjects) {
  informer.start();
  EXPECT_THROW(sink().upsert("a", pod(1)), std::logic_error);
  EXPECT_THROW(sink().erase("a"), std::logic_error);
  EXPECT_FALSE(informer.has_synced());
  sink().replace({});
  EXPECT_TRUE(informer.has_synced());
  EXPECT_TRUE(rejects("object is null", [&] { sink().upsert("a", nullptr); }));
  EXPECT_TRUE(rejects("object is null", [&] { snapshot_of({{"a", nullptr}}); }));
  EXPECT_EQ(informer.store().size(), 0);
}

TEST_F(Sinks, SeeOnlyTheLastWordOfASnapshotAndNothingOfOneThatIsDropped) {
  informer.add_handler(journal.handler());
  informer.start();
  snapshot_of({{"dropped", pod(1)}});
  Snapshot<std::string, Pod> snapshot;
  snapshot.erase("a");
  snapshot.upsert("b", pod(1));
  snapshot.upsert("a", pod(1));
  snapshot.upsert("a", pod(2));
  snapshot.erase("b");
  sink().replace(std::move(snapshot));
  EXPECT_EQ(events(), Lines{"add a 2 initial"});
}

// NOLINTBEGIN(bugprone-use-after-move): the calls take references, and move once they have the key.
TEST_F(Sinks, TakeAKeyFromTheObjectThatTheCallMoves) {
  const auto on = [](const char* node) { return std::make_shared<Pod>(Pod{.node = node}); };
  std::array objects{on("a"), on("b"), on("c"), on("c")};
  std::array values{Pod{.node = "x"}, Pod{.node = "y"}};
  informer.start();
  Snapshot<std::string, Pod> snapshot;
  snapshot.upsert(objects[0]->node, std::move(objects[0]));
  snapshot.upsert(values[0].node, std::move(values[0]));
  sink().replace(std::move(snapshot));
  sink().upsert(objects[1]->node, std::move(objects[1]));
  sink().upsert(objects[2]->node, std::move(objects[2]));
  sink().erase(objects[3]->node, std::move(objects[3]));
  sink().upsert(values[1].node, std::move(values[1]));
  EXPECT_EQ(sorted(informer.store().keys()), (Lines{"a", "b", "x", "y"}));

  MemorySource<std::string, Pod> source;
  Pod value{.node = "d"};
  auto pointer = on("e");
  source.upsert(value.node, std::move(value));
  source.upsert(pointer->node, std::move(pointer));
  EXPECT_TRUE(source.erase("d"));
  EXPECT_TRUE(source.erase("e"));
}

TEST_F(Sinks, RefuseAnEmptyKeyAsDoSnapshotsAndAMemorySource) {
  start_with();
  Snapshot<std::string, Pod> snapshot;
  MemorySource<std::string, Pod> source;
  const auto refuses = [](auto& target) {
    EXPECT_TRUE(rejects("key is empty", [&] { target.upsert("", pod(1)); }));
    EXPECT_TRUE(rejects("key is empty", [&] { target.upsert(std::string_view(), Pod()); }));
    // A short string is emptied in place, and a long one gives its characters away.
    for (const std::size_t length : {5U, 50U}) {
      Pod value{.node = std::string(length, 'n')};
      EXPECT_TRUE(rejects(
          "moved", [&] { target.upsert(value.node, std::make_shared<Pod>(std::move(value))); }));
    }
  };
  refuses(sink());
  refuses(snapshot);
  refuses(source);
  EXPECT_TRUE(rejects("key is empty", [&] { snapshot.keep(""); }));
  EXPECT_TRUE(rejects("key is empty", [&] { sink().erase("", pod(1)); }));
  sink().replace(std::move(snapshot));
  EXPECT_EQ(informer.store().size(), 0);
}
// NOLINTEND(bugprone-use-after-move)

TEST_F(Sinks, KeepTheStoredVersionOfAnObjectThatCouldNotBeRead) {
  informer.add_index("node", &Pod::node);
  informer.add_handler(journal.handler());
  start_with({{"kept", pod(1, "n")}, {"read later", pod(1)}});
  events();
  Snapshot<std::string, Pod> snapshot;
  for (const char* key : {"unknown", "kept", "read later"}) snapshot.keep(key);
  snapshot.upsert("read later", pod(2));
  sink().report("kept", std::make_exception_ptr(std::runtime_error("too deep")));
  sink().replace(std::move(snapshot));
  EXPECT_EQ(sorted(events()), (Lines{"update kept 1 1 resync", "update read later 1 2"}));
  EXPECT_EQ(informer.store().keys("node", "n"), Lines{"kept"});
  EXPECT_EQ(informer.store().size(), 2);
  EXPECT_EQ(errors.take(), Lines{"source pods kept: too deep"});
}

/// Lists one pod at each of these versions in turn, and returns the events and errors.
template <class Base>
Lines relists(InformerOptions<std::string, Pod> options, const Ints& versions) {
  struct Relister final : Base {
    void run(PodSink& sink, std::stop_token stop) override {
      for (const int version : to_list) sink.replace(snapshot_of({{"a", pod(version)}}));
      done.count_down();
      wait_for(stop);
    }
    Ints to_list;
    std::latch done{1};
  };
  const auto source = std::make_shared<Relister>();
  source->to_list = versions;
  Journal journal;
  options.on_error = journal.error_hook();
  PodInformer informer(source, std::move(options));
  informer.add_handler(journal.handler());
  informer.start();
  source->done.wait();
  return journal.take();
}

struct VersionedSource : Source<std::string, Pod> {
  [[nodiscard]] bool same_version(const Pod& stored, const Pod& arrived) const override {
    if (arrived.version < 0) throw std::runtime_error("no version");
    return stored.version == arrived.version;
  }
};

TEST(SourceVersions, MakeAResyncUnlessTheOptionsSayOtherwise) {
  using PlainSource = Source<std::string, Pod>;
  EXPECT_EQ(relists<PlainSource>({}, {1, 1}), (Lines{"add a 1 initial", "update a 1 1"}));
  EXPECT_EQ(relists<VersionedSource>({}, {1, 1, 2, -1}),
            (Lines{"add a 1 initial", "update a 1 1 resync", "update a 1 2",
                   "version  a: no version", "update a 2 -1"}));
  const auto differ = [](const Pod& a, const Pod& b) { return a.version != b.version; };
  EXPECT_EQ(relists<VersionedSource>({.same_version = differ}, {1, 1, 2}),
            (Lines{"add a 1 initial", "update a 1 1", "update a 1 2 resync"}));
}

TEST(SourceIdentities, MakeADeleteAndAnAddUnlessTheOptionsSayOtherwise) {
  struct Identified : Source<std::string, Pod> {
    [[nodiscard]] bool same_identity(const Pod& stored, const Pod& arrived) const override {
      if (arrived.version < 0) throw std::runtime_error("no identity");
      return stored.version / 10 == arrived.version / 10;
    }
  };
  EXPECT_EQ(relists<Identified>({}, {1, 2, 11, -1}),
            (Lines{"add a 1 initial", "update a 1 2", "delete a 2 stale", "add a 11",
                   "version  a: no identity", "update a 11 -1"}));
  const auto always = [](const Pod&, const Pod&) { return true; };
  EXPECT_EQ(relists<Identified>({.same_identity = always}, {1, 11}),
            (Lines{"add a 1 initial", "update a 1 11"}));
}

TEST_F(Sinks, ReportErrorsWithoutEndingTheRun) {
  start_with();
  sink().report(std::make_exception_ptr(std::runtime_error("skipped an event")));
  sink().report(nullptr);
  EXPECT_EQ(errors.take(),
            (Lines{"source pods -: skipped an event", "source pods -: no exception"}));
  EXPECT_EQ(informer.stats().source_errors, 2);
}

class Failing : public testing::Test {
 protected:
  void start(Scripted<std::string, Pod>::Script script) {
    informer.emplace(std::make_shared<Scripted<std::string, Pod>>(std::move(script)),
                     InformerOptions<std::string, Pod>{.on_error = errors.error_hook(),
                                                       .backoff = Backoff::exponential(1s, 4s),
                                                       .healthy_after = 1min,
                                                       .clock = &clock});
    informer->start();
  }

  /// Checks that the next failure comes after exactly `delay`.
  void expect_failure_after(std::chrono::milliseconds delay) {
    clock.advance(delay - 1ms);
    await_others_asleep();
    EXPECT_EQ(errors.take(), Lines{});
    clock.advance(1ms);
    EXPECT_EQ(errors.take(1).size(), 1);
  }

  ManualClock clock;
  Journal errors;
  int runs = 0;
  std::optional<PodInformer> informer;
};

TEST_F(Failing, ASourceIsRunAgainWithABackoffThatOnlyALongRunResets) {
  start([&](PodSink& sink, const std::stop_token&) {
    sink.replace({});
    if (++runs == 5) clock.advance(1min);
    throw std::runtime_error("refused");
  });
  EXPECT_EQ(errors.take(1), Lines{"source  -: refused"});
  for (const auto delay : {1s, 2s, 4s, 4s, 1s, 2s}) expect_failure_after(delay);
  EXPECT_EQ(informer->stats().source_errors, 7);
}

TEST_F(Failing, TheNextRunMayGoOnWithoutASnapshot) {
  start([&](PodSink& sink, const std::stop_token&) {
    if (++runs == 1) sink.replace(snapshot_of({{"a", pod(1)}}));
    sink.upsert(std::to_string(runs), pod(1));
    throw std::runtime_error("dropped");
  });
  errors.take(1);
  expect_failure_after(1s);
  EXPECT_EQ(sorted(informer->store().keys()), (Lines{"1", "2", "a"}));
}

TEST_F(Failing, ASourceThatReturnsEarlyIsReportedAndRunAgain) {
  start([&](PodSink& sink, const std::stop_token& stop) {
    if (++runs == 2) sink.replace({});
    if (runs == 3) wait_for(stop);
  });
  const Lines early{"source  -: reconq: Source::run returned before its stop token fired"};
  EXPECT_EQ(errors.take(1), early);
  clock.advance(1s);
  EXPECT_EQ(errors.take(1), early);
  EXPECT_TRUE(informer->has_synced());
  clock.advance(2s);
  await_others_asleep();
  informer->stop();
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(errors.take(), Lines{});
}

TEST_F(Failing, WhatASourceDoesAfterStopIsIgnored) {
  start([&](PodSink& sink, const std::stop_token& stop) {
    sink.replace(snapshot_of({{"a", pod(1)}}));
    wait_for(stop);
    sink.upsert("b", pod(1));
    sink.erase("a");
    sink.replace({});
    throw std::runtime_error("cancelled");
  });
  ASSERT_TRUE(informer->wait_for_sync());
  informer->stop();
  EXPECT_EQ(informer->store().keys(), Lines{"a"});
  EXPECT_EQ(errors.take(), Lines{});
}

class InMemory : public testing::Test {
 protected:
  void start() {
    informer.add_handler(journal.handler());
    informer.start();
    ASSERT_TRUE(informer.wait_for_sync());
    journal.take();
  }

  Journal journal;
  std::shared_ptr<MemorySource<std::string, Pod>> source =
      std::make_shared<MemorySource<std::string, Pod>>();
  PodInformer informer{source};
};

TEST_F(InMemory, ChangesHaveArrivedWhenTheyReturn) {
  start();
  source->upsert("a", Pod{.version = 1});
  EXPECT_TRUE(source->erase("a"));
  EXPECT_FALSE(source->erase("a"));
  EXPECT_TRUE(rejects("object is null", [&] { source->upsert("a", PodPointer()); }));
  EXPECT_EQ(journal.take(), (Lines{"add a 1", "delete a 1 final 1"}));
}

TEST_F(InMemory, AChangeFromInsideAReconnectThrowsAndDoesNotHang) {
  bool refused = false;
  const auto on_drop = [&](const Pod* dropped) {
    delete dropped;
    try {
      source->erase("child");
    } catch (const std::logic_error&) {
      refused = true;
    }
  };
  source->upsert("parent", PodPointer(new Pod, on_drop));
  start();
  source->disconnect();
  source->erase("parent");
  source->reconnect();
  EXPECT_TRUE(refused);
}

TEST_F(InMemory, ObjectsAreListedInTheOrderOfTheirCreation) {
  Lines expected;
  for (int number = 30; number > 0; --number) {
    source->upsert(std::to_string(number), pod(1));
    expected.push_back("add " + std::to_string(number) + " 1 initial");
  }
  informer.add_handler(journal.handler());
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());
  EXPECT_EQ(journal.take(), expected);
}

TEST_F(InMemory, AGapEndsInTombstones) {
  for (const char* key : {"gone", "replaced", "edited", "same"}) source->upsert(key, pod(1));
  start();
  source->disconnect();
  source->upsert("gone", pod(2));
  source->upsert("edited", pod(2));
  source->erase("gone");
  source->erase("replaced");
  source->upsert("replaced", pod(3));
  EXPECT_EQ(journal.take(), Lines{});
  source->reconnect();
  EXPECT_EQ(sorted(journal.take()),
            (Lines{"add replaced 3", "delete gone 1 stale", "delete replaced 1 stale",
                   "update edited 1 2", "update same 1 1 resync"}));
  source->reconnect();
  EXPECT_EQ(sorted(journal.take()), (Lines{"update edited 2 2 resync", "update replaced 3 3 resync",
                                           "update same 1 1 resync"}));
}

TEST_F(InMemory, AGapHoldsBackTheFirstSnapshot) {
  source->disconnect();
  informer.start();
  await_others_asleep();
  EXPECT_FALSE(informer.has_synced());
  source->reconnect();
  EXPECT_TRUE(informer.wait_for_sync());
}

TEST_F(InMemory, SeveralInformersShareOneAndStopApart) {
  start();
  {
    PodInformer second(source);
    second.start();
    ASSERT_TRUE(second.wait_for_sync());
    source->upsert("a", pod(1));
    EXPECT_EQ(second.store().keys(), Lines{"a"});
  }
  source->upsert("b", pod(1));
  EXPECT_EQ(journal.take(), (Lines{"add a 1", "add b 1"}));
}

TEST_F(InMemory, ADirectHandlerMayStopOtherInformersOfTheSameSource) {
  PodInformer before(source);
  PodInformer after(source);
  PodInformer starting(source);
  before.start();
  ASSERT_TRUE(before.wait_for_sync());
  start();
  after.start();
  ASSERT_TRUE(after.wait_for_sync());
  informer.add_handler({.on_add =
                            [&](const auto&) {
                              starting.start();
                              await_others_asleep();  // It waits for this change to end.
                              for (PodInformer* other : {&before, &after, &starting}) other->stop();
                            },
                        .delivery = Delivery::direct});
  source->upsert("a", pod(1));
  EXPECT_EQ(before.store().size(), 1);
  EXPECT_EQ(after.store().size(), 0);
  EXPECT_FALSE(starting.has_synced());
  EXPECT_EQ(starting.stats().source_errors, 0);
}

TEST_F(InMemory, AQueuedHandlerMayChangeItAndADirectOneGetsAnError) {
  source->upsert("a", pod(1));
  start();
  informer.add_handler(
      {.on_add = [&](const auto&) { EXPECT_THROW(source->erase("a"), std::logic_error); },
       .delivery = Delivery::direct});
  informer.add_handler({.on_add = [&](const auto& event) { source->erase(event.key); }});
  ASSERT_TRUE(informer.wait_for_sync());
  EXPECT_EQ(journal.take(), Lines{"delete a 1 final 1"});
}

TEST(InMemoryFailure, AChangeThatAnInformerCouldNotTakeArrivesByRelist) {
  ManualClock clock;
  std::latch failed(1);
  std::latch added(1);
  const auto source = std::make_shared<MemorySource<TrackedKey, int>>();
  Informer<TrackedKey, int> informer(
      source, {.on_error = [&](const auto&) { failed.count_down(); }, .clock = &clock});
  informer.add_handler({.on_add = [&](const auto&) { added.count_down(); }});
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());
  TrackedKey::arm(TrackedKey::Fault::copy, 2);  // The source makes two copies of a new key.
  source->upsert(TrackedKey(1), 1);
  TrackedKey::arm(TrackedKey::Fault::none);
  failed.wait();
  EXPECT_EQ(informer.store().size(), 0);
  clock.advance(1min);
  added.wait();
  EXPECT_EQ(informer.store().size(), 1);
}

}  // namespace
}  // namespace reconq::test
