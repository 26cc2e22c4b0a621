// The ready-made handlers that add keys to a queue.
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

#include <reconq/controller.hpp>

#include "informer/support.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

class Enqueue : public InformerTest {
 protected:
  /// A target that writes "key priority" for each add, and refuses a few keys.
  struct Target {
    Added add(std::string_view key, const AddOptions& options) const {
      if (key == "throws") throw std::runtime_error("no add");
      if (key == "full") return Added::full;
      const Lines names{" low", " normal", " high"};
      journal.write(std::string(key) +
                    names.at(static_cast<std::size_t>(options.priority.value())));
      return Added::merged;
    }

    Journal& journal;
  };

  void TearDown() override { informer.stop(); }

  Lines after_upsert(std::string_view key, PodPointer object) {
    sink().upsert(key, std::move(object));
    return journal.take();
  }

  Target target{journal};
  Queue<std::string> queue{{.max_keys = 2, .clock = &clock}};
};

TEST_F(Enqueue, InitialAddsAndResyncsAreLowAndAllElseIsNormal) {
  enqueue_key(informer, target, {.resync_period = 1s});
  start_with({{"a", pod(1)}, {"b", pod(1)}});
  EXPECT_EQ(journal.take(), (Lines{"a low", "b low"}));
  EXPECT_EQ(after_upsert("c", pod(1)), Lines{"c normal"});
  EXPECT_EQ(after_upsert("c", pod(2)), Lines{"c normal"});
  sink().erase("c", pod(3));
  sink().replace(snapshot_of({{"a", pod(1)}, {"d", pod(1)}}));
  EXPECT_EQ(journal.take(), (Lines{"c normal", "b normal", "a low", "d normal"}));
  clock.advance(1s);
  EXPECT_EQ(sorted(events()), (Lines{"a low", "d low"}));
}

TEST_F(Enqueue, AChangeLiftsAListedKeyAndAResyncDoesNotLowerIt) {
  enqueue_key(informer, queue);
  start_with({{"a", pod(1)}, {"b", pod(1)}});
  sink().upsert("b", pod(2));
  sink().upsert("b", pod(2));
  EXPECT_EQ(queue.inspect("a")->priority, Priority::low);
  EXPECT_EQ(queue.inspect("b")->priority, Priority::normal);
}

TEST_F(Enqueue, NoResyncOrInitialAddGoesAheadOfAnEditOrCutsABackoffShort) {
  Queue<std::string> strict(
      {.backoff = Backoff::exponential(1h, 1h), .clock = &clock, .strict_priority = true});
  strict.add_after("polls", 1h);
  strict.add_rate_limited("fails");
  enqueue_key(informer, strict, {.resync_period = 1s});
  start_with({{"polls", pod(1)}, {"fails", pod(1)}});
  strict.add("edited");
  EXPECT_EQ(drain(strict), (Lines{"edited", "polls"}));
  clock.advance(1s);
  events();
  sink().upsert("edited", pod(1));
  EXPECT_EQ(drain(strict), (Lines{"edited", "polls"}));
  informer.stop();
}

TEST_F(Enqueue, EveryOwnerThatTheStoreEverShowedIsAdded) {
  enqueue_owner(informer, target, [](const Pod& object) {
    return object.node.empty() ? std::nullopt : std::optional<std::string_view>(object.node);
  });
  start_with();
  EXPECT_EQ(after_upsert("a", pod(1)), Lines{});
  EXPECT_EQ(after_upsert("a", pod(2, "x")), Lines{"x normal"});
  EXPECT_EQ(after_upsert("a", pod(3, "x")), Lines{"x normal"});
  EXPECT_EQ(after_upsert("a", pod(4, "y")), (Lines{"x normal", "y normal"}));
  sink().erase("a", pod(5, "z"));
  EXPECT_EQ(journal.take(), (Lines{"y normal", "z normal"}));
  after_upsert("b", pod(1, "x"));
  sink().replace({});
  EXPECT_EQ(journal.take(), Lines{"x normal"});
}

TEST_F(Enqueue, EachDistinctMappedKeyIsAddedOnce) {
  enqueue_mapped(informer, target, &Pod::tags);
  start_with();
  EXPECT_EQ(after_upsert("a", pod(1, "", {"p", "q", "p"})), (Lines{"p normal", "q normal"}));
  EXPECT_EQ(after_upsert("a", pod(2, "", {"r", "q"})), (Lines{"p normal", "q normal", "r normal"}));
  Lines many;
  for (int i = 0; i < 200; ++i) many.push_back(std::to_string(i % 100));
  EXPECT_EQ(after_upsert("b", pod(1, "", many)).size(), 100);
  EXPECT_EQ(after_upsert("b", pod(2, "", many)).size(), 100);
}

TEST_F(Enqueue, AMappingMayUseTheKeyAndGiveAnotherTypeToAController) {
  Ints ran;
  Controller<int> controller([&](int key, Context&) {
    ran.push_back(key);
    return Result::done();
  });
  const Registration registration =
      enqueue_mapped(informer, controller, [](std::string_view key, const Pod& object) {
        return Ints{static_cast<int>(key.size()), object.version};
      });
  start_with({{"abc", pod(7)}});
  informer.remove_handler(registration);
  controller.run_ready();
  EXPECT_EQ(ran, (Ints{3, 7}));
}

TEST_F(Enqueue, AllPredicatesMustPassAndAnEmptyOneDoes) {
  enqueue_key(
      informer, target,
      {.predicates = {field_changed(&Pod::node),
                      {},
                      {.on_add = [](const auto& event) { return !event.initial; },
                       .on_update = [](const auto& event) { return event.object->version < 4; },
                       .on_delete = [](const auto& event) { return event.possibly_stale; }}}});
  start_with({{"a", pod(1, "x")}});
  EXPECT_EQ(journal.take(), Lines{});
  EXPECT_EQ(after_upsert("b", pod(1)), Lines{"b normal"});
  EXPECT_EQ(after_upsert("a", pod(2, "x")), Lines{});
  EXPECT_EQ(after_upsert("a", pod(3, "y")), Lines{"a normal"});
  EXPECT_EQ(after_upsert("a", pod(4, "z")), Lines{});
  sink().erase("a", pod(5));
  sink().erase("b");
  EXPECT_EQ(journal.take(), Lines{"b normal"});
}

TEST_F(Enqueue, AnObjectThatLeavesTheFilterIsAddedOnceMore) {
  enqueue_key(informer, target, {.filter = [](const Pod& object) { return object.node == "x"; }});
  start_with({{"a", pod(1, "x")}, {"b", pod(1)}});
  EXPECT_EQ(journal.take(), Lines{"a low"});
  EXPECT_EQ(after_upsert("a", pod(2)), Lines{"a normal"});
  EXPECT_EQ(after_upsert("a", pod(3)), Lines{});
}

TEST_F(Enqueue, NoRefusalOrExceptionStopsTheRemainingKeys) {
  const auto tags = [](const Pod& object) {
    return object.tags.empty() ? throw std::runtime_error("no tags") : object.tags;
  };
  const auto fail = [](const auto&) -> bool { throw std::runtime_error("no verdict"); };
  enqueue_mapped(informer, target, tags, {.name = "e", .predicates = {{.on_update = fail}}});
  start_with({{"a", pod(1)}});
  EXPECT_EQ(errors.take(), Lines{"handler e a: no tags"});
  EXPECT_EQ(after_upsert("a", pod(2, "", {"full", "throws", "p"})), Lines{"p normal"});
  EXPECT_EQ(errors.take(), (Lines{"handler e a: no verdict", "handler e a: no tags",
                                  "refused_add e a: reconq: add refused: the queue is full",
                                  "handler e a: no add"}));
  EXPECT_EQ(informer.stats().refused_adds, 1);
}

TEST_F(Enqueue, AQueueOrControllerThatIsDestroyedUnderItCountsAsClosed) {
  start_with();
  const std::jthread feeder([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) sink().upsert("a", pod(1));
  });
  for (int round = 0; round < 20; ++round) {
    auto controller = std::make_unique<Controller<std::string>>(
        [](std::string_view, Context&) { return Result::done(); });
    const Registration handler = round % 2 == 0 ? enqueue_key(informer, *controller)
                                                : enqueue_key(informer, controller->queue());
    controller->start();
    const std::uint64_t before = informer.stats().refused_adds;
    controller.reset();
    await([&] { return informer.stats().refused_adds > before + 2; });
    informer.remove_handler(handler);
  }
  EXPECT_EQ(errors.take().back(), "refused_add pods a: reconq: add refused: the queue is closed");
}

template <class Key, class Hash, class Equal>
struct DerivedQueue : Queue<Key, Hash, Equal> {
  DerivedQueue() : Queue<Key, Hash, Equal>(QueueOptions()) {}
};

TEST_F(Enqueue, ADerivedQueueMayBeDestroyedToo) {
  start_with();
  auto derived =
      std::make_unique<DerivedQueue<std::string, std::hash<std::string>, std::equal_to<>>>();
  enqueue_key(informer, *derived);
  derived.reset();
  sink().upsert("a", pod(1));
  EXPECT_EQ(informer.stats().refused_adds, 1);
}

TEST_F(Enqueue, ARefusalNamesItsKeyAndReason) {
  PodInformer other(
      tap, {.on_error = [&](const InformerError<std::string>& error) {
        try {
          std::rethrow_exception(error.exception);
        } catch (const AddRefused<std::string>& refused) {
          journal.write(refused.key() + ' ' + testing::PrintToString(refused.reason()));
        }
      }});
  enqueue_key(other, queue);
  other.start();
  sink().replace(snapshot_of({{"a", pod(1)}, {"b", pod(1)}, {"c", pod(1)}}));
  queue.shutdown();
  sink().erase("a");
  EXPECT_EQ(journal.take(), (Lines{"c full", "a closed"}));
}

TEST_F(Enqueue, ASubclassOfAQueueMayTakeKeysOfAnotherType) {
  struct Lengths : Queue<std::size_t> {
    Added add(std::string_view name, const AddOptions& options) {
      return Queue::add(name.size(), options);
    }
  } lengths;
  start_with();
  enqueue_key(informer, lengths);
  sink().upsert("abc", pod(1));
  EXPECT_TRUE(lengths.inspect(3));
}

TEST_F(Enqueue, ARefusalHasTheKeyTypeOfItsQueue) {
  Queue<std::int64_t> closed;
  closed.shutdown();
  PodInformer other(tap, {.on_error = [&](const InformerError<std::string>& error) {
                      try {
                        std::rethrow_exception(error.exception);
                      } catch (const AddRefused<std::int64_t>& refused) {
                        journal.write(std::to_string(refused.key()));
                      }
                    }});
  enqueue_owner(other, closed, [](const auto& /*pod*/) { return 7; });
  other.start();
  sink().replace(snapshot_of({{"a", pod(1)}}));
  EXPECT_EQ(journal.take(), Lines{"7"});
}

TEST_F(Enqueue, AnObjectThatIsMadeAgainPassesAPredicateAndHasNoFailures) {
  Queue<std::string> waiting({.clock = &clock, .during_backoff = DuringBackoff::wait});
  enqueue_key(informer, waiting, {.predicates = {field_changed(&Pod::version)}});
  start_with({{"a", pod(1)}});
  const auto fail_often = [&] {
    for (int i = 0; i < 18; ++i) {
      clock.advance(1000s);
      take(waiting).finish(Result::retry());
    }
  };
  const auto expect_fresh = [&] {
    EXPECT_EQ(waiting.failures("a"), 0);
    EXPECT_EQ(waiting.size(), 1);
  };
  fail_often();
  sink().upsert("a", pod(2));
  EXPECT_EQ(waiting.failures("a"), 18);
  sink().replace(snapshot_of({{"a", pod_with_uid(2, 1)}}));
  expect_fresh();
  fail_often();
  sink().erase("a");
  expect_fresh();
  fail_often();
  sink().upsert("a", pod(1));
  expect_fresh();
}

TEST_F(Enqueue, AFailingRunWhoseOwnWritesCrossTheFilterGoesOnBackingOff) {
  Queue<std::string> waiting({.clock = &clock, .during_backoff = DuringBackoff::wait});
  enqueue_key(informer, waiting, {.filter = [](const Pod& object) { return object.node.empty(); }});
  start_with({{"a", pod(1)}});
  for (int failures = 1; failures <= 4; ++failures) {
    clock.advance(1000s);
    auto claim = take(waiting);
    sink().upsert("a", pod(1 + failures, failures % 2 == 1 ? "outside" : ""));
    claim.finish(Result::retry());
    EXPECT_EQ(waiting.failures("a"), failures);
    EXPECT_EQ(waiting.size(), 0);
  }
  sink().erase("a");
  EXPECT_EQ(waiting.failures("a"), 0);
}

TEST_F(Enqueue, ATargetMayPassItsOptionsOnWithADelayOrToSupersede) {
  struct Forwarding {
    Added add(std::string_view key, AddOptions options) const {
      if (key == "delayed") return to.add_after(key, 1s, options);
      options.supersede = true;
      return to.add(key, options);
    }
    Queue<std::string>& to;
  } forwarding{queue};
  enqueue_key(informer, forwarding);
  start_with({{"delayed", pod(1)}, {"superseding", pod(1)}});
  informer.stop();
  EXPECT_EQ(errors.take(), Lines{});
  EXPECT_EQ(drain(queue), Lines{"superseding"});
  clock.advance(1s);
  EXPECT_EQ(drain(queue), Lines{"delayed"});
}

TEST_F(Enqueue, AChildThatComesAndGoesLeavesItsOwnersBackoffAlone) {
  enqueue_owner(informer, queue, &Pod::node);
  start_with();
  queue.add_rate_limited("owner");
  sink().upsert("child", pod(1, "owner"));
  sink().erase("child");
  EXPECT_EQ(queue.failures("owner"), 1);
}

TEST_F(Enqueue, KeysThatAFullQueueRefusedGoInOnceThereIsRoom) {
  enqueue_key(informer, queue);
  start_with({{"a", pod(1)}, {"b", pod(1)}, {"c", pod(1)}, {"d", pod(1)}, {"e", pod(1)}});
  for (int version = 2; version < 10; ++version) sink().upsert("d", pod(version));
  EXPECT_EQ(informer.stats().backlog, 3);
  EXPECT_EQ(drain(queue), (Lines{"a", "b"}));

  // With the next event, ahead of its own key.
  sink().upsert("f", pod(1));
  EXPECT_EQ(queue.inspect("c")->priority, Priority::low);
  EXPECT_EQ(drain(queue), (Lines{"d", "c"}));

  // And with no event.
  clock.advance(1s);
  await([&] { return informer.stats().backlog == 0; });
  EXPECT_EQ(drain(queue), (Lines{"f", "e"}));
}

TEST_F(Enqueue, AControllerRunsEveryKeyOfAStoreThatIsLargerThanItsQueue) {
  constexpr int kCount = 200;
  const auto source = std::make_shared<MemorySource<int, int>>();
  for (int key = 0; key < kCount; ++key) source->upsert(key, 0);
  Informer<int, int> numbers(source, {.on_error = [](const auto&) {}});
  Counter runs;
  Controller<int> controller([&](int, Context&) { return runs.bump(), Result::done(); },
                             {.queue = {.max_keys = 10}});
  enqueue_key(numbers, controller);
  numbers.start();
  ASSERT_TRUE(numbers.wait_for_sync());
  controller.start();
  await([&] { return runs.value() == kCount; });
  numbers.stop();
  EXPECT_EQ(numbers.stats().refused_adds, kCount - 10);
  EXPECT_EQ(numbers.stats().dropped, 0);
}

TEST_F(Enqueue, AKeyThatAnotherTargetAlwaysRefusesHoldsUpNoOther) {
  struct Choosy {
    Added add(std::string_view key, const AddOptions&) const {
      if (key == "never" || !open.try_wait()) return Added::full;
      journal.write(std::string(key));
      return Added::queued;
    }
    Journal& journal;
    std::latch open{1};
  } choosy{journal};
  enqueue_key(informer, choosy);
  start_with({{"never", pod(1)}, {"later", pod(1)}});
  choosy.open.count_down();
  clock.advance(1s);
  EXPECT_EQ(journal.take(1), Lines{"later"});
  informer.stop();
  EXPECT_EQ(informer.stats().dropped, 1);
}

/// A key with no std::hash, which counts its comparisons.
struct Unhashed {
  bool operator==(const Unhashed& other) const { return comparisons->bump(), id == other.id; }

  int id;
  Counter* comparisons;
};

TEST_F(Enqueue, MappedKeysWithNoStdHashAreComparedInLinearTime) {
  constexpr int kCount = 2000;
  Counter comparisons;
  const auto keys = [&](const Pod&) {
    std::vector<Unhashed> all;
    all.reserve(kCount);
    for (int id = 0; id < kCount; ++id) all.push_back({id, &comparisons});
    return all;
  };
  // A hash that cannot be made by default, so the queue's own must be used.
  Queue<Unhashed, std::function<std::size_t(const Unhashed&)>> hashing(
      {}, [](const Unhashed& key) { return static_cast<std::size_t>(key.id); });
  struct Counting {
    Added add(const Unhashed&, const AddOptions&) { return ++adds, Added::queued; }
    int adds = 0;
  } counting;
  enqueue_mapped(informer, hashing, keys);
  enqueue_mapped(informer, counting, keys);
  start_with({{"a", pod(1)}});
  sink().upsert("a", pod(2));
  informer.stop();
  EXPECT_EQ(hashing.stats().queued + hashing.stats().merged, 2 * kCount);
  EXPECT_GE(counting.adds, 2 * kCount);
  EXPECT_LT(comparisons.value(), 60 * kCount);
}

}  // namespace
}  // namespace reconq::test
